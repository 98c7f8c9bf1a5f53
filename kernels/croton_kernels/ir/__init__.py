"""The Kernel IR, shared by every target."""

from .expr import (
    INDEX,
    Affine,
    Axis,
    Buffer,
    Call,
    Const,
    Expr,
    Load,
    Position,
    Reduce,
    RunnerUp,
    Share,
    Size,
    Varying,
)
from .kernel import Access, Check, Kernel, Loop, Routine, Store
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
    "Loop",
    "Position",
    "Reduce",
    "Routine",
    "RunnerUp",
    "Share",
    "Size",
    "Store",
    "Varying",
]
