"""Products with a logarithm, where 0 times the logarithm of 0 is 0."""

from typing import Any

from croton.graph import Variable
from croton.ops import gate
from croton.ops.scalars import log


def xlogy0(x: Any, y: Any) -> Variable:
    """`x * log(y)`, but 0 where `x` is 0."""
    return gate(x, log(y))


def xlogx(x: Any) -> Variable:
    """`x * log(x)`, but 0 at 0."""
    return xlogy0(x, x)
