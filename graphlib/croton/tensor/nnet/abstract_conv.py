"""Convolution and its two gradients as callable objects, the way libraries on Theano use them."""

from collections.abc import Sequence
from typing import Any

from croton.graph import Variable
from croton.tensor.arguments import as_shape
from croton.tensor.nnet.convolution import Convolution, conv2d, conv3d  # noqa: F401


class _Configured:
    dimensions: int

    def __init__(
        self,
        imshp: Any = None,
        kshp: Any = None,
        border_mode: Any = "valid",
        subsample: Any = 1,
        filter_flip: bool = True,
        filter_dilation: Any = 1,
        num_groups: int = 1,
    ) -> None:
        self.geometry = Convolution(
            self.dimensions, border_mode, subsample, filter_dilation, filter_flip, num_groups
        )


class AbstractConv2d(_Configured):
    dimensions = 2

    def __call__(self, images: Any, filters: Any) -> Variable:
        return self.geometry.maps(images, filters)


class AbstractConv2d_gradInputs(_Configured):
    dimensions = 2

    def __call__(self, filters: Any, maps: Any, image_size: Any) -> Variable:
        return self.geometry.images(filters, maps, as_shape(image_size, self.dimensions))


class AbstractConv2d_gradWeights(_Configured):
    dimensions = 2

    def __call__(self, images: Any, maps: Any, filter_size: Any) -> Variable:
        return self.geometry.filters(images, maps, as_shape(filter_size, self.dimensions))


class AbstractConv3d(AbstractConv2d):
    dimensions = 3


class AbstractConv3d_gradInputs(AbstractConv2d_gradInputs):
    dimensions = 3


class AbstractConv3d_gradWeights(AbstractConv2d_gradWeights):
    dimensions = 3


def conv2d_grad_wrt_inputs(
    output_grad: Any,
    filters: Any,
    input_shape: Any,
    filter_shape: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Variable:
    """The gradient for the images. Further arguments are those of `AbstractConv2d`."""
    op = AbstractConv2d_gradInputs(input_shape, filter_shape, *args, **kwargs)
    return op(filters, output_grad, input_shape[-2:])


def conv2d_grad_wrt_weights(
    input: Any,
    output_grad: Any,
    filter_shape: Any,
    input_shape: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Variable:
    """The gradient for the filters. Further arguments are those of `AbstractConv2d`."""
    op = AbstractConv2d_gradWeights(input_shape, filter_shape, *args, **kwargs)
    return op(input, output_grad, filter_shape[-2:])


def get_conv_output_shape(
    image_shape: Sequence[Any],
    kernel_shape: Sequence[Any],
    border_mode: Any,
    subsample: Sequence[int],
    filter_dilation: Any = None,
) -> tuple[Any, ...]:
    """The shape of the feature maps. An image length of None gives None."""
    geometry = Convolution(len(subsample), border_mode, subsample, filter_dilation or 1)
    size = kernel_shape[2:]
    axes = zip(
        image_shape[2:], geometry.padding(size), geometry.spans(size), subsample, strict=True
    )
    lengths = [
        None if n is None else (n + sum(padding) - span) // stride + 1
        for n, padding, span, stride in axes
    ]
    return image_shape[0], kernel_shape[0], *lengths
