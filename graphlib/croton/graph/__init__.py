"""The immutable expression graph: variables, the nodes that compute them, and walks over both."""

# ruff: noqa: F401
from croton.graph.errors import describe, explain, reporter
from croton.graph.lists import listed, mirrored
from croton.graph.node import Apply, Origin, attributed_to
from croton.graph.op import Builtin, Gradients, Op, Primitive
from croton.graph.types import TensorType, dtype_name
from croton.graph.variable import Constant, SharedVariable, Storage, TensorVariable, Variable
from croton.graph.walk import leaves, postorder, substitute, toposort
