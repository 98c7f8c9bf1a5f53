"""All that croton asks of a GPU. `gpu.py` and the emulator both provide it."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from .chip import Chip


class DeviceError(OSError):
    """The device cannot be used, or has failed."""


class Span(NamedTuple):
    """A buffer on the device. Only the emulator can hold a kernel to its `size`."""

    address: int
    size: int


class Node(NamedTuple):
    """One launch of a graph. Its parameters are `scalars` 64-bit values, then the addresses."""

    function: Any
    blocks: int
    shared_bytes: int
    scalars: int
    spans: Sequence[Span]


class Driver(Protocol):
    """Work is queued on one stream, and done in order. Only `download` and `synchronise` wait."""

    chip: Chip

    def allocate(self, size: int) -> int:
        """The address of one byte or more. Raises MemoryError if there is no room."""

    def free(self, address: int) -> None:
        """No queued work may use the memory."""

    def upload(self, address: int, array: np.ndarray) -> None:
        """`array` is dense, and may be changed as soon as this returns."""

    def download(self, address: int, array: np.ndarray) -> None: ...

    def load(self, ptx: str, name: str, shared_bytes: int) -> Any: ...

    def unload(self, function: Any) -> None: ...

    def record(self, nodes: Sequence[Node]) -> Any:
        """A graph that runs `nodes` one after another. Only the first may have scalars."""

    def replay(self, graph: Any, scalars: np.ndarray) -> None:
        """Queues a graph, with a copy of the values that `scalars` has now."""

    def discard(self, graph: Any) -> None: ...

    def synchronise(self) -> None: ...


def extra_module(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise DeviceError('CUDA needs an extra: pip install ".[cuda]" in a clone') from None
