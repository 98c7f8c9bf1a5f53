"""The Kernel IR, shared by every target."""

from .expr import INDEX, Affine, Axis, Buffer, Call, Const, Expr, Load, Position, Reduce, Share
from .kernel import Access, Check, Kernel, Routine, Store
from .layout import Layout

__all__ = [
    "INDEX",
    "Access",
    "Affine",
    "Axis",
    "Buffer",
    "Call",
    "Check",
    "Const",
    "Expr",
    "Kernel",
    "Layout",
    "Load",
    "Position",
    "Reduce",
    "Routine",
    "Share",
    "Store",
]
