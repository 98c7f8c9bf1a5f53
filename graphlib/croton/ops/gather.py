"""Reading and writing at integer indices."""

import numpy as np

from croton.graph import Gradients, Primitive, TensorType, Variable
from croton.ops.constants import constant
from croton.ops.elementwise import elementwise, switch
from croton.ops.reduce import positions
from croton.ops.shape import Iota, SumTo, along, broadcast_pattern, filled, sizes, with_rank


class Gather(Primitive):
    """`x[*indices]`, for integer indices of one rank. With `wrap`, negatives count from the end."""

    wrap: bool = True

    def infer(self, x: Variable, *indices: Variable) -> TensorType:
        return TensorType(x.dtype, [*broadcast_pattern(indices), *x.broadcastable[len(indices) :]])

    def evaluate(self, x: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        return x[_checked(indices, x.shape, self.wrap)]

    def pullback(self, g: Variable, z: Variable, x: Variable, *indices: Variable) -> Gradients:
        return [Scatter("add", self.wrap)(filled(0, x.dtype, sizes(x)), g, *indices)]


class Scatter(Primitive):
    """`x` after an "add" or a "set" of `y` at `indices`. At a repeat all add, or the last sets."""

    kind: str
    wrap: bool = True

    def infer(self, x: Variable, y: Variable, *indices: Variable) -> TensorType:
        return x.type

    def evaluate(self, x: np.ndarray, y: np.ndarray, *indices: np.ndarray) -> np.ndarray:
        result, key = x.copy(), _checked(indices, x.shape, self.wrap)
        if self.kind == "add":
            shape = np.broadcast_shapes(*(index.shape for index in key)) + x.shape[len(key) :]
            np.add.at(result, key, np.broadcast_to(y, shape))
        else:
            result[key] = y
        return result

    def pullback(
        self, g: Variable, z: Variable, x: Variable, y: Variable, *indices: Variable
    ) -> Gradients:
        written = Gather(self.wrap)(g, *indices)
        if self.kind == "set":
            if indices[0].ndim:
                written = switch(self._survives(x, written, indices), written, 0)
            g = self(g, with_rank(constant(0, dtype=g.dtype), y.ndim), *indices)
        return [g, SumTo()(written, *sizes(y))]

    def _survives(self, x: Variable, written: Variable, indices: tuple[Variable, ...]) -> Variable:
        """Whether each write is the last one to its place."""
        index_axes = range(indices[0].ndim)
        turn = positions(written, index_axes)
        places = along(filled(0, "int64", sizes(x)[: len(indices)]), range(len(indices)), x.ndim)
        return elementwise("eq", Gather(self.wrap)(self(places, turn, *indices), *indices), turn)


def _checked(
    indices: tuple[np.ndarray, ...], shape: tuple[int, ...], wrap: bool
) -> tuple[np.ndarray, ...]:
    # NumPy would check too, but it would take a huge unsigned index for a negative one.
    for index, n in zip(indices, shape, strict=False):
        for extreme in (int(index.min()), int(index.max())) if index.size else ():
            if not (-n if wrap else 0) <= extreme < n:
                raise IndexError(f"index {extreme} is out of range for an axis of length {n}")
    return indices


def take_along_axis(x: Variable, indices: Variable, axis: int) -> Variable:
    """From each line of `x` along `axis`, the elements at that line of `indices`."""
    everywhere = [along(Iota()(n), [a], x.ndim) for a, n in enumerate(sizes(x))]
    everywhere[axis] = indices
    return Gather()(x, *everywhere)
