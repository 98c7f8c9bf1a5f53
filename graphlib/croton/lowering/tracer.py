"""The state of a graph on its way to kernels, for one set of shapes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from croton.graph import Apply, Constant, Variable, toposort
from croton.graph.errors import quote
from croton.graph.perform import perform
from croton.lowering.sizes import Point, Sizes, sampled
from croton_kernels.cpu.target import Target
from croton_kernels.ir import Affine, Axis, Buffer, Check, Const, Expr, Kernel, Load, Size, Store
from croton_kernels.ir.algebra import TRUE, call, const, load, substitute
from croton_kernels.ir.kernel import axes_in, fresh_index, shape_of

Index = tuple[Expr, ...]
Shape = tuple[Size, ...]

ASSUMPTION_FAILED = 1  # the status of a routine that was made for other sizes
FIRST_ERROR = 2


@dataclass(frozen=True, eq=False)
class Tensor:
    """A formula for the element at `index`. Views only rewrite it, and cost nothing."""

    shape: Shape
    index: Index
    element: Expr

    @staticmethod
    def of(shape: Sequence[Size], element: Callable[[Index], Expr]) -> Tensor:
        index = fresh_index(tuple(shape))
        return Tensor(tuple(shape), index, element(index))

    @staticmethod
    def stored(buffer: Buffer) -> Tensor:
        return Tensor.of(buffer.sizes, lambda index: load(buffer, index))

    @staticmethod
    def zeros(shape: Sequence[Size], dtype: str) -> Tensor:
        return Tensor.of(shape, lambda _: const(0, dtype))

    @property
    def dtype(self) -> str:
        return self.element.dtype

    @property
    def phantom(self) -> np.ndarray:
        """An array of this shape that takes no memory, on which NumPy can try a view."""
        return np.broadcast_to(np.False_, sampled(self.shape))

    def __getitem__(self, index: Sequence[Expr]) -> Expr:
        """Any index will do along an axis of length 1, which is how such axes broadcast."""
        pairs = zip(self.index, index, strict=True)
        return substitute(self.element, {axis: at for axis, at in pairs if isinstance(axis, Axis)})


def only_counts(expr: Expr) -> bool:
    """Whether it is a constant or a sum of loop counters, and so costs nothing to repeat."""
    if isinstance(expr, Affine):
        return all(isinstance(term, Axis) for term in expr.children)
    return isinstance(expr, Axis | Const)


class Tracer:
    """Collects kernels. `examples` are the arrays of the call that the routine is made for.

    `cpu` is None on a device, where forms that branch or gather to save arithmetic do not pay.
    """

    def __init__(
        self,
        examples: Mapping[Variable, np.ndarray],
        cpu: Target | None = None,
        varying: Sizes | None = None,
    ) -> None:
        self.values, self.cpu, self.varying = dict(examples), cpu, varying or Sizes()
        self.formulas: dict[Variable, Callable[[Point], np.ndarray]] = {}  # known from sizes alone
        self.tensors: dict[Variable, Tensor] = {}
        self.kernels: list[Kernel] = []
        self.constants: dict[Buffer, np.ndarray] = {}
        self.fallible: list[Apply] = []  # by status, from FIRST_ERROR on
        self.memo: dict[Hashable, Any] = {}  # what rules share, each under keys of its own
        self.node: Apply | None = None
        self.loop: Apply | None = None  # the outermost one that is being traced

    @contextmanager
    def apart(self) -> Iterator[list[Kernel]]:
        """Collects the body of a loop, from which nothing may be reused afterwards."""
        outside = self.kernels, self.memo, self.node, self.loop
        self.kernels, self.memo = [], dict(self.memo)
        self.loop = self.loop or self.node
        yield self.kernels
        self.kernels, self.memo, self.node, self.loop = outside

    @property
    def origins(self) -> tuple[str, ...]:
        return (quote(self.node.origin),) if self.node else ()

    def emit(self, axes: Index, *stores: Store) -> None:
        if all(axis.size for axis in axes_in(axes)):
            self.kernels.append(Kernel(axes_in(axes), stores, origins=self.origins))

    def store(self, tensor: Tensor) -> Buffer:
        buffer = Buffer(tensor.shape, tensor.dtype)
        self.emit(tensor.index, Store(buffer, tensor.index, tensor.element))
        return buffer

    def store_together(self, index: Index, values: Sequence[Expr]) -> list[Tensor]:
        """One kernel for several results, such as those of one reduction."""
        stores = [Store(Buffer(shape_of(index), value.dtype), index, value) for value in values]
        self.emit(index, *stores)
        return [Tensor.stored(store.buffer) for store in stores]

    def successor(self, tensor: Tensor, old: Buffer) -> Buffer:
        return self.store(Tensor.of(old.sizes, tensor.__getitem__))

    def compute(self, shape: Sequence[Size], element: Callable[[Index], Expr]) -> Tensor:
        """A tensor with a kernel of its own, which fusion may later dissolve."""
        tensor = Tensor.of(shape, element)
        return tensor if only_counts(tensor.element) else self.settle(tensor)

    def settle(self, tensor: Tensor) -> Tensor:
        """The tensor as plain reads of memory, for an operation that reads it many times."""
        element = tensor.element
        if isinstance(element, Load) and not element.guard:
            return tensor
        return Tensor.stored(self.store(tensor))

    def constant(self, array: np.ndarray) -> Tensor:
        dtype = array.dtype.name
        if array.size == 1:
            return Tensor.of(array.shape, lambda _: const(array.reshape(()), dtype))
        buffer = Buffer(array.shape, dtype)
        self.constants[buffer] = array
        return Tensor.stored(buffer)

    def peek(self, variable: Variable) -> np.ndarray:
        """The value that a variable has in the call at hand."""
        for node in toposort([variable], stop=self.values):
            results = perform(node, [self._known(v) for v in node.inputs])
            self.values.update(zip(node.outputs, results, strict=True))
        return self._known(variable)

    def _known(self, variable: Variable) -> np.ndarray:
        return variable.data if isinstance(variable, Constant) else self.values[variable]

    def size(self, variable: Variable) -> Size:
        """An integer on which shapes depend. Unless it is an Extent, the routine is bound to it."""
        if formula := self.formulas.get(variable):
            return self.varying.of(lambda point: int(formula(point)))
        value = int(self.peek(variable))
        self.assume(call("eq", self.tensors[variable].element, const(value, variable.dtype)))
        return value

    def sizes(self, variables: Sequence[Variable]) -> Shape:
        return tuple(map(self.size, variables))

    def numbers(self, variables: Sequence[Variable]) -> tuple[int, ...]:
        """Sizes that code cannot leave open, such as strides."""
        return tuple(map(int, self.sizes(variables)))

    def assume(self, condition: Expr) -> None:
        self._check(condition, ASSUMPTION_FAILED)

    def require(self, condition: Expr) -> None:
        """Unless `condition` holds, the call ends with the error that the current node raises."""
        assert self.node is not None
        self._check(condition, FIRST_ERROR + len(self.fallible))
        self.fallible.append(self.loop or self.node)

    def _check(self, condition: Expr, status: int) -> None:
        if condition is not TRUE and condition not in self.memo:
            self.memo[condition] = status
            self.kernels.append(Kernel((), (), (Check(condition, status),), self.origins))
