"""Convolution in any number of dimensions: a Contract of the filters with Windows of the images.

Images are (batch, channel, *space), and filters (out channel, in channel, *space).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from croton import ops
from croton.graph import Variable
from croton.ops import as_size, sizes
from croton.tensor.arguments import as_shape, of_rank
from croton.tensor.products import contract

__all__ = ["conv2d", "conv2d_transpose", "conv3d"]

_BATCH, _GROUP, _OUT_CHANNEL, _IN_CHANNEL, _SPACE = range(5)
_NAMED_PADDINGS: dict[str, Callable[[Any], Any]] = {
    "valid": lambda span: 0,
    "half": lambda span: span // 2,
    "full": lambda span: span - 1,
}


@dataclass(frozen=True)
class Convolution:
    """The geometry that ties images, filters and feature maps. Any one follows from the others.

    `border_mode` is "valid", "full", "half", a padding for all sides, or for each axis a padding
    or a pair of them.
    """

    n: int
    border_mode: Any = "valid"
    strides: Any = 1
    dilations: Any = 1
    flip: bool = True
    groups: int = 1

    def maps(self, images: Any, filters: Any) -> Variable:
        """The convolution itself."""
        images, filters = self._checked(images, "the images"), self._checked(filters, "the filters")
        windows = self._windows(images, sizes(filters)[2:])
        filters = self._grouped(self._flipped(filters), 0)
        maps = contract(windows, self._of_windows, filters, self._of_filters, self._of_maps)
        return self._ungrouped(maps, 1)

    def images(self, filters: Any, maps: Any, image_size: Sequence[Variable]) -> Variable:
        """The transposed convolution: the gradient for images of `image_size`."""
        filters, maps = self._checked(filters, "the filters"), self._checked(maps, "the maps")
        padding = self.padding(sizes(filters)[2:])
        maps, filters = self._grouped(maps, 1), self._grouped(self._flipped(filters), 0)
        windows = contract(maps, self._of_maps, filters, self._of_filters, self._of_windows)
        padded = [
            size + before + after for size, (before, after) in zip(image_size, padding, strict=True)
        ]
        images = ops.Fold(self.n)(windows, *padded, *self._steps)
        for axis, size, (before, after) in zip(self._space, image_size, padding, strict=True):
            if before or after:
                images = ops.sliced(images, images.ndim + axis, before, before + size)
        return self._ungrouped(images, 1)

    def filters(self, images: Any, maps: Any, filter_size: Sequence[Variable]) -> Variable:
        """The gradient for filters of `filter_size`."""
        windows = self._windows(self._checked(images, "the images"), filter_size)
        maps = self._grouped(self._checked(maps, "the maps"), 1)
        filters = contract(windows, self._of_windows, maps, self._of_maps, self._of_filters)
        return self._flipped(self._ungrouped(filters, 0))

    def padding(self, filter_size: Sequence[Any]) -> list[tuple[Any, Any]]:
        """The zeros before and after each spatial axis."""
        mode = self.border_mode
        if isinstance(mode, str) and mode in _NAMED_PADDINGS:
            return [(_NAMED_PADDINGS[mode](span),) * 2 for span in self.spans(filter_size)]
        pairs = [tuple(p) if np.ndim(p) else (p, p) for p in self._per_axis(mode, "border_mode")]
        are_counts = all(isinstance(n, int | np.integer) and n >= 0 for p in pairs for n in p)
        if not are_counts or any(len(pair) != 2 for pair in pairs):
            raise ValueError(
                f"border_mode must be 'valid', 'full', 'half' or counts of zeros, not {mode!r}"
            )
        return [(int(before), int(after)) for before, after in pairs]

    def spans(self, filter_size: Sequence[Any]) -> list[Any]:
        """How far a dilated filter reaches along each axis."""
        gaps = self._per_axis(self.dilations, "the dilation")
        return [(size - 1) * int(gap) + 1 for size, gap in zip(filter_size, gaps, strict=True)]

    def _windows(self, images: Variable, filter_size: Sequence[Variable]) -> Variable:
        images = self._grouped(images, 1)
        for axis, (before, after) in zip(self._space, self.padding(filter_size), strict=True):
            if before or after:
                images = ops.Pad(images.ndim + axis, 0)(images, as_size(before), as_size(after))
        return ops.Windows(self.n)(images, *filter_size, *self._steps)

    def _flipped(self, filters: Variable) -> Variable:
        for axis in self._space if self.flip else ():
            filters = ops.sliced(filters, filters.ndim + axis, step=-1)
        return filters

    def _grouped(self, x: Variable, axis: int) -> Variable:
        """`x` with its channels split into (group, channel within the group)."""
        if self.groups == 1:
            return x
        shape = sizes(x)
        shape[axis : axis + 1] = [as_size(self.groups), shape[axis] // self.groups]
        return ops.Reshape()(x, *shape)

    def _ungrouped(self, x: Variable, axis: int) -> Variable:
        if self.groups == 1:
            return x
        shape = sizes(x)
        shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
        return ops.Reshape()(x, *shape)

    def _checked(self, x: Any, role: str) -> Variable:
        return of_rank(x, self.n + 2, f"{role} of a convolution")

    def _per_axis(self, setting: Any, name: str) -> list[Any]:
        values = (
            list(setting) if isinstance(setting, list | tuple | np.ndarray) else [setting] * self.n
        )
        if len(values) != self.n:
            raise ValueError(f"{name} needs {self.n} entries, but is {setting!r}")
        return values

    @property
    def _steps(self) -> list[Variable]:
        strides = self._per_axis(self.strides, "the stride")
        return [as_size(n) for n in strides + self._per_axis(self.dilations, "the dilation")]

    @property
    def _space(self) -> range:
        return range(-self.n, 0)

    @property
    def _group(self) -> list[int]:
        return [] if self.groups == 1 else [_GROUP]

    @property
    def _of_windows(self) -> list[int]:
        return [_BATCH, *self._group, _IN_CHANNEL, *range(_SPACE, _SPACE + 2 * self.n)]

    @property
    def _of_filters(self) -> list[int]:
        return [*self._group, _OUT_CHANNEL, _IN_CHANNEL, *self._of_windows[-self.n :]]

    @property
    def _of_maps(self) -> list[int]:
        return [_BATCH, *self._group, _OUT_CHANNEL, *range(_SPACE, _SPACE + self.n)]


def conv2d(
    input: Any,
    filters: Any,
    input_shape: Any = None,
    filter_shape: Any = None,
    border_mode: Any = "valid",
    subsample: Any = (1, 1),
    filter_flip: bool = True,
    image_shape: Any = None,
    filter_dilation: Any = (1, 1),
    num_groups: int = 1,
) -> Variable:
    """Convolve images with filters, or without `filter_flip` correlate them.

    The three shapes were hints to Theano, and are ignored: kernels are made for the shapes seen.
    """
    geometry = Convolution(2, border_mode, subsample, filter_dilation, filter_flip, num_groups)
    return geometry.maps(input, filters)


def conv3d(
    input: Any,
    filters: Any,
    input_shape: Any = None,
    filter_shape: Any = None,
    border_mode: Any = "valid",
    subsample: Any = (1, 1, 1),
    filter_flip: bool = True,
    filter_dilation: Any = (1, 1, 1),
    num_groups: int = 1,
) -> Variable:
    """As `conv2d`, with three spatial axes."""
    geometry = Convolution(3, border_mode, subsample, filter_dilation, filter_flip, num_groups)
    return geometry.maps(input, filters)


def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    filter_shape: Any = None,
    border_mode: Any = "valid",
    input_dilation: Any = (1, 1),
    filter_flip: bool = True,
    filter_dilation: Any = (1, 1),
    num_groups: int = 1,
) -> Variable:
    """The adjoint of a `conv2d` with stride `input_dilation` on images of `output_shape`."""
    geometry = Convolution(2, border_mode, input_dilation, filter_dilation, filter_flip, num_groups)
    return geometry.images(filters, input, as_shape(output_shape[-2:], 2))
