"""Scalar functions applied to every element, each with its dtype rule and its gradient."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from croton.configuration import config
from croton.graph import Constant, Gradients, Primitive, TensorType, Variable, describe
from croton.ops import special
from croton.ops.constants import as_variable, constant, constant_value
from croton.ops.promotion import cast, common_dtype, upcast, weaken
from croton.ops.shape import SumTo, broadcast_pattern, sizes, with_rank


@dataclass(frozen=True)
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


class Rule(NamedTuple):
    function: Callable[..., np.ndarray]
    domain: Domain
    pullback: Callable[..., Gradients] | None = None


def _real(function: Callable[..., np.ndarray], derivative: Callable[..., Variable]) -> Rule:
    """A function of one float. `derivative(x, z)` may reuse the result `z`."""
    return Rule(function, Domain.REAL, lambda g, z, x: [gate(g, derivative(x, z))])


def _route(g: Variable, to_first: Variable) -> Gradients:
    return [switch(to_first, g, 0), switch(to_first, 0, g)]


def _mul_pullback(g: Variable, z: Variable, x: Variable, y: Variable) -> Gradients:
    return [gate(g, 2 * x), None] if x is y else [gate(g, y), gate(g, x)]


def _div_pullback(g: Variable, z: Variable, x: Variable, y: Variable) -> Gradients:
    divisor = constant_value(y)
    safe = divisor is not None and abs(divisor) > 0
    return [g / y if safe else gate(g, 1 / y), gate(g, -z / y)]


def _pow_pullback(g: Variable, z: Variable, x: Variable, y: Variable) -> Gradients:
    # The inner gates settle 0 * inf at a base of 0, where polynomials are smooth.
    return [gate(g, gate(y, x ** (y - 1))), gate(g, gate(z, elementwise("log", x)))]


def _arctan2_pullback(g: Variable, z: Variable, y: Variable, x: Variable) -> Gradients:
    squared_radius = x * x + y * y
    return [gate(g, x / squared_radius), gate(g, -y / squared_radius)]


def _bell(x: Variable) -> Variable:
    return 2 / math.sqrt(math.pi) * elementwise("exp", -(x * x))


_ON_BOOLEANS = {
    "add": "or",
    "maximum": "or",
    "mul": "and",
    "minimum": "and",
    "gate": "and",
    "switch": "switch",
}

RULES: dict[str, Rule] = {
    "add": Rule(np.add, Domain.NUMBER, lambda g, z, x, y: [g, g]),
    "sub": Rule(np.subtract, Domain.NUMBER, lambda g, z, x, y: [g, -g]),
    "mul": Rule(np.multiply, Domain.NUMBER, _mul_pullback),
    "div": Rule(np.divide, Domain.REAL, _div_pullback),
    "floordiv": Rule(np.floor_divide, Domain.NUMBER),
    "mod": Rule(np.mod, Domain.NUMBER, lambda g, z, x, y: [g, gate(g, -(x // y))]),
    "pow": Rule(np.power, Domain.NUMBER, _pow_pullback),
    "neg": Rule(np.negative, Domain.NUMBER, lambda g, z, x: [-g]),
    "abs": Rule(np.abs, Domain.NUMBER, lambda g, z, x: [gate(g, elementwise("sign", x))]),
    "sign": Rule(np.sign, Domain.NUMBER),
    "maximum": Rule(np.maximum, Domain.NUMBER, lambda g, z, x, y: _route(g, x >= y)),
    "minimum": Rule(np.minimum, Domain.NUMBER, lambda g, z, x, y: _route(g, x <= y)),
    "switch": Rule(np.where, Domain.NUMBER, lambda g, z, c, x, y: [None, *_route(g, c)]),
    # Differentiated as the product that it is. As a switch it would lose second derivatives.
    "gate": Rule(special.gate, Domain.NUMBER, lambda g, z, x, y: [gate(g, y), gate(g, x)]),
    "lt": Rule(np.less, Domain.TEST),
    "le": Rule(np.less_equal, Domain.TEST),
    "gt": Rule(np.greater, Domain.TEST),
    "ge": Rule(np.greater_equal, Domain.TEST),
    "eq": Rule(np.equal, Domain.TEST),
    "ne": Rule(np.not_equal, Domain.TEST),
    "isnan": Rule(np.isnan, Domain.TEST),
    "isinf": Rule(np.isinf, Domain.TEST),
    "and": Rule(np.bitwise_and, Domain.BITS),
    "or": Rule(np.bitwise_or, Domain.BITS),
    "xor": Rule(np.bitwise_xor, Domain.BITS),
    "invert": Rule(np.invert, Domain.BITS),
    "shl": Rule(np.left_shift, Domain.BITS),
    "shr": Rule(np.right_shift, Domain.BITS),
    "floor": Rule(np.floor, Domain.REAL),
    "ceil": Rule(np.ceil, Domain.REAL),
    "trunc": Rule(np.trunc, Domain.REAL),
    "rint": Rule(np.rint, Domain.REAL),
    "sqrt": _real(np.sqrt, lambda x, z: 0.5 / z),
    "exp": _real(np.exp, lambda x, z: z),
    "expm1": _real(np.expm1, lambda x, z: elementwise("exp", x)),
    "log": _real(np.log, lambda x, z: 1 / x),
    "log1p": _real(np.log1p, lambda x, z: 1 / (1 + x)),
    "tanh": _real(np.tanh, lambda x, z: 1 - z * z),
    "sigmoid": _real(special.sigmoid, lambda x, z: z * (1 - z)),
    "softplus": _real(special.softplus, lambda x, z: elementwise("sigmoid", x)),
    "sin": _real(np.sin, lambda x, z: elementwise("cos", x)),
    "cos": _real(np.cos, lambda x, z: -elementwise("sin", x)),
    "tan": _real(np.tan, lambda x, z: 1 + z * z),
    "arcsin": _real(np.arcsin, lambda x, z: (1 - x * x) ** -0.5),
    "arccos": _real(np.arccos, lambda x, z: -((1 - x * x) ** -0.5)),
    "arctan": _real(np.arctan, lambda x, z: 1 / (1 + x * x)),
    "arctan2": Rule(np.arctan2, Domain.REAL, _arctan2_pullback),
    "sinh": _real(np.sinh, lambda x, z: elementwise("cosh", x)),
    "cosh": _real(np.cosh, lambda x, z: elementwise("sinh", x)),
    "arcsinh": _real(np.arcsinh, lambda x, z: (x * x + 1) ** -0.5),
    "arccosh": _real(np.arccosh, lambda x, z: (x * x - 1) ** -0.5),
    "arctanh": _real(np.arctanh, lambda x, z: 1 / (1 - x * x)),
    "erf": _real(special.erf, lambda x, z: _bell(x)),
    "erfc": _real(special.erfc, lambda x, z: -_bell(x)),
    "gammaln": _real(special.gammaln, lambda x, z: special.Polygamma(0)(x)),
}
