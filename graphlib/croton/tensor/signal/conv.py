"""Convolution of plain images, which have no channels."""

from typing import Any

from croton import ops
from croton.graph import Variable
from croton.tensor.arguments import of_rank
from croton.tensor.nnet.convolution import Convolution


def conv2d(
    input: Any,
    filters: Any,
    image_shape: Any = None,
    filter_shape: Any = None,
    border_mode: Any = "valid",
    subsample: Any = (1, 1),
) -> Variable:
    """Each image with each filter. Either argument is one matrix or a stack of them."""
    given = [ops.as_variable(input), ops.as_variable(filters)]
    images, filters = (
        of_rank(x[None] if x.ndim == 2 else x, 3, "a stack of matrices")[:, None] for x in given
    )
    maps = Convolution(2, border_mode, subsample).maps(images, filters)
    return maps.dimshuffle([axis for axis, x in enumerate(given) if x.ndim == 3] + [2, 3])
