"""The schedule of a product, and the estimate by which it is chosen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product as combinations

import numpy as np

from ...ir import Axis
from ...ir.expr import volume
from ...ir.layout import ceil_div, power_at_least, power_at_most
from ..chip import MOST_SHARED, THREADS, WARP, Chip
from .product import Product
from .spread import terms_in

SIDES = (8, 16, 32, 64, 128, 256)
STRIP = 4  # neighbours along one side of a register tile
MMA_DEPTH = 8
STAGED_BYTES = 64  # that a thread holds for the next pass, while it multiplies

# The estimate is in cycles of one multiprocessor. Its figures are reasoned, not measured.
LANES = 128
LATENCY = 700  # of a pass that has only to wait for its operands
STAGING, EPILOGUE = 10, 25  # instructions for each element
TENSOR_SPEEDUP = 4


@dataclass(frozen=True)
class Tiling:
    """Each block makes `height` by `width` of a product, from `depth` terms at a time.

    Each thread sums a register tile. Where a few threads cover the block's tile, there are
    several `slices` of them, and each takes its share of the terms.
    """

    product: Product
    height: int
    width: int
    depth: int
    tensor_cores: bool

    @property
    def registers(self) -> tuple[int, int]:
        return register_tile(self.height, self.width)

    @property
    def slices(self) -> int:
        return slices_of(self.height, self.width)

    @property
    def own_columns(self) -> int:
        """How many points of the kernel lie in one row of the tile."""
        return 1 if self.product.sweeps else self.width // volume(self.product.window)

    @property
    def grid(self) -> tuple[int, int, int]:
        product = self.product
        across = ceil_div(volume(product.columns), self.own_columns)
        return volume(product.batch), ceil_div(volume(product.rows), self.height), across

    @property
    def blocks(self) -> int:
        batches, down, across = self.grid
        return batches * down * across

    @property
    def tiles_a_block(self) -> int:
        return ceil_div(volume(self.product.window), self.width) if self.product.sweeps else 1

    def pitch(self, side: int) -> int:
        """The length of a row in shared memory, padded so that a warp meets many banks."""
        return side + (MMA_DEPTH if self.tensor_cores else STRIP)

    @property
    def stage_size(self) -> int:
        return self.depth * (self.pitch(self.height) + self.pitch(self.width))

    @property
    def result_size(self) -> int:
        return self.slices * self.height * self.pitch(self.width)

    @property
    def shared_bytes(self) -> int:
        """Each dot's result replaces the two stages from which it was made."""
        dots = self.product.dots
        size = (len(dots) - 1) * self.result_size + max(self.result_size, 2 * self.stage_size)
        return size * np.dtype(dots[0].dtype).itemsize

    def cycles(self, chip: Chip) -> float:
        area, (down, across) = self.height * self.width, self.registers
        products = area * (1 + 2 / down + 2 / across) / (TENSOR_SPEEDUP if self.tensor_cores else 1)
        one_pass = self.depth * (products + STAGING * (self.height + self.width)) / LANES
        passes = sum(ceil_div(terms_in(dot), self.depth) for dot in self.product.dots)
        turns = ceil_div(self.blocks, chip.multiprocessors)
        waiting = LATENCY * ceil_div(turns, 2)
        epilogue = turns * area * (EPILOGUE + 2 * self.slices) / LANES + waiting
        return self.tiles_a_block * (passes * max(turns * one_pass, waiting) + epilogue)

    def describe(self, name: Callable[[Axis], str]) -> str:
        product = self.product
        rows, columns = (" ".join(map(name, axes)) for axes in (product.rows, product.all_columns))
        unit = "tf32" if self.tensor_cores else "fma"
        return (
            f"{rows} by {columns} in tiles of {self.height}x{self.width}x{self.depth}, "
            f"{unit} {self.registers[0]}x{self.registers[1]}, {self.slices} slice(s)"
        )


def register_tile(height: int, width: int) -> tuple[int, int]:
    strips = max(1, height * width // (THREADS * STRIP * STRIP))
    down = min(2, strips)
    return down * STRIP, strips // down * STRIP


def slices_of(height: int, width: int) -> int:
    return max(1, THREADS * STRIP * STRIP // (height * width))


def tilings(product: Product, chip: Chip) -> Iterator[Tiling]:
    dtype = product.dots[0].dtype
    itemsize = np.dtype(dtype).itemsize
    longest = power_at_least(max(map(terms_in, product.dots)))
    for height, width in combinations(SIDES, repeat=2):
        (down, across), slices = register_tile(height, width), slices_of(height, width)
        staged = THREADS * STAGED_BYTES // itemsize
        least = max(MMA_DEPTH, slices, THREADS // min(height, width))
        # The largest register tile leaves room for only a short stage.
        most = MMA_DEPTH if across > STRIP else 16 * slices
        depth = max(least, min(most, longest, power_at_most(staged // (height + width))))
        tensor_cores = chip.tf32 and dtype == "float32" and slices == 1 and height >= 8 * down
        tiling = Tiling(product, height, width, depth, tensor_cores)
        if (
            slices <= WARP
            and down * across * itemsize <= 256
            and depth * (height + width) <= 1.25 * staged
            and tiling.own_columns
            and tiling.shared_bytes <= MOST_SHARED
        ):
            yield tiling


def tile(product: Product, chip: Chip) -> Tiling:
    return min(tilings(product, chip), key=lambda tiling: tiling.cycles(chip))
