"""Multiplies two staged tiles into the registers of a block's threads."""

from collections.abc import Sequence
from itertools import product

from llvmlite import ir

from ...codegen.values import INT32, Value, digits
from ..chip import WARP
from ..planning.tiling import MMA_DEPTH, STRIP, Tiling
from .block import Block, Memory


class Multiplier:
    """By fused multiply-adds. A thread's rows and columns are strips, spread evenly on the tile."""

    def __init__(self, block: Block, tiling: Tiling) -> None:
        self.block, self.tiling = block, tiling
        self.down, self.across = tiling.registers
        self.left_pitch, self.right_pitch = tiling.pitch(tiling.height), tiling.pitch(tiling.width)

    def prepare(self, value: Value) -> Value:
        """An element as it is staged."""
        return value

    def seat(self) -> list[Value]:
        """This thread's slice, and its first row and column."""
        tiling = self.tiling
        sizes = [tiling.slices, tiling.height // self.down, tiling.width // self.across]
        part, row, column = digits(self.block.thread, sizes)
        return [part, row * STRIP, column * STRIP]

    def strips(self) -> tuple[range, range]:
        height, width = self.tiling.height, self.tiling.width
        return (
            range(0, height, height * STRIP // self.down),
            range(0, width, width * STRIP // self.across),
        )

    def multiply(self, left: Memory, right: Memory, sums: Sequence[Value]) -> Sequence[Value]:
        (part, row, column), (rows, columns) = self.seat(), self.strips()
        terms = self.tiling.depth // self.tiling.slices
        left += part * terms * self.left_pitch + row
        right += part * terms * self.right_pitch + column
        for k in range(terms):
            xs = [x for at in rows for x in (left + (k * self.left_pitch + at)).read_run(STRIP)]
            ys = [
                y for at in columns for y in (right + (k * self.right_pitch + at)).read_run(STRIP)
            ]
            sums = [x.fma(y, total) for (x, y), total in zip(product(xs, ys), sums, strict=True)]
        return sums

    def write(self, sums: Sequence[Value], result: Memory) -> None:
        (part, row, column), (rows, columns) = self.seat(), self.strips()
        result += (part * self.tiling.height + row) * self.right_pitch + column
        for n, (strip, i, at) in enumerate(product(rows, range(STRIP), columns)):
            place = result + ((strip + i) * self.right_pitch + at)
            place.write_run(sums[n * STRIP : (n + 1) * STRIP])


class TensorMultiplier(Multiplier):
    """By `mma.m16n8k8` on tf32. A warp has a grid of 16 by 8 fragments, and a thread 4 of each.

    With g = lane // 4 and t = lane % 4, a thread holds rows g and g + 8 and terms t and t + 4 of
    the left factor, column g of the right one, and columns 2t and 2t + 1 of the sums.
    """

    def prepare(self, value: Value) -> Value:
        rounded = self.block.code.call("llvm.nvvm.f2tf32.rna", INT32, value.llvm)
        return value.like(rounded, "uint32").reinterpret("float32")

    def seat(self) -> list[Value]:
        """The first row and column of this warp, then g and t."""
        height, width = 8 * self.down, 4 * self.across
        sizes = [self.tiling.height // height, self.tiling.width // width, WARP // 4, 4]
        down, across, g, t = digits(self.block.thread, sizes)
        return [down * height, across * width, g, t]

    def strips(self) -> tuple[range, range]:
        return range(0, 8 * self.down, 16), range(0, 4 * self.across, 8)

    def multiply(self, left: Memory, right: Memory, sums: Sequence[Value]) -> Sequence[Value]:
        (row, column, g, t), (rows, columns) = self.seat(), self.strips()
        left += t * self.left_pitch + row + g
        right += t * self.right_pitch + column + g
        for k in range(0, self.tiling.depth, MMA_DEPTH):
            terms = (k, k + 4)
            xs = [fragment(left + at, self.left_pitch, terms, (0, 8)) for at in rows]
            ys = [fragment(right + at, self.right_pitch, terms, (0,)) for at in columns]
            sums = [
                total
                for n, (x, y) in enumerate(product(xs, ys))
                for total in self.mma(x + y, sums[4 * n : 4 * n + 4])
            ]
        return sums

    def mma(self, factors: list[Value], sums: Sequence[Value]) -> list[Value]:
        code, kind = self.block.code, ir.LiteralStructType([ir.FloatType()] * 4)
        operands = [*(x.reinterpret("uint32").llvm for x in factors), *(s.llvm for s in sums)]
        found = code.call("llvm.nvvm.mma.m16n8k8.row.col.tf32", kind, *operands)
        return [total.like(code.builder.extract_value(found, n)) for n, total in enumerate(sums)]

    def write(self, sums: Sequence[Value], result: Memory) -> None:
        (row, column, g, t), (rows, columns) = self.seat(), self.strips()
        result += (row + g) * self.right_pitch + column + t * 2
        for n, (top, at, half) in enumerate(product(rows, columns, (0, 8))):
            (result + ((top + half) * self.right_pitch + at)).write_run(sums[2 * n : 2 * n + 2])


def fragment(tile: Memory, pitch: int, terms: Sequence[int], points: Sequence[int]) -> list[Value]:
    return [(tile + (term * pitch + point)).read() for term, point in product(terms, points)]
