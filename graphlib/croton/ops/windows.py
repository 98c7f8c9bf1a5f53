"""Sliding windows, from which convolution and pooling are made, and their adjoint."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from croton.graph import Gradients, Primitive, TensorType, Variable
from croton.ops.shape import integers, is_one, sizes


class Windows(Primitive):
    """`Windows(n)(x, *sizes, *strides, *dilations)`: every whole window over the last `n` axes.

    Those axes become `n` axes of positions, followed by `n` axes within the window.
    """

    n: int

    def infer(self, x: Variable, *geometry: Variable) -> TensorType:
        window = map(is_one, geometry[: self.n])
        return TensorType(x.dtype, [*x.broadcastable[: -self.n], *[False] * self.n, *window])

    def evaluate(self, x: np.ndarray, *geometry: np.ndarray) -> np.ndarray:
        return _window_view(x, self.n, integers(geometry))

    def pullback(self, g: Variable, z: Variable, x: Variable, *geometry: Variable) -> Gradients:
        return [Fold(self.n)(g, *sizes(x)[-self.n :], *geometry[self.n :])]


class Fold(Primitive):
    """`Fold(n)(x, *lengths, *strides, *dilations)`: each window of `x` added back in its place."""

    n: int

    def infer(self, x: Variable, *geometry: Variable) -> TensorType:
        return TensorType(x.dtype, [*x.broadcastable[: -2 * self.n], *[False] * self.n])

    def evaluate(self, x: np.ndarray, *geometry: np.ndarray) -> np.ndarray:
        n, numbers = self.n, integers(geometry)
        window = x.shape[-n:]
        result = np.zeros(x.shape[: -2 * n] + numbers[:n], x.dtype)
        places = _window_view(result, n, window + numbers[n:], writeable=True)
        if places.shape != x.shape:
            raise ValueError(
                f"lengths {numbers[:n]} give {places.shape[-2 * n : -n]} window positions, "
                f"not {x.shape[-2 * n : -n]}"
            )
        # Windows overlap, but no two of them have the same offset on the same element.
        for offset in np.ndindex(*window):
            places[(..., *offset)] += x[(..., *offset)]
        return result

    def pullback(self, g: Variable, z: Variable, x: Variable, *geometry: Variable) -> Gradients:
        return [Windows(self.n)(g, *sizes(x)[-self.n :], *geometry[self.n :])]


def _window_view(
    x: np.ndarray, n: int, geometry: tuple[int, ...], writeable: bool = False
) -> np.ndarray:
    window, strides, dilations = geometry[:n], geometry[n : 2 * n], geometry[2 * n :]
    if min(geometry) < 1:
        raise ValueError(f"window {window}, strides {strides}, dilations {dilations}: need >= 1")
    spans = tuple((size - 1) * gap + 1 for size, gap in zip(window, dilations, strict=True))
    if any(span > have for span, have in zip(spans, x.shape[-n:], strict=True)):
        raise ValueError(f"a window that spans {spans} does not fit in {x.shape[-n:]}")
    dense = sliding_window_view(x, spans, tuple(range(-n, 0)), writeable=writeable)
    steps = [1] * (x.ndim - n) + [*strides, *dilations]
    return dense[tuple(slice(None, None, step) for step in steps)]
