"""Every scalar function: its name in kernels, its meaning in NumPy, and its gradient.

One that the kernels do not know by that name runs in NumPy.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from croton.graph import Gradients, Variable
from croton.ops import special
from croton.ops.constants import constant_value
from croton.ops.elementwise import RULES, Domain, ScalarFunction, gate, switch

# What `croton.tensor` publishes as it is.
__all__ = [  # noqa: RUF022
    "sub", "true_div", "int_div", "mod", "neg", "abs_", "sgn", "maximum", "minimum",
    "lt", "le", "gt", "ge", "eq", "neq", "isnan", "isinf", "floor", "ceil", "trunc",
    "and_", "or_", "xor", "invert", "left_shift", "right_shift",
    "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "erf", "erfc", "erfinv", "gammaln",
    "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2",
    "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh",
]  # fmt: skip

NUMBER, REAL, BITS, TEST = Domain
Function: TypeAlias = Callable[..., Variable]


def _define(
    name: str,
    arity: int,
    domain: Domain,
    function: Callable[..., np.ndarray],
    pullback: Callable[..., Gradients] | None = None,
) -> Function:
    RULES[name] = ScalarFunction(name, arity, domain, function, pullback)
    return RULES[name]


def _real(name: str, function: Callable[..., np.ndarray], derivative: Function) -> Function:
    """A function of one float. `derivative(x, z)` may reuse the result `z`."""
    return _define(name, 1, REAL, function, lambda g, z, x: [gate(g, derivative(x, z))])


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
    return [gate(g, gate(y, x ** (y - 1))), gate(g, gate(z, log(x)))]


def _arctan2_pullback(g: Variable, z: Variable, y: Variable, x: Variable) -> Gradients:
    squared_radius = x * x + y * y
    return [gate(g, x / squared_radius), gate(g, -y / squared_radius)]


def _bell(x: Variable) -> Variable:
    return 2 / math.sqrt(math.pi) * exp(-(x * x))


add = _define("add", 2, NUMBER, np.add, lambda g, z, x, y: [g, g])
sub = _define("sub", 2, NUMBER, np.subtract, lambda g, z, x, y: [g, -g])
mul = _define("mul", 2, NUMBER, np.multiply, _mul_pullback)
true_div = _define("div", 2, REAL, np.divide, _div_pullback)
int_div = _define("floordiv", 2, NUMBER, np.floor_divide)
mod = _define("mod", 2, NUMBER, np.mod, lambda g, z, x, y: [g, gate(g, -(x // y))])
power = _define("pow", 2, NUMBER, np.power, _pow_pullback)
neg = _define("neg", 1, NUMBER, np.negative, lambda g, z, x: [-g])
abs_ = _define("abs", 1, NUMBER, np.abs, lambda g, z, x: [gate(g, sgn(x))])
sgn: Function = _define("sign", 1, NUMBER, np.sign)
maximum = _define("maximum", 2, NUMBER, np.maximum, lambda g, z, x, y: _route(g, x >= y))
minimum = _define("minimum", 2, NUMBER, np.minimum, lambda g, z, x, y: _route(g, x <= y))
_define("switch", 3, NUMBER, np.where, lambda g, z, c, x, y: [None, *_route(g, c)])
# Differentiated as the product that it is. As a switch it would lose second derivatives.
_define("gate", 2, NUMBER, special.gate, lambda g, z, x, y: [gate(g, y), gate(g, x)])

lt = _define("lt", 2, TEST, np.less)
le = _define("le", 2, TEST, np.less_equal)
gt = _define("gt", 2, TEST, np.greater)
ge = _define("ge", 2, TEST, np.greater_equal)
eq = _define("eq", 2, TEST, np.equal)
neq = _define("ne", 2, TEST, np.not_equal)
isnan = _define("isnan", 1, TEST, np.isnan)
isinf = _define("isinf", 1, TEST, np.isinf)

and_ = _define("and", 2, BITS, np.bitwise_and)
or_ = _define("or", 2, BITS, np.bitwise_or)
xor = _define("xor", 2, BITS, np.bitwise_xor)
invert = _define("invert", 1, BITS, np.invert)
left_shift = _define("shl", 2, BITS, np.left_shift)
right_shift = _define("shr", 2, BITS, np.right_shift)

floor = _define("floor", 1, REAL, np.floor)
ceil = _define("ceil", 1, REAL, np.ceil)
trunc = _define("trunc", 1, REAL, np.trunc)
rint = _define("rint", 1, REAL, np.rint)

sqrt = _real("sqrt", np.sqrt, lambda x, z: 0.5 / z)
exp = _real("exp", np.exp, lambda x, z: z)
expm1 = _real("expm1", np.expm1, lambda x, z: exp(x))
log = _real("log", np.log, lambda x, z: 1 / x)
log2 = _real("log2", np.log2, lambda x, z: 1 / math.log(2) / x)
log10 = _real("log10", np.log10, lambda x, z: 1 / math.log(10) / x)
log1p = _real("log1p", np.log1p, lambda x, z: 1 / (1 + x))
sigmoid = _real("sigmoid", special.sigmoid, lambda x, z: z * (1 - z))
softplus = _real("softplus", special.softplus, lambda x, z: sigmoid(x))
sin = _real("sin", np.sin, lambda x, z: cos(x))
cos: Function = _real("cos", np.cos, lambda x, z: -sin(x))
tan = _real("tan", np.tan, lambda x, z: 1 + z * z)
arcsin = _real("arcsin", np.arcsin, lambda x, z: (1 - x * x) ** -0.5)
arccos = _real("arccos", np.arccos, lambda x, z: -((1 - x * x) ** -0.5))
arctan = _real("arctan", np.arctan, lambda x, z: 1 / (1 + x * x))
arctan2 = _define("arctan2", 2, REAL, np.arctan2, _arctan2_pullback)
sinh = _real("sinh", np.sinh, lambda x, z: cosh(x))
cosh: Function = _real("cosh", np.cosh, lambda x, z: sinh(x))
tanh = _real("tanh", np.tanh, lambda x, z: 1 - z * z)
arcsinh = _real("arcsinh", np.arcsinh, lambda x, z: (x * x + 1) ** -0.5)
arccosh = _real("arccosh", np.arccosh, lambda x, z: (x * x - 1) ** -0.5)
arctanh = _real("arctanh", np.arctanh, lambda x, z: 1 / (1 - x * x))
erf = _real("erf", special.from_scipy("erf"), lambda x, z: _bell(x))
erfc = _real("erfc", special.from_scipy("erfc"), lambda x, z: -_bell(x))
erfinv = _real("erfinv", special.from_scipy("erfinv"), lambda x, z: 1 / _bell(z))
gammaln = _real("gammaln", special.gammaln, lambda x, z: special.Polygamma(0)(x))
