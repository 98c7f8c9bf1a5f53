"""The primitives. They are closed under differentiation, and the whole API is written in them."""

from croton.ops.constants import as_variable, constant, constant_value
from croton.ops.contract import Contract
from croton.ops.elementwise import Elementwise, elementwise, gate, switch
from croton.ops.gather import Gather, Scatter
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
from croton.ops.irregular import Cumulative, Nonzero, Order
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

__all__ = [
    "ArgReduce",
    "Assert",
    "Broadcast",
    "Cast",
    "Concatenate",
    "Contract",
    "Cumulative",
    "DimShuffle",
    "DisconnectedGrad",
    "Elementwise",
    "Fold",
    "Gather",
    "GradClip",
    "GradScale",
    "Identity",
    "Iota",
    "Length",
    "LogSoftmax",
    "Nonzero",
    "Order",
    "Pad",
    "Reduce",
    "Reshape",
    "Scatter",
    "Slice",
    "Softmax",
    "SumTo",
    "Unbroadcast",
    "Unslice",
    "Windows",
    "ZeroGrad",
    "along",
    "as_size",
    "as_variable",
    "cast",
    "conform",
    "constant",
    "constant_value",
    "elementwise",
    "filled",
    "gate",
    "length",
    "promote",
    "sizes",
    "sliced",
    "switch",
    "with_rank",
]
