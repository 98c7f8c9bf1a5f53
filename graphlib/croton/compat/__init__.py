"""Running programs that were written for Theano, unchanged."""

from croton.compat.aliases import install
from croton.compat.runner import run

__all__ = ["install", "run"]
