"""Building a `Scan` from ordinary expressions."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from croton import ops
from croton.compile.graph import Graph
from croton.configuration import config
from croton.graph import TensorType, Variable, leaves, postorder, substitute
from croton.graph.preview import attach_test_values, get_test_value, has_test_value
from croton.scan_module.hoisting import Dependence, over_time, whole_sequences
from croton.scan_module.op import Scan


class Results(NamedTuple):
    finals: dict[Variable, Variable]
    """For each state, its value after the last step."""
    stacks: list[Variable]
    totals: list[Variable]


class Loop:
    """A loop under construction.

    `item` and `state` give variables that stand for values within a step. Write the step in those
    and in any others, say what `follows` each state, and `close` the loop.
    """

    def __init__(self, steps: Variable, truncate: int = -1) -> None:
        self.steps = steps
        self.follows: dict[Variable, Variable] = {}
        self._truncate = truncate
        self._sequences: dict[Variable, Variable] = {}
        self._initial: dict[Variable, Variable] = {}

    def item(self, sequence: Variable, name: str | None = None) -> Variable:
        """The step's item of `sequence`, which has one for each step."""
        item = TensorType(sequence.dtype, sequence.broadcastable[1:])(name)
        if _previews(sequence) and len(get_test_value(sequence)):
            item.tag.test_value = get_test_value(sequence)[0, ...]
        self._sequences[item] = sequence
        return item

    def state(self, initial: Variable, name: str | None = None) -> Variable:
        """A value that starts as `initial`, and is then whatever `follows` it."""
        state = initial.type(name)
        if _previews(initial):
            state.tag.test_value = get_test_value(initial)
        self._initial[state] = initial
        return state

    def close(
        self,
        emit: Sequence[Variable] = (),
        total: Sequence[tuple[Variable, Variable]] = (),
        until: Variable | None = None,
    ) -> Results:
        """The final states, the stack of each of `emit`, and the sums over all steps.

        `total` pairs each variable to be summed with zeros of its shape.
        """
        with config.change_flags(compute_test_value="off"):
            results = self._close(emit, total, until)
        if config.compute_test_value != "off":
            for result in [*results.finals.values(), *results.stacks, *results.totals]:
                if result.owner and not has_test_value(result):
                    attach_test_values(result.owner)
        return results

    def _close(
        self,
        emit: Sequence[Variable],
        total: Sequence[tuple[Variable, Variable]],
        until: Variable | None,
    ) -> Results:
        dependence = self._dependence([summand for summand, _ in total])
        sums = [_Sum(self, summand, zeros, dependence) for summand, zeros in total]
        factors = [v for each in sums for v in each.factors if v not in self._sequences]
        finals, stacks = self._build(list(dict.fromkeys([*emit, *factors])), until)
        totals = [each.result(finals, self._sequences | stacks) for each in sums]
        return Results(finals, [stacks[v] for v in emit], totals)

    def _build(
        self, emit: list[Variable], until: Variable | None
    ) -> tuple[dict[Variable, Variable], dict[Variable, Variable]]:
        states, stop = list(self._initial), [] if until is None else [until]
        results = [*(self.follows[state] for state in states), *emit, *stop]
        # A loop that may stop early must not do the work, or hit the errors, of later steps.
        if until is None:
            wholes = whole_sequences(self._dependence(results), self._sequences)
            results = substitute(results, {v: self.item(whole) for v, whole in wholes.items()})

        dependence = self._dependence(results)
        end = len(results) - len(stop)
        results[end:end] = [
            v for v in self._records(dependence) if v not in results[len(states) : end]
        ]
        used = set(leaves(results, stop=self._sequences))
        items = [item for item in self._sequences if item in used]
        invariants = {v: v.type(v.name) for v in _invariants(results, dependence.varying)}

        body = Graph(
            (*items, *states, *invariants.values()), tuple(substitute(results, invariants))
        )
        scan = Scan(body, len(items), len(states), until is not None, self._truncate)
        sequences = [self._sequences[item] for item in items]
        outputs = scan.apply(self.steps, *sequences, *self._initial.values(), *invariants).outputs
        finals, stacks = outputs[: len(states)], outputs[len(states) :]
        return dict(zip(states, finals, strict=True)), dict(zip(emit, stacks, strict=False))

    def _dependence(self, results: Sequence[Variable]) -> Dependence:
        return Dependence(results, {*self._sequences, *self._initial})

    def _records(self, dependence: Dependence) -> list[Variable]:
        """What a gradient would read: each state, and each product, to save computing it again.

        Those that no gradient reads are dropped when a function is compiled.
        """
        nodes = dependence.certain_nodes()
        products = [node.outputs[0] for node in nodes if isinstance(node.op, ops.Contract)]
        return [*self._initial, *filter(dependence.keeps_shape, products)]


class _Sum:
    """A sum over all steps. Its products are put off, to run as one product of two stacks."""

    def __init__(
        self, loop: Loop, summand: Variable, zeros: Variable, dependence: Dependence
    ) -> None:
        self.factors: list[Variable] = []
        self._products: list[ops.Contract] = []
        self._running: Variable | None = None
        others = []
        for term in _terms(summand):
            node = term.owner
            if (
                node
                and isinstance(node.op, ops.Contract)
                and all(_stacks_well(v, dependence) for v in node.inputs)
            ):
                self._products.append(over_time(node.op, left=True, right=True, out=False))
                self.factors += node.inputs
            else:
                others.append(term)
        if others:
            self._running = loop.state(zeros)
            loop.follows[self._running] = reduce(operator.add, others, self._running)

    def result(
        self, finals: dict[Variable, Variable], stacks: dict[Variable, Variable]
    ) -> Variable:
        factors = (stacks[v] for v in self.factors)
        terms = [product(next(factors), next(factors)) for product in self._products]
        return reduce(
            operator.add, terms + ([] if self._running is None else [finals[self._running]])
        )


def _terms(summand: Variable) -> Iterator[Variable]:
    pending = [summand]
    while pending:
        term = pending.pop()
        if term.owner and term.owner.op == ops.Elementwise("add"):
            pending += term.owner.inputs
        else:
            yield term


def _stacks_well(variable: Variable, dependence: Dependence) -> bool:
    overlaps = variable.owner is not None and isinstance(variable.owner.op, ops.Windows)
    return variable in dependence.varying and dependence.keeps_shape(variable) and not overlaps


def _invariants(results: Sequence[Variable], varying: set[Variable]) -> list[Variable]:
    """What the step reads from outside. Numbers and lengths stay inside, where kernels see them."""

    def is_inside(v: Variable) -> bool:
        is_length = v.weak and not v.is_float and not v.ndim
        return v in varying or is_length or ops.constant_value(v) is not None

    def sources(v: Variable) -> list[Variable]:
        return v.owner.inputs if v.owner and is_inside(v) else []

    return [v for v in postorder(results, sources) if not is_inside(v)]


def _previews(variable: Variable) -> bool:
    return config.compute_test_value != "off" and has_test_value(variable)
