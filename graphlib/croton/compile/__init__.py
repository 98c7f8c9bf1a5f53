"""From expressions to callable functions."""

from croton.compile.graph import Graph

__all__ = ["Graph"]
