"""What an operation is: a type rule, a meaning in NumPy, and a gradient."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, dataclass_transform

import numpy as np

import croton
from croton.configuration import config
from croton.graph import pickling
from croton.graph.node import Apply
from croton.graph.preview import attach_test_values
from croton.graph.types import TensorType
from croton.graph.variable import Variable

if TYPE_CHECKING:
    from croton.compile.graph import Graph

Gradients: TypeAlias = Sequence[Variable | None]
"""One gradient for each of several variables. None stands for zero."""


class Op:
    """The base of a user's operation: define `perform`, `make_node` and perhaps `grad`.

    `itypes` and `otypes` may stand in for `make_node`. Two operations are equal if they have the
    same class and agree on the attributes named in `__props__`.
    """

    itypes: Sequence[TensorType] | None = None
    otypes: Sequence[TensorType] | None = None
    default_output: int | None = None

    def make_node(self, *inputs: Any) -> Apply:
        if self.itypes is None or self.otypes is None:
            raise NotImplementedError(f"{self} needs make_node, or itypes and otypes")
        if len(inputs) != len(self.itypes):
            raise TypeError(f"{self} takes {len(self.itypes)} inputs, but got {len(inputs)}")
        checked = [
            croton.ops.conform(value, expected, f"input {position} of {self}")
            for position, (value, expected) in enumerate(zip(inputs, self.itypes, strict=True))
        ]
        return Apply(self, checked, [output_type() for output_type in self.otypes])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        """Compute the outputs, and put number `i` in `storage[i][0]`."""
        raise NotImplementedError(f"{self} needs a perform method")

    def grad(self, inputs: list[Variable], output_gradients: list[Variable]) -> Gradients:
        """The gradient of a cost with respect to each input, given those of the outputs."""
        raise NotImplementedError(f"{self} has no gradient")

    def L_op(
        self, inputs: list[Variable], outputs: list[Variable], output_gradients: list[Variable]
    ) -> Gradients:
        """As `grad`, for an operation whose gradient reuses its outputs."""
        return self.grad(inputs, output_gradients)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        """For each input and each output, whether the elements of one affect the other."""
        return [[True] * len(node.outputs) for _ in node.inputs]

    def backward(self, node: Apply, gradients: Gradients, wanted: Sequence[bool]) -> Gradients:
        """The form in which `grad` asks: only the `wanted` inputs' gradients will be used."""
        filled = [
            croton.tensor.zeros_like(output) if gradient is None else gradient
            for output, gradient in zip(node.outputs, gradients, strict=True)
        ]
        return self.L_op(list(node.inputs), list(node.outputs), filled)

    def inner_graphs(self) -> dict[str, Graph]:
        """The graphs that this operation runs, such as the body of a loop, by their fields."""
        return {}

    def without_unused(self, node: Apply, used: Sequence[bool]) -> list[Variable] | None:
        """The outputs of `node`, with the `used` ones from a cheaper node, if there is one."""
        return None

    def __call__(self, *inputs: Any, return_list: bool = False, **options: Any) -> Any:
        outputs = self.apply(*inputs, **options).outputs
        if return_list or (len(outputs) != 1 and self.default_output is None):
            return list(outputs)
        return outputs[self.default_output or 0]

    def apply(self, *inputs: Any, **options: Any) -> Apply:
        """`make_node`, followed by test values if they are switched on."""
        node = self.make_node(*inputs, **options)
        if config.compute_test_value != "off":
            attach_test_values(node)
        return node

    def _identity(self) -> tuple[Any, ...]:
        names = getattr(self, "__props__", None)
        return (id(self),) if names is None else tuple(getattr(self, name) for name in names)

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((type(self), self._identity()))

    def __str__(self) -> str:
        return type(self).__name__


@dataclass_transform(frozen_default=True)
class Builtin(Op):
    """One of croton's own operations. Each subclass becomes a frozen dataclass.

    So it is compared, hashed and pickled by its name and its fields.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        if cls.__module__.startswith("croton."):
            pickling.OPERATIONS[cls.__name__] = cls

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __reduce_ex__(self, protocol: Any) -> Any:
        name = type(self).__name__
        if pickling.OPERATIONS.get(name) is not type(self):
            return super().__reduce_ex__(protocol)
        return pickling.record("op", name, self._fields())


class Primitive(Builtin):
    """A pure function of tensors with one result."""

    infer: ClassVar[Callable[..., TensorType]]
    """`infer(*inputs)`: the type of the result."""

    evaluate: ClassVar[Callable[..., Any]]
    """`evaluate(*arrays)`: the result in NumPy. It may be a view, and writes to no argument."""

    pullback: ClassVar[Callable[..., Gradients]]
    """`pullback(g, z, *inputs)`: the inputs' gradients, given the gradient `g` of the result `z`.

    `g` has the whole shape of `z`. Trailing inputs without a gradient, such as sizes, may be left
    out. An operation whose result is never a float needs no pullback.
    """

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, inputs, [self.infer(*inputs)()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        storage[0][0] = self.evaluate(*inputs)

    def L_op(
        self, inputs: list[Variable], outputs: list[Variable], output_gradients: list[Variable]
    ) -> Gradients:
        gradients = self.pullback(output_gradients[0], outputs[0], *inputs)
        return [*gradients, *[None] * (len(inputs) - len(gradients))]

    def __call__(self, *inputs: Variable) -> Variable:  # type: ignore[override]
        return self.apply(*inputs).outputs[0]

    def __str__(self) -> str:
        settings = ", ".join(map(str, self._fields().values()))
        return f"{type(self).__name__}{{{settings}}}" if settings else type(self).__name__
