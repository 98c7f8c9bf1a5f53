"""The conditions under which a gradient is computed, so that `ifelse` is lazy backwards too."""

import operator
from collections.abc import Collection
from functools import reduce
from itertools import takewhile
from typing import TypeAlias

from croton import ops
from croton.graph import Apply, Variable

Guard: TypeAlias = tuple[tuple[Variable, bool], ...]
"""Conditions, outermost first, each with the value that it must have."""

ALWAYS: Guard = ()


def guards_of_inputs(node: Apply, guard: Guard) -> list[Guard]:
    """When each input is used, if `node` is used under `guard`."""
    if not isinstance(node.op, ops.Choose):
        return [guard] * len(node.inputs)
    if_true, if_false = ((*guard, (node.inputs[0], side)) for side in (True, False))
    return [guard, *[if_true] * len(node.outputs), *[if_false] * len(node.outputs)]


def any_of(guards: Collection[Guard]) -> Guard:
    """The guard that holds where one of `guards` does."""
    outer = _in_common(*guards)
    if outer in guards:
        return outer
    inner = [guard[len(outer) :] for guard in guards]
    if any(((condition, not side),) in inner for ((condition, side), *more) in inner if not more):
        return outer
    yes, no = ops.constant(True), ops.constant(False)
    return (*outer, (reduce(operator.or_, (_choice(each, yes, no) for each in inner)), True))


def or_zeros(gradient: Variable, of: Variable, guard: Guard, wider: Guard) -> Variable:
    """A `gradient` that holds under `guard`, as one that holds under a `wider` one."""
    inner = guard[len(_in_common(guard, wider)) :]
    return _choice(inner, gradient, of.zeros_like(gradient.dtype)) if inner else gradient


def _choice(guard: Guard, value: Variable, otherwise: Variable) -> Variable:
    for condition, side in reversed(guard):
        value = ops.Choose()(condition, *((value, otherwise) if side else (otherwise, value)))
    return value


def _in_common(*guards: Guard) -> Guard:
    agreed = takewhile(lambda level: len(set(level)) == 1, zip(*guards, strict=False))
    return tuple(level[0] for level in agreed)
