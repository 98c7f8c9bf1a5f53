"""Reverse-mode differentiation. Each operation brings its own gradient."""

import operator
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from typing import Any

from croton import ops
from croton.graph import Apply, Gradients, Origin, Variable, attributed_to, describe, postorder
from croton.guards import ALWAYS, Guard, any_of, guards_of_inputs, or_zeros
from croton.ops.promotion import upcast
from croton.rewrites.stabilise import stable_logarithm


class NullTypeGradError(TypeError):
    """A gradient was needed that an operation declares undefined or not implemented."""


def backpropagate(
    seeds: Iterable[tuple[Variable, Variable]],
    wrt: Sequence[Variable],
    held: Collection[Variable] = (),
    narrow: bool = True,
) -> list[Variable | None]:
    """The gradient of each of `wrt`, or None for zero, given the gradients of some results.

    No gradient passes through a variable that is `held`, or through one that is not a float.
    Without `narrow`, a float32 variable that is itself used as float64 gets a float64 gradient.
    """
    totals = _Totals(seeds)
    tape = _Tape(list(totals.terms), wrt, set(held))
    for node in reversed(tape.nodes):
        guard = totals.guard(node.outputs)
        incoming = [totals.of(v, guard) if tape.passes_through(v) else None for v in node.outputs]
        sources = tape.sources(node)
        wanted = [v in tape.varying for v in sources]
        if any(wanted) and any(g is not None for g in incoming):
            file, line, call = node.origin
            with attributed_to(Origin(file, line, f"the gradient of {call}")):
                outgoing = incoming if node in tape.detours else _ask(node, incoming, wanted)
            guards = [guard] if node in tape.detours else guards_of_inputs(node, guard)
            for source, gradient, when in zip(sources, outgoing, guards, strict=True):
                if gradient is not None:
                    totals.terms[source][when].append(gradient)
    return [totals.of(v, ALWAYS, narrow) for v in wrt]


class _Totals:
    """The contributions to each variable's gradient, added up when they are first needed."""

    def __init__(self, seeds: Iterable[tuple[Variable, Variable]]) -> None:
        self.terms: dict[Variable, dict[Guard, list[Variable]]]
        self.terms = defaultdict(lambda: defaultdict(list))
        for variable, gradient in seeds:
            self.terms[variable][ALWAYS].append(gradient)

    def guard(self, variables: list[Variable]) -> Guard:
        """When any of `variables` has a gradient."""
        guards = dict.fromkeys(guard for v in variables for guard in self.terms[v])
        return any_of(guards) if guards else ALWAYS

    def of(self, variable: Variable, guard: Guard, narrow: bool = True) -> Variable | None:
        terms = self.terms[variable]
        if not terms:
            return None
        parts = (or_zeros(_sum(some), variable, when, guard) for when, some in terms.items())
        total = _sum(parts)
        self.terms[variable] = {guard: [total]}
        return ops.cast(total, variable.dtype) if narrow and variable.is_float else total


def _sum(terms: Iterable[Variable]) -> Variable:
    return reduce(operator.add, terms)


class _Tape:
    """The nodes that a gradient crosses, in the order of computation."""

    def __init__(
        self, results: list[Variable], wrt: Sequence[Variable], held: set[Variable]
    ) -> None:
        self._held = held
        self._opaque = held.union(wrt)
        self.detours: dict[Apply, Variable] = {}
        """For a logarithm, the stable form into which its gradient flows instead."""
        self.nodes = postorder(self._owners(results), self._visit)
        self.varying = set(wrt)
        for node in self.nodes:
            if not self.varying.isdisjoint(self.sources(node)):
                self.varying.update(filter(self.passes_through, node.outputs))

    def passes_through(self, variable: Variable) -> bool:
        return variable.is_float and variable not in self._held

    def sources(self, node: Apply) -> list[Variable]:
        return [self.detours[node]] if node in self.detours else node.inputs

    def _visit(self, node: Apply) -> list[Apply]:
        with attributed_to(node.origin):
            if (stable := stable_logarithm(node, self._opaque)) is not None:
                self.detours[node] = stable
        return self._owners(self.sources(node))

    def _owners(self, variables: list[Variable]) -> list[Apply]:
        return [v.owner for v in variables if v.owner and self.passes_through(v)]


def _ask(node: Apply, incoming: Gradients, wanted: list[bool]) -> Gradients:
    """The gradients that an operation gives for its wanted inputs, checked."""
    answers = node.op.backward(node, incoming, wanted)
    if not isinstance(answers, list | tuple) or len(answers) != len(node.inputs):
        raise ValueError(f"the gradient of {node.op} must be a list of {len(node.inputs)} terms")
    return [
        _checked(answer, x, node) if is_wanted and answer is not None else None
        for answer, x, is_wanted in zip(answers, node.inputs, wanted, strict=True)
    ]


def _checked(answer: Any, x: Variable, node: Apply) -> Variable:
    if isinstance(answer, NullTypeGradError):
        raise answer
    gradient = ops.as_variable(answer)
    if gradient.ndim != x.ndim:
        raise ValueError(f"{node.op} gave {describe(gradient)} as the gradient of {describe(x)}")
    return ops.cast(gradient, upcast(gradient.dtype, x.dtype)) if x.is_float else gradient


def influences(results: Iterable[Variable], held: Collection[Variable] = ()) -> set[Variable]:
    """The variables whose elements affect `results`, even if only through integers."""

    def causes(variable: Variable) -> list[Variable]:
        node = variable.owner
        if node is None or variable in held:
            return []
        pattern = zip(node.inputs, node.op.connection_pattern(node), strict=True)
        return [x for x, connections in pattern if connections[variable.index]]

    return set(postorder(results, causes))
