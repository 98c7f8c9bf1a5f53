"""One application of an operation, and the line of the user's program that asked for it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

import croton
from croton.graph.variable import TensorVariable, Variable

if TYPE_CHECKING:
    from croton.graph.op import Op

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PLUMBING = tuple(_PACKAGE + folder + os.sep for folder in ("graph", "ops"))


class Origin(NamedTuple):
    """Errors speak of this, for the user never wrote the primitives that a function is made of."""

    file: str
    line: int
    call: object = "a saved operation"
    """What that line asked for: the name of one of croton's functions, or an operation."""


_inherited_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


@contextmanager
def attributed_to(origin: Origin) -> Iterator[None]:
    """Blame nodes made here on `origin`: a gradient or a rewrite on the line it derives from."""
    token = _inherited_origin.set(origin)
    try:
        yield
    finally:
        _inherited_origin.reset(token)


def calling_line(call: object = None) -> Origin:
    """The user's line, and the function that it called. If it called none of ours, `call`."""
    frame = sys._getframe(2)
    while caller := frame.f_back:
        code = frame.f_code
        if not code.co_filename.startswith(_PLUMBING):
            if not code.co_filename.startswith(_PACKAGE):
                break
            call = code.co_qualname
        frame = caller
    return Origin(frame.f_code.co_filename, frame.f_lineno, call)


class Apply:
    """`outputs = op(*inputs)`. It is never changed once made."""

    def __init__(
        self,
        op: Op,
        inputs: Iterable[Variable],
        outputs: Iterable[Variable],
        origin: Origin | None = None,
    ) -> None:
        self.op = op
        self.inputs = list(inputs)
        self.outputs = list(outputs)
        self.origin = origin or _inherited_origin.get() or calling_line(op)
        for variable in self.inputs:
            if not isinstance(variable, Variable):
                raise TypeError(f"the inputs of {op} must be variables, but one is {variable!r}")
        for index, output in enumerate(self.outputs):
            if output.owner is not None:
                raise ValueError(f"{output} is already the output of another node")
            output.owner, output.index = self, index

    def with_inputs(self, inputs: Iterable[Variable], op: Op | None = None) -> Apply:
        """This operation, or an equivalent, on other inputs. The outputs keep types and names."""
        twins = [TensorVariable(output.type, output.name) for output in self.outputs]
        for twin, output in zip(twins, self.outputs, strict=True):
            twin.weak = output.weak
        return Apply(op or self.op, inputs, twins, self.origin)

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(str, self.inputs))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return croton.graph.pickling.reduce_node(self)
