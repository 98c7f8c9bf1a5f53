"""The inputs and outputs of a function, with their options."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from croton.graph import Variable, describe


@dataclass
class In:
    """An input that may have another `name` for calls by keyword, and a default `value`.

    Whatever `borrow` and `mutable` say, an argument is never overwritten or needlessly copied.
    """

    variable: Variable
    name: str | None = None
    value: Any = None
    strict: bool = False
    allow_downcast: bool | None = None
    borrow: bool | None = None
    mutable: bool | None = None

    def converter(self) -> Callable[[Any], np.ndarray]:
        """A function that makes an argument fit this input. It runs on every call."""
        variable, ndarray = self.variable, np.ndarray
        dtype, ndim = np.dtype(variable.dtype), variable.ndim

        def convert(value: Any) -> np.ndarray:
            try:
                return variable.type.filter(value, self.strict, self.allow_downcast)
            except (TypeError, ValueError) as error:
                raise TypeError(f"bad argument for {describe(variable)}: {error}") from None

        def convert_array(value: Any) -> np.ndarray:
            if type(value) is ndarray and value.dtype is dtype and value.ndim == ndim:
                return value
            return convert(value)

        def convert_number(value: Any) -> np.ndarray:
            if type(value) is number:
                try:
                    return np.array(value, dtype)
                except OverflowError:
                    pass
            return convert_array(value)

        number = {"f": float, "b": bool}.get(dtype.kind, int)
        if any(variable.broadcastable) or self.strict or self.allow_downcast is False:
            return convert
        return convert_array if ndim else convert_number


def Param(variable: Variable, default: Any = None, name: str | None = None, **options: Any) -> In:
    """The older spelling of `In`."""
    return In(variable, name, default, **options)


@dataclass
class Out:
    """An output. Results always belong to the caller, whatever `borrow` says."""

    variable: Variable
    borrow: bool = False
