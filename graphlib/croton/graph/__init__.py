"""The immutable expression graph: variables, the nodes that compute them, and walks over both."""

from croton.graph.errors import describe, explain
from croton.graph.node import Apply, Origin, attributed_to
from croton.graph.op import Builtin, Gradients, Op, Primitive
from croton.graph.types import TensorType, dtype_name
from croton.graph.variable import Constant, SharedVariable, Storage, TensorVariable, Variable
from croton.graph.walk import leaves, postorder, substitute, toposort

__all__ = [
    "Apply",
    "Builtin",
    "Constant",
    "Gradients",
    "Op",
    "Origin",
    "Primitive",
    "SharedVariable",
    "Storage",
    "TensorType",
    "TensorVariable",
    "Variable",
    "attributed_to",
    "describe",
    "dtype_name",
    "explain",
    "leaves",
    "postorder",
    "substitute",
    "toposort",
]
