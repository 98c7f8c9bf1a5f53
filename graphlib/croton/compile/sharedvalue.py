"""Making shared variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from croton.graph import SharedVariable, Storage, TensorType, Variable

__all__ = ["SharedVariable", "TensorSharedVariable", "shared"]

TensorSharedVariable = SharedVariable


def shared(
    value: Any,
    name: str | None = None,
    strict: bool = False,
    allow_downcast: bool | None = None,
    borrow: bool = False,
    broadcastable: Sequence[bool] | None = None,
    target: str | None = None,
) -> SharedVariable:
    """A variable that starts at `value`, and keeps its dtype whatever `config.floatX` is.

    It holds a copy, unless `borrow` lets it use, and overwrite, the array itself.
    """
    if isinstance(value, Variable):
        raise TypeError(f"a shared variable needs numbers, but got the symbolic variable {value}")
    array = np.asarray(value)
    pattern = [False] * array.ndim if broadcastable is None else broadcastable
    variable = SharedVariable(
        TensorType(array.dtype, pattern), Storage(array), name, strict, allow_downcast
    )
    variable.set_value(array.astype(variable.dtype, copy=False), borrow)
    return variable
