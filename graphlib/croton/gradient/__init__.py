"""Derivatives of expressions, which are expressions again."""

# ruff: noqa: F403
from croton.autodiff import NullTypeGradError as NullTypeGradError
from croton.gradient.control import *
from croton.gradient.derivatives import *
from croton.gradient.verify import *
