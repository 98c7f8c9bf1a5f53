"""A choice between whole tensors that computes only the branch it takes."""

from typing import Any

from croton import ops
from croton.graph import Variable, describe, listed, mirrored
from croton.tensor.arguments import of_rank


def ifelse(condition: Any, then_branch: Any, else_branch: Any, name: str | None = None) -> Any:
    """One branch or the other, each a variable or a list. Types must match, but shapes need not."""
    condition = ops.cast(of_rank(condition, 0, "the condition of ifelse"), "bool")
    branches = listed(then_branch), listed(else_branch)
    if len(branches[0]) != len(branches[1]):
        raise ValueError(f"the branches have {len(branches[0])} and {len(branches[1])} values")
    if_true, if_false = zip(*map(_matched, *branches), strict=True)
    results = ops.Choose()(condition, *if_true, *if_false, return_list=True)
    if len(results) == 1:
        results[0].name = name
    return mirrored(then_branch, results)


def _matched(first: Any, second: Any) -> list[Variable]:
    a, b = ops.as_variable(first), ops.as_variable(second)
    if a.ndim != b.ndim or not (a.dtype == b.dtype or a.weak or b.weak):
        raise TypeError(f"the branches must have one type, but are {describe(a)} and {describe(b)}")
    return ops.promote(a, b)
