"""A scalar function applied to every element, and the dtype in which it computes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from croton.configuration import config
from croton.graph import Constant, Gradients, Primitive, TensorType, Variable, describe, pickling
from croton.ops.constants import as_variable, constant, constant_value
from croton.ops.promotion import cast, common_dtype, upcast, weaken
from croton.ops.shape import SumTo, broadcast_pattern, sizes, with_rank


class Elementwise(Primitive):
    """The function `name` of operands with one rank and dtype. Axes of length 1 broadcast."""

    name: str

    def infer(self, *operands: Variable) -> TensorType:
        dtype = "bool" if RULES[self.name].domain is Domain.TEST else operands[-1].dtype
        return TensorType(dtype, broadcast_pattern(operands))

    def evaluate(self, *operands: np.ndarray) -> np.ndarray:
        return RULES[self.name].function(*operands)

    def pullback(self, g: Variable, z: Variable, *operands: Variable) -> Gradients:
        rule = RULES[self.name].pullback
        if rule is None:
            return []
        return [
            None if gradient is None else _undo_broadcast(gradient, x, operands)
            for gradient, x in zip(rule(g, z, *operands), operands, strict=True)
        ]

    def __str__(self) -> str:
        return self.name


def _undo_broadcast(g: Variable, x: Variable, operands: Sequence[Variable]) -> Variable:
    # Any axis of x may turn out to have length 1, unless nothing beside it could be longer.
    if all(other is x or all(other.broadcastable) for other in operands):
        return g
    return SumTo()(g, *sizes(x))


def elementwise(name: str, *values: Any) -> Variable:
    """The function `name` of `values`, which are first brought to one dtype and one rank."""
    operands = [as_variable(value) for value in values]
    conditions = [cast(operands.pop(0), "bool")] if name == "switch" else []
    weak = all(x.weak for x in operands) and not any(c.ndim for c in conditions)
    dtype = _computing_dtype(name, operands, weak)
    if dtype == "bool":
        name = _ON_BOOLEANS.get(name, name)
    inputs = conditions + [cast(x, dtype) for x in operands]
    weak = weak and RULES[name].domain is not Domain.TEST
    known = [x.data for x in inputs if isinstance(x, Constant)]
    if weak and len(known) == len(inputs) and not any(data.ndim for data in known):
        with np.errstate(all="ignore"):
            return constant(RULES[name].function(*known).item())
    rank = max(x.ndim for x in inputs)
    result = Elementwise(name)(*(with_rank(x, rank) for x in inputs))
    return weaken(result) if weak else result


def _computing_dtype(name: str, operands: Sequence[Variable], weak: bool) -> str:
    domain, dtype = RULES[name].domain, common_dtype(operands)
    is_float = dtype.startswith("float")
    if domain is Domain.BITS and is_float:
        raise TypeError(f"{name} needs integers, but got {' and '.join(map(describe, operands))}")
    if weak:
        return "float64" if is_float or domain is Domain.REAL else "int64"
    if domain is Domain.TEST and is_float and not any(x.is_float and not x.weak for x in operands):
        return "float64"  # Comparing integers with 0.5 must not round them to floatX.
    if domain is Domain.REAL and not is_float:
        return config.floatX if name == "div" else upcast(dtype, "float32")
    if domain is Domain.NUMBER and dtype == "bool" and name not in _ON_BOOLEANS:
        return "int8"
    return dtype


def gate(g: Any, derivative: Any) -> Variable:
    """`g * derivative`, but 0 wherever `g` is 0, even against an infinite or NaN derivative."""
    derivative = as_variable(derivative)
    value = constant_value(derivative)
    finite = value is not None and math.isfinite(value)
    return elementwise("mul" if finite else "gate", g, derivative)


def switch(condition: Any, if_true: Any, if_false: Any) -> Variable:
    """Each element from `if_true` or from `if_false`. Both are computed."""
    return elementwise("switch", condition, if_true, if_false)


class Domain(Enum):
    NUMBER = auto()  # Any dtype, which the result keeps.
    REAL = auto()  # Floats: integers are converted first.
    BITS = auto()  # Integers and booleans.
    TEST = auto()  # Any dtype, and the result is boolean.


@dataclass(frozen=True, eq=False)
class ScalarFunction:
    """A function of each element, called on `arity` tensors."""

    name: str
    arity: int
    domain: Domain
    function: Callable[..., np.ndarray]
    pullback: Callable[..., Gradients] | None

    def __call__(self, *values: Any) -> Variable:
        if len(values) != self.arity:
            raise TypeError(f"{self} takes {self.arity} operand(s), but got {len(values)}")
        return elementwise(self.name, *values)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.record("scalar function", self.name)  # a model often holds its activation


RULES: dict[str, ScalarFunction] = {}  # filled by `scalars.py`
_ON_BOOLEANS = {
    "add": "or",
    "maximum": "or",
    "mul": "and",
    "minimum": "and",
    "gate": "and",
    "switch": "switch",
}
