"""Ways to change or refuse a gradient."""

from collections.abc import Callable
from typing import Any

from croton import ops
from croton.autodiff import NullTypeGradError
from croton.graph import Op, Variable

__all__ = [
    "DisconnectedType", "consider_constant", "disconnected_grad", "grad_clip",
    "grad_not_implemented", "grad_scale", "grad_undefined", "zero_grad",
]  # fmt: skip


def zero_grad(x: Any) -> Variable:
    """`x`, with a gradient of zero."""
    return ops.ZeroGrad()(ops.as_variable(x))


consider_constant = zero_grad


def disconnected_grad(x: Any) -> Variable:
    """`x`, cut off from what computed it as far as `grad` can see."""
    return ops.DisconnectedGrad()(ops.as_variable(x))


def grad_clip(x: Any, lower_bound: float, upper_bound: float) -> Variable:
    """`x`, with each element of its gradient clipped."""
    return ops.GradClip(float(lower_bound), float(upper_bound))(ops.as_variable(x))


def grad_scale(x: Any, multiplier: float) -> Variable:
    """`x`, with its gradient multiplied."""
    return ops.GradScale(float(multiplier))(ops.as_variable(x))


def DisconnectedType() -> Callable[[], None]:
    """In `Op.grad`, `DisconnectedType()()` stands for an input that doesn't affect the outputs."""
    return lambda: None


def grad_undefined(op: Op, x_pos: int, x: Variable, comment: str = "") -> Any:
    """In `Op.grad`, stands for a gradient that doesn't exist. It is raised if it is needed."""
    return NullTypeGradError(f"{op} has no gradient for input {x_pos}, {x}. {comment}".strip())


grad_not_implemented = grad_undefined
