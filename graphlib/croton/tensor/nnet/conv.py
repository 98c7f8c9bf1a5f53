"""The older spelling of `conv2d`."""

from typing import Any

from croton.graph import Variable
from croton.tensor.nnet.convolution import Convolution


def conv2d(
    input: Any,
    filters: Any,
    image_shape: Any = None,
    filter_shape: Any = None,
    border_mode: Any = "valid",
    subsample: Any = (1, 1),
    unroll_batch: Any = None,
    unroll_kern: Any = None,
    unroll_patch: Any = None,
    verbose: Any = None,
) -> Variable:
    return Convolution(2, border_mode, subsample).maps(input, filters)
