"""The primitives. They are closed under differentiation, and the whole API is written in them."""

# ruff: noqa: F401
from croton.ops import scalars
from croton.ops.choice import Choose
from croton.ops.constants import as_variable, constant, constant_value
from croton.ops.contract import Contract
from croton.ops.elementwise import RULES, Elementwise, ScalarFunction, elementwise, gate, switch
from croton.ops.gather import Gather, Scatter, take_along_axis
from croton.ops.identity import (
    Assert,
    DisconnectedGrad,
    GradClip,
    GradScale,
    Identity,
    Unbroadcast,
    ZeroGrad,
    conform,
)
from croton.ops.irregular import Cumulative, Nonzero, Order, Sort
from croton.ops.nearest import Nearest
from croton.ops.promotion import Cast, as_size, cast, promote
from croton.ops.reduce import ArgReduce, Reduce
from croton.ops.shape import (
    Broadcast,
    DimShuffle,
    Iota,
    Length,
    Reshape,
    SumTo,
    along,
    filled,
    length,
    sizes,
    with_rank,
)
from croton.ops.slicing import Concatenate, Pad, Slice, Unslice, sliced
from croton.ops.softmax import LogSoftmax, Softmax
from croton.ops.windows import Fold, Windows

SHAPED_BY_SHAPES = (
    *(Elementwise, Cast, Identity, Assert, DimShuffle, Concatenate, Gather, Scatter),
    *(Contract, Reduce, ArgReduce, Softmax, LogSoftmax),
)
"""The primitives whose result has a shape that follows from the shapes of their inputs."""

SHAPED_BY_SIZES = (Reshape, Broadcast, SumTo, Slice, Unslice, Pad, Windows, Fold)
"""The primitives of one tensor, followed by integer scalars that decide the result's shape."""
