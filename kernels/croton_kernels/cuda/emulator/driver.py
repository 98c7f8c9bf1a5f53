"""The `Driver` of the emulator. As on a GPU, work waits in a queue until somebody needs it."""

import os
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from ...arrays import aligned_empty
from ..chip import MOST_SHARED, Chip
from ..driver import DeviceError, Node, Span
from .grid import GARBAGE, Fault, Function

CAPACITY = 16 * 2**30
LONGEST_QUEUE = 1024


class Emulator:
    """`backwards` reverses the order of blocks and of threads: no result may depend on it.

    `counts` tallies the replays, launches, uploads, downloads and waits.
    """

    def __init__(self) -> None:
        self.chip, self.capacity, self.backwards = Chip(), CAPACITY, False
        self.counts: Counter[str] = Counter()
        self._memory: dict[int, np.ndarray] = {}
        self._shared_limits: dict[Function, int] = {}
        self._queue: deque[Callable[[], None]] = deque()
        self._start_worker()
        os.register_at_fork(after_in_child=self._start_worker)

    def _start_worker(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._worker.submit(int).result()  # its thread starts with its first job

    def allocate(self, size: int) -> int:
        if size + sum(map(len, self._memory.values())) > self.capacity:
            raise MemoryError
        memory = aligned_empty([size], np.dtype("uint8"))
        memory[:] = GARBAGE
        self._memory[memory.ctypes.data] = memory
        return int(memory.ctypes.data)

    def free(self, address: int) -> None:
        del self._memory[address]

    def _bytes_at(self, span: Span) -> np.ndarray:
        for start, memory in self._memory.items():
            if start <= span.address <= start + len(memory) - span.size:
                return memory[span.address - start :][: span.size]
        raise Fault(f"{span.size} bytes at {span.address:#x} are not allocated")

    def upload(self, address: int, array: np.ndarray) -> None:
        contents = bytes_of(array).copy()
        self._enqueue(
            "uploads", lambda: np.copyto(self._bytes_at(Span(address, contents.size)), contents)
        )

    def download(self, address: int, array: np.ndarray) -> None:
        self.counts["downloads"] += 1
        self.synchronise()
        bytes_of(array)[:] = self._bytes_at(Span(address, array.nbytes))

    def load(self, ptx: str, name: str, shared_bytes: int) -> Function:
        if f".entry {name}(" not in ptx or shared_bytes > MOST_SHARED:
            raise DeviceError(f"cannot load {name} with {shared_bytes} bytes of shared memory")
        function = Function(ptx)
        self._shared_limits[function] = shared_bytes
        return function

    def unload(self, function: Function) -> None:
        del self._shared_limits[function]

    def record(self, nodes: Sequence[Node]) -> list[Node]:
        if any(node.scalars for node in nodes[1:]) or not all(0 < n.blocks < 2**31 for n in nodes):
            raise DeviceError("a node has a bad number of blocks, or scalars that nothing can set")
        return [node._replace(spans=tuple(node.spans)) for node in nodes]

    def replay(self, graph: list[Node], scalars: np.ndarray) -> None:
        if not graph or scalars.size != graph[0].scalars:
            raise DeviceError("the graph has been discarded, or takes other scalars")
        self._enqueue("replays", partial(self._run, tuple(graph), scalars.tolist()))

    def _run(self, nodes: Sequence[Node], scalars: list[int]) -> None:
        for function, blocks, shared_bytes, count, spans in nodes:
            if shared_bytes > self._shared_limits.get(function, -1):
                raise Fault("the function is not loaded, or not for so much shared memory")
            for span in spans:
                self._bytes_at(span)
            self.counts["launches"] += 1
            function.launch(blocks, shared_bytes, scalars[:count], spans, self.backwards)

    def discard(self, graph: list[Node]) -> None:
        graph.clear()

    def _enqueue(self, kind: str, work: Callable[[], None]) -> None:
        self.counts[kind] += 1
        if len(self._queue) >= LONGEST_QUEUE:
            self._advance()
        self._queue.append(work)

    def synchronise(self) -> None:
        self.counts["waits"] += 1
        while self._advance():
            pass

    def _advance(self) -> bool:
        """Does the next piece of work, if any, in a thread that Ctrl-C cannot stop halfway."""

        def next_piece() -> bool:
            if not self._queue:
                return False
            self._queue.popleft()()
            return True

        return self._worker.submit(next_piece).result()


def bytes_of(array: np.ndarray) -> np.ndarray:
    if not array.flags.c_contiguous:
        raise DeviceError("only dense arrays can be copied")
    return array.reshape(-1).view(np.uint8)
