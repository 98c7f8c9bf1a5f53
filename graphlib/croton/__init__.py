"""croton: write a computation as a graph, differentiate it, and compile it to native code."""

from croton import compile as compile
from croton import gof, gradient, printing, ranks, scalar, scan_module, tensor
from croton.compile import Function, In, Mode, Out, Param, as_op, clone, function, shared
from croton.configuration import config
from croton.gradient import Lop, Rop, grad
from croton.graph import Apply, Constant, Op, SharedVariable, Variable
from croton.printing import pp, pprint
from croton.scan_module import OrderedUpdates, foldl, foldr, scan
from croton.scan_module import map as map
from croton.scan_module import reduce as reduce
from croton.tensor import dot

__version__ = "0.1.0"

change_flags = config.change_flags

# `compile`, `map` and `reduce` are left out, so that `import *` hides no builtin.
__all__ = [
    "Apply",
    "Constant",
    "Function",
    "In",
    "Lop",
    "Mode",
    "Op",
    "OrderedUpdates",
    "Out",
    "Param",
    "Rop",
    "SharedVariable",
    "Variable",
    "as_op",
    "change_flags",
    "clone",
    "config",
    "dot",
    "foldl",
    "foldr",
    "function",
    "gof",
    "grad",
    "gradient",
    "pp",
    "pprint",
    "printing",
    "ranks",
    "scalar",
    "scan",
    "scan_module",
    "shared",
    "tensor",
]
