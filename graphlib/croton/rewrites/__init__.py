"""Rewrites that hold on every device and for every shape. Each is a pure function of a node."""

from croton.rewrites.driver import optimise, prune

__all__ = ["optimise", "prune"]
