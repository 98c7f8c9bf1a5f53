"""Walks over a graph, under Theano's names."""

from collections.abc import Iterable

from croton.graph import Apply, Constant, Variable, leaves, postorder, toposort

__all__ = ["Apply", "Constant", "Variable", "ancestors", "inputs", "io_toposort"]


def inputs(variable_list: Iterable[Variable], blockers: Iterable[Variable] = ()) -> list[Variable]:
    """The leaves that the variables depend on, from left to right."""
    return [v for v in leaves(variable_list, set(blockers or ())) if v.owner is None]


def ancestors(
    variable_list: Iterable[Variable], blockers: Iterable[Variable] = ()
) -> list[Variable]:
    """The variables and all that they depend on, each before its inputs."""
    stop = set(blockers or ())
    found = postorder(variable_list, lambda v: v.owner.inputs if v.owner and v not in stop else [])
    return found[::-1]


def io_toposort(inputs: Iterable[Variable], outputs: Iterable[Variable]) -> list[Apply]:
    """The nodes between `inputs` and `outputs`, in an order in which they can run."""
    return toposort(outputs, stop=inputs)
