"""Random programs, compiled for any device and compared with the interpreter.

compare(generate(seed), device="cpu")
"""

from .comparison import compare
from .generator import generate
from .shrinking import shrink

__all__ = ["compare", "generate", "shrink"]
