"""The graph classes, where Theano programs look for them."""

from croton.compile import MissingInputError
from croton.gof import graph, op
from croton.graph import Apply, Constant, Op, Variable

__all__ = ["Apply", "Constant", "MissingInputError", "Op", "Variable", "graph", "op"]
