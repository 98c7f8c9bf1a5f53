"""Products with a logarithm, where 0 times the logarithm of 0 is 0."""

from __future__ import annotations

from typing import Any

from croton.graph import Variable
from croton.ops import gate
from croton.tensor.arithmetic import log


def xlogy0(x: Any, y: Any) -> Variable:
    return gate(x, log(y))


def xlogx(x: Any) -> Variable:
    return xlogy0(x, x)
