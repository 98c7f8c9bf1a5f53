"""Runs the blocks of a launch, one after another, and what their threads do together."""

import ctypes
from collections.abc import Sequence

import numpy as np

from ...cpu import jit
from ...cpu.target import current_target
from ..chip import THREADS, WARP
from ..driver import DeviceError, Span
from .parse import Instruction, parse
from .translate import (
    BLOCK,
    FINISHED,
    FIRST_REGION,
    REGION_BITS,
    RUN,
    STOP,
    THREAD,
    literal,
    register_slots,
    translate,
)

GARBAGE = 0xFF  # as a float it is NaN, and as an index it is far out of bounds
SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)

# The row and the column of each element that a lane gives to, or gets from, `mma.m16n8k8`.
_GROUP, _SEAT = np.divmod(np.arange(WARP)[:, None], 4)
LEFT = _GROUP + np.array([0, 8, 0, 8]), _SEAT + np.array([0, 0, 4, 4])
RIGHT = _SEAT + np.array([0, 4]), _GROUP
SUMS = _GROUP + np.array([0, 0, 8, 8]), 2 * _SEAT + np.array([0, 1, 0, 1])


class Fault(DeviceError):
    """A kernel did what a GPU may punish, or may let pass with a wrong result."""


class Function:
    """The threads of a block take turns between stops, so a missing barrier always shows."""

    def __init__(self, ptx: str) -> None:
        self.program = program = parse(ptx)
        self.slots = register_slots(program)
        self._library = jit.load(ptx, lambda: str(translate(program)), current_target(), [RUN])
        self.run = SIGNATURE(self._library[RUN])

    def launch(
        self,
        blocks: int,
        shared_bytes: int,
        scalars: Sequence[int],
        spans: Sequence[Span],
        backwards: bool = False,
    ) -> None:
        grid = Grid(self, shared_bytes, scalars, spans, backwards)
        for number in range(blocks)[:: grid.direction]:
            grid.run_block(number)


class Grid:
    def __init__(
        self,
        function: Function,
        shared_bytes: int,
        scalars: Sequence[int],
        spans: Sequence[Span],
        backwards: bool,
    ) -> None:
        self.function, self.program, self.slots = function, function.program, function.slots
        self.direction = -1 if backwards else 1
        parameters = self.program.parameters
        if len(scalars) + len(spans) != len(parameters):
            raise DeviceError(f"the kernel takes {len(parameters)} parameters")
        self.arrays = {
            name: np.frombuffer(b, np.uint8).copy() for name, b in self.program.arrays.items()
        }
        self.shared = self.arrays[self.program.shared or "shared"] = np.empty(
            shared_bytes, np.uint8
        )
        self.named = dict(zip(parameters[len(scalars) :], spans, strict=True))
        self.named |= {name: Span(a.ctypes.data, a.nbytes) for name, a in self.arrays.items()}
        header = [(0, 0), (0, 0), (FIRST_REGION + len(self.named), 0)]
        self.regions = np.array([*header, *self.named.values()], np.uint64)

        self.registers = np.full((THREADS, len(self.slots)), 2**64 - 1, np.uint64)
        self.register(THREAD)[:] = range(THREADS)
        addresses = {name: n << REGION_BITS for n, name in enumerate(self.named, FIRST_REGION)}
        for name, value in (dict(zip(parameters, scalars, strict=False)) | addresses).items():
            if name in self.slots:
                self.register(name)[:] = value

    def register(self, name: str) -> np.ndarray:
        """Its value in each thread."""
        bits = literal(name)
        return self.registers[:, self.slots[name]] if bits is None else np.full(THREADS, bits, "u8")

    def run_block(self, number: int) -> None:
        stops, order = self.register(STOP), self.registers[:: self.direction]
        self.shared[:], self.register(BLOCK)[:], stops[:] = GARBAGE, number, 0
        arguments = self.regions.ctypes.data, order.ctypes.data, self.direction * len(self.slots)
        while True:
            self.function.run(*arguments)
            if self.regions[0, 0]:
                raise Fault(f"block {number}: {self.describe_bad_access()}")
            if (stops != stops[0]).any():
                waiting = self.program.body[int(stops.min()) - 1].text
                raise Fault(f"block {number}: only some threads reach `{waiting}`")
            if stops[0] == FINISHED:
                return
            instruction = self.program.body[int(stops[0]) - 1]
            if instruction.opcode != "bar.sync":
                self.in_warps(instruction)

    def describe_bad_access(self) -> str:
        number, address = map(int, self.regions[0])
        region, offset = divmod(address + 2 ** (REGION_BITS - 1), 2**REGION_BITS)
        name = dict(enumerate(self.named, FIRST_REGION)).get(region)
        where = f"the wild address {address:#x}"
        if name:
            offset -= 2 ** (REGION_BITS - 1)
            where = f"byte {offset} of {name}, which has {self.named[name].size}"
        return f"`{self.program.body[number - 1].text}` is out of bounds or misaligned at {where}"

    def in_warps(self, instruction: Instruction) -> None:
        targets, *sources = instruction.operands
        values = [np.stack([self.register(name) for name in each], axis=1) for each in sources]
        if instruction.opcode == "shfl.sync.bfly.b32" and sources[2:] == [["31"], ["-1"]]:
            results = values[0][np.arange(THREADS, dtype=np.uint64) ^ values[1][:, 0]]
        elif instruction.opcode == "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32":
            results = multiply_fragments(*(value.astype(np.uint32) for value in values))
        else:
            raise NotImplementedError(f"the emulator does not know `{instruction.text}`")
        for name, result in zip(targets, results.T, strict=True):
            self.register(name)[:] = result


def multiply_fragments(left: np.ndarray, right: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Each argument, and the result, has a row of float32 bits for each thread."""

    def matrices(bits: np.ndarray, places: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        whole = np.empty((THREADS // WARP, places[0].max() + 1, 8))
        whole[:, *places] = bits.view(np.float32).reshape(len(whole), WARP, -1)
        return whole

    tf32 = np.uint32(0xFFFFE000)
    with np.errstate(all="ignore"):
        total = matrices(left & tf32, LEFT) @ matrices(right & tf32, RIGHT) + matrices(sums, SUMS)
        return total[:, *SUMS].reshape(THREADS, -1).astype(np.float32, order="C").view(np.uint32)
