"""The older spelling of `pool_2d`."""

from typing import Any

from croton.graph import Variable
from croton.tensor.signal.pool import pool_2d


def max_pool_2d(
    input: Any,
    ds: Any,
    ignore_border: bool = False,
    st: Any = None,
    padding: Any = (0, 0),
    mode: str = "max",
) -> Variable:
    return pool_2d(input, ds, ignore_border, st, padding, mode)
