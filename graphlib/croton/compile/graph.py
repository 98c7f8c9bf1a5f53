"""A whole computation, as a back end receives it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from croton.graph import Apply, SharedVariable, Variable, pickling, toposort


@dataclass(frozen=True)
class Graph:
    """A closed graph: its leaves are `inputs`, constants and shared variables.

    No two of its shared variables have the same storage.
    """

    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    updates: tuple[tuple[SharedVariable, Variable], ...] = ()

    @property
    def roots(self) -> list[Variable]:
        """All that a call computes: the outputs, then the new values of shared variables."""
        return [*self.outputs, *(value for _, value in self.updates)]

    def with_roots(self, roots: Sequence[Variable]) -> Graph:
        split = len(self.outputs)
        updates = zip((target for target, _ in self.updates), roots[split:], strict=True)
        return Graph(self.inputs, tuple(roots[:split]), tuple(updates))

    def toposort(self) -> list[Apply]:
        return toposort(self.roots)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.record("graph", self.inputs, self.outputs, self.updates)


Program: TypeAlias = Callable[..., list[np.ndarray]]
"""Takes one array for each input, returns fresh outputs, and commits all updates or none."""

Backend: TypeAlias = Callable[[Graph], Program]
