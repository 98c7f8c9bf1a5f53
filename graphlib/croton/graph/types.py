"""What is known of a tensor before it has a value, and which values fit."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

import croton
from croton.configuration import config

if TYPE_CHECKING:
    from croton.graph.variable import Variable

DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    "float32",
    "float64",
)


def dtype_name(dtype: Any) -> str:
    """The name of a supported dtype. None and "floatX" mean `config.floatX`."""
    if dtype is None or (isinstance(dtype, str) and dtype == "floatX"):
        return config.floatX
    return _checked_name(dtype)


@cache
def _checked_name(dtype: Any) -> str:
    name = np.dtype(dtype).name
    if name not in DTYPES:
        raise TypeError(f"croton has no dtype {name}; it has {', '.join(DTYPES)}")
    return name


@dataclass(frozen=True, init=False)
class TensorType:
    """A dtype, and for each axis whether its length is known to be 1. Shapes are not part of it."""

    dtype: str
    broadcastable: tuple[bool, ...]

    def __init__(self, dtype: Any, broadcastable: Iterable[Any]) -> None:
        object.__setattr__(self, "dtype", dtype_name(dtype))
        object.__setattr__(self, "broadcastable", tuple(map(bool, broadcastable)))

    @property
    def ndim(self) -> int:
        return len(self.broadcastable)

    def __call__(self, name: str | None = None) -> Variable:
        """A new input of this type."""
        return croton.graph.TensorVariable(self, name)

    make_variable = __call__

    def __str__(self) -> str:
        lengths = ", ".join("1" if unit else "?" for unit in self.broadcastable)
        return f"{self.dtype}[{lengths}]"

    def __reduce__(self) -> tuple[Any, ...]:
        return croton.graph.pickling.record("type", self.dtype, self.broadcastable)

    def filter(
        self, value: Any, strict: bool = False, allow_downcast: bool | None = None
    ) -> np.ndarray:
        """`value` as an array of this type, not copied if it is one. TypeError if it can't be."""
        if isinstance(value, croton.graph.Variable):
            raise TypeError(f"expected numbers, but got the symbolic variable {value}")
        if strict and not (isinstance(value, np.ndarray) and value.dtype == self.dtype):
            raise TypeError(f"expected exactly an array of {self.dtype}")
        array = self._with_dtype(value, allow_downcast)
        if array.ndim != self.ndim:
            raise TypeError(f"expected {self.ndim} axes, but got shape {array.shape}")
        if any(unit and n != 1 for unit, n in zip(self.broadcastable, array.shape, strict=True)):
            raise TypeError(f"expected {self}, but got shape {array.shape}")
        return array

    def _with_dtype(self, value: Any, allow_downcast: bool | None) -> np.ndarray:
        given = np.asarray(value)
        if given.dtype.kind not in "biuf":
            raise TypeError(f"expected {self.dtype}, but got values of dtype {given.dtype}")
        if allow_downcast or np.can_cast(given.dtype, self.dtype):
            return given.astype(self.dtype, copy=False)
        # Python numbers and lists have no dtype of their own, so they are judged by their values.
        if not isinstance(value, np.ndarray):
            with np.errstate(invalid="ignore"):
                array = given.astype(self.dtype)
            may_round = array.dtype.kind == "f" and allow_downcast is None
            if may_round or np.array_equal(array, given):
                return array
        raise TypeError(
            f"expected {self.dtype}, but got {given.dtype}, which could lose precision: "
            f"cast it with .astype('{self.dtype}'), or allow downcasting"
        )
