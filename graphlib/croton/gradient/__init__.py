"""Derivatives of expressions, which are expressions again."""

from croton.autodiff import NullTypeGradError
from croton.gradient.control import (
    DisconnectedType,
    consider_constant,
    disconnected_grad,
    grad_clip,
    grad_not_implemented,
    grad_scale,
    grad_undefined,
    zero_grad,
)
from croton.gradient.derivatives import DisconnectedInputError, Lop, Rop, grad, hessian, jacobian
from croton.gradient.verify import GradientError, verify_grad

__all__ = [
    "DisconnectedInputError",
    "DisconnectedType",
    "GradientError",
    "Lop",
    "NullTypeGradError",
    "Rop",
    "consider_constant",
    "disconnected_grad",
    "grad",
    "grad_clip",
    "grad_not_implemented",
    "grad_scale",
    "grad_undefined",
    "hessian",
    "jacobian",
    "verify_grad",
    "zero_grad",
]
