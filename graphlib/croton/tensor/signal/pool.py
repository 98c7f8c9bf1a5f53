"""Pooling over the last axes of a tensor: a Reduce of its Windows."""

import math
from typing import Any, NamedTuple

import numpy as np

from croton import ops
from croton.graph import Variable, describe
from croton.ops import as_size, as_variable, constant_value, length
from croton.ops.promotion import roomy
from croton.ops.scalars import maximum, minimum
from croton.tensor.arguments import as_shape
from croton.tensor.arithmetic import cast, mul
from croton.tensor.creation import arange

_MODES = ("max", "sum", "average_inc_pad", "average_exc_pad")


def pool_2d(
    input: Any,
    ws: Any = None,
    ignore_border: bool | None = None,
    stride: Any = None,
    pad: Any = None,
    mode: str = "max",
    ds: Any = None,
    st: Any = None,
    padding: Any = None,
) -> Variable:
    """The "max", "sum", "average_inc_pad" or "average_exc_pad" of each window of size `ws`.

    Windows that hang over the end are kept unless `ignore_border`, which padding requires.
    `ds`, `st` and `padding` are older names for `ws`, `stride` and `pad`.
    """
    ws, stride, pad = (
        new if old is None else old for new, old in [(ws, ds), (stride, st), (pad, padding)]
    )
    return _pool(as_variable(input), 2, ws, bool(ignore_border), stride, pad, mode)


def pool_3d(
    input: Any,
    ws: Any,
    ignore_border: bool | None = None,
    stride: Any = None,
    pad: Any = None,
    mode: str = "max",
) -> Variable:
    """As `pool_2d`, over the last three axes."""
    return _pool(as_variable(input), 3, ws, bool(ignore_border), stride, pad, mode)


class _Axis(NamedTuple):
    """How windows move along one axis."""

    number: int
    size: Variable
    stride: Variable
    pad: Variable

    @property
    def is_padded(self) -> bool:
        return constant_value(self.pad) != 0

    def overhang(self, n: Variable) -> Variable:
        """How far the last window sticks out, when every window that sees something new is kept."""
        last_start = minimum(n - 1, maximum(n - self.size + self.stride - 1, 0))
        return maximum(last_start // self.stride * self.stride + self.size - n, 0)

    def cells(self, n: Variable, pooled: Variable) -> Variable:
        """How many of the `n` real elements each window covers."""
        start = arange(length(pooled, self.number)) * self.stride - self.pad
        covered = minimum(start + self.size, n) - maximum(start, 0)
        return ops.along(cast(covered, pooled.dtype), [self.number], pooled.ndim)


def _pool(
    x: Variable, n: int, ws: Any, ignore_border: bool, stride: Any, pad: Any, mode: str
) -> Variable:
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {_MODES}, not {mode!r}")
    if x.ndim < n or ws is None:
        raise TypeError(f"pooling needs a window size and {n} axes or more: got {describe(x)}")
    settings = ws, ws if stride is None else stride, [0] * n if pad is None else pad
    axes = list(map(_Axis, range(x.ndim - n, x.ndim), *(as_shape(s, n) for s in settings)))
    if not x.is_float and mode != "max":
        x = cast(x, roomy(x.dtype) if mode == "sum" else "float64")

    extended = x
    for axis in axes:
        extended = _extended(extended, axis, ignore_border, mode)
    window = [axis.size for axis in axes]
    windows = ops.Windows(n)(extended, *window, *(axis.stride for axis in axes), *[as_size(1)] * n)
    within = tuple(range(x.ndim, x.ndim + n))
    pooled = ops.Reduce("max" if mode == "max" else "sum", within)(windows)

    if mode in ("max", "sum"):
        return pooled
    if extended is x or (ignore_border and mode == "average_inc_pad"):
        return pooled / mul(*window)
    return pooled / mul(*(axis.cells(length(x, axis.number), pooled) for axis in axes))


def _extended(x: Variable, axis: _Axis, ignore_border: bool, mode: str) -> Variable:
    """`x` with room along one axis for every window, filled so that no result changes."""
    fill = _lowest(x.dtype) if mode == "max" else 0
    pad = ops.Pad(axis.number, fill)
    if not axis.is_padded:
        return x if ignore_border else pad(x, as_size(0), axis.overhang(length(x, axis.number)))
    if not ignore_border:
        raise ValueError("pooling with padding needs ignore_border=True")
    if (constant_value(axis.pad) or 0) >= (constant_value(axis.size) or math.inf):
        raise ValueError("the padding must be smaller than the pooling window")
    if mode != "max":
        return pad(x, axis.pad, axis.pad)
    # A tie goes to the first, so even -inf in front would take the gradient from a real -inf.
    # Copies of the edge cannot change a maximum, and hand their gradient back to it.
    shape = [axis.pad if a == axis.number else n for a, n in enumerate(ops.sizes(x))]
    edge = ops.Broadcast()(ops.sliced(x, axis.number, 0, 1), *shape)
    return pad(ops.Concatenate(axis.number)(edge, x), as_size(0), axis.pad)


def _lowest(dtype: str) -> float:
    if dtype.startswith("float"):
        return -math.inf
    return 0 if dtype == "bool" else np.iinfo(dtype).min
