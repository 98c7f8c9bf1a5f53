"""The part of evaluating an expression that is the same on every target."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ..ir import INDEX, Affine, Axis, Call, Const, Expr
from .operations import OPERATIONS
from .values import Code, Value


def arithmetic(
    code: Code,
    expr: Expr,
    value: Callable[[Expr], Value],
    integer: Callable[[Expr, str], Value],
    operations: Mapping[str, Callable[..., Value]] = OPERATIONS,
) -> Value:
    """Any expression but a load or a reduction. `integer` gives a sum of axes in some dtype."""
    match expr:
        case Const(dtype):
            return code.constant(expr.value, dtype)
        case Call("cast", "int32", (Axis() | Affine() as x,)):
            return integer(x, "int32")
        case Call("cast", dtype, (x,)):
            return value(x).cast(dtype)
        case Call(op, _, args):
            return operations[op](*map(value, args))
    return integer(expr, INDEX)
