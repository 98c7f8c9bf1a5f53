"""The values in a graph: inputs, results, constants and shared state."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

import croton
from croton.graph.operators import Operators
from croton.graph.types import TensorType

if TYPE_CHECKING:
    from croton.graph.node import Apply


class Variable(Operators):
    """A symbolic tensor: output number `index` of the node `owner`, or a leaf if that is None."""

    owner: Apply | None = None
    index = 0
    weak = False
    """Whether this stands for a Python number or a length, and so adapts its dtype to others."""

    def __init__(self, type: TensorType, name: str | None = None) -> None:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"a variable takes a name and no shape, but got {name!r}")
        self.type = type
        self.name = name
        self.tag = SimpleNamespace()

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def ndim(self) -> int:
        return len(self.type.broadcastable)

    @property
    def broadcastable(self) -> tuple[bool, ...]:
        return self.type.broadcastable

    @property
    def is_float(self) -> bool:
        return self.type.dtype.startswith("float")

    def clone(self) -> Variable:
        """A new leaf like this variable."""
        return self.type(self.name)

    def eval(self, inputs_to_values: Mapping[Variable, Any] | None = None) -> np.ndarray:
        """The value of this expression. The compiled function is kept for the next call."""
        values = inputs_to_values or {}
        compiled: dict[tuple[Variable, ...], Callable[..., np.ndarray]]
        compiled = vars(self).setdefault("_compiled", {})
        inputs = tuple(values)
        if inputs not in compiled:
            compiled[inputs] = croton.function(inputs, self, on_unused_input="ignore")
        return compiled[inputs](*values.values())

    def __repr__(self) -> str:
        if self.name:
            return self.name
        return f"{self.owner.origin.call}.{self.index}" if self.owner else f"<{self.type}>"

    def _repr_svg_(self) -> str | None:
        return croton.printing.notebook_picture(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return croton.graph.pickling.reduce_variable(self)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self.tag).update(attributes.pop("tag"))
        vars(self).update(attributes)


class TensorVariable(Variable):
    """An input, or the result of an operation."""


class Constant(Variable):
    """A leaf whose value, `data`, never changes."""

    def __init__(self, data: Any, name: str | None = None, literal: float | None = None) -> None:
        data = np.asarray(data)
        super().__init__(TensorType(data.dtype, [n == 1 for n in data.shape]), name)
        self.data = np.array(data, self.dtype, order="C")
        self.data.flags.writeable = False
        self.literal = literal
        """The Python number that a weak constant stands for, unrounded."""
        self.weak = literal is not None

    @property
    def value(self) -> np.ndarray:
        return self.data

    def clone(self) -> Variable:
        return Constant(self.data, self.name, self.literal)

    def __repr__(self) -> str:
        if self.name or self.data.size > 4:
            return self.name or f"<constant {self.dtype}{list(self.data.shape)}>"
        return " ".join(str(self.data).split())


class Storage:
    """The current value of a shared variable and of its clones."""

    __slots__ = ("__weakref__", "array", "mirror")

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.mirror: Any = None  # its memory on a device: see `native.device`

    def copy(self) -> np.ndarray:
        return self.array.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return croton.graph.pickling.record("storage", np.asarray(self.array, order="C"))


def assign_together(storages: Sequence[Storage], arrays: Sequence[np.ndarray]) -> None:
    """Gives each storage its array. Ctrl-C comes before all of that, or after."""
    for storage in storages:
        storage.array  # noqa: B018  (brings it home from a device, which takes Python code)
    list(map(setattr, storages, itertools.repeat("array"), arrays))  # this runs no bytecode


class SharedVariable(Variable):
    """A leaf whose value lives on between calls, where functions read and update it."""

    default_update: Variable | None = None
    """The update that any function using this variable applies, unless it is given another."""

    serials = itertools.count()
    """Numbers shared variables as they are made, so that a loop can tell which its step made."""

    def __init__(
        self,
        type: TensorType,
        storage: Storage,
        name: str | None = None,
        strict: bool = False,
        allow_downcast: bool | None = None,
    ) -> None:
        super().__init__(type, name)
        self.storage = storage
        self.strict = strict
        self.allow_downcast = allow_downcast
        self.serial = next(SharedVariable.serials)

    def get_value(self, borrow: bool = False, return_internal_type: bool = False) -> np.ndarray:
        """A copy of the value, or with `borrow` the array itself, which updates may overwrite."""
        return self.storage.array if borrow else self.storage.copy()

    def set_value(self, new_value: Any, borrow: bool = False) -> None:
        """Hold a copy of `new_value`, or with `borrow` the array itself if its layout allows."""
        try:
            array = self.type.filter(new_value, self.strict, self.allow_downcast)
        except TypeError as error:
            raise TypeError(f"bad value for the shared variable {self}: {error}") from None
        plain = array.flags.c_contiguous and array.flags.aligned and array.flags.writeable
        self.storage.array = array if borrow and plain else array.copy()

    def zero(self, borrow: bool = False) -> None:
        """Set every element to zero."""
        self.storage.array = np.zeros(self.storage.array.shape, self.dtype)

    def clone(self) -> Variable:
        """Another variable on the same storage, which may have a default update of its own."""
        return SharedVariable(self.type, self.storage, self.name, self.strict, self.allow_downcast)
