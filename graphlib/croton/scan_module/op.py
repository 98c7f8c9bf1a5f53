"""The one loop primitive. Taps, updates and going backwards are written on top of it."""

import dataclasses
from collections.abc import Sequence
from itertools import compress
from typing import Generic, NamedTuple, TypeVar

import numpy as np

import croton
from croton.compile.graph import Backend, Graph, Program
from croton.compile.nested import Nested
from croton.graph import Apply, Gradients, TensorType, Variable, leaves

Item = TypeVar("Item")


class Operands(NamedTuple, Generic[Item]):
    """The inputs of a loop after its step count, or those of its body, by role."""

    sequences: list[Item]
    states: list[Item]
    invariants: list[Item]


class Scan(Nested):
    """Runs `body` a number of times, carrying states from each step to the next.

        node:  (steps, *sequences, *initial states, *invariants) -> (*final states, *stacks)
        body:  (*items, *states, *invariants) -> (*next states, *emitted, [stop])

    Each sequence has `steps` items along its first axis, and step `t` sees item `t`. A state keeps
    its shape. Each stack holds one emitted value of every step, along a new first axis. With
    `until`, the body's last output is a boolean scalar, and the first true one ends the loop.
    A gradient flows back through at most `truncate` steps, or through all if that is -1.
    """

    body: Graph
    n_sequences: int
    n_states: int
    until: bool = False
    truncate: int = -1

    def operands(self, values: Sequence[Item]) -> Operands[Item]:
        first, second = self.n_sequences, self.n_sequences + self.n_states
        return Operands(list(values[:first]), list(values[first:second]), list(values[second:]))

    @property
    def next_states(self) -> Sequence[Variable]:
        return self.body.outputs[: self.n_states]

    @property
    def emitted(self) -> Sequence[Variable]:
        return self.body.outputs[self.n_states : -1 if self.until else None]

    def make_node(self, *inputs: Variable) -> Apply:
        finals = [state.type() for state in self.operands(self.body.inputs).states]
        stacks = [TensorType(v.dtype, [False, *v.broadcastable])() for v in self.emitted]
        return Apply(self, inputs, finals + stacks)

    def bind(self, backend: Backend) -> Program:
        step = backend(self.body)
        return lambda steps, *operands: self._run(step, int(steps), self.operands(operands))

    def _run(self, step: Program, steps: int, operands: Operands[np.ndarray]) -> list[np.ndarray]:
        sequences, states, invariants = operands
        if steps < 0 or any(len(sequence) != steps for sequence in sequences):
            lengths = [len(sequence) for sequence in sequences]
            raise ValueError(f"cannot take {steps} steps over sequences of lengths {lengths}")
        emitted = slice(self.n_states, self.n_states + len(self.emitted))
        if steps == 0:
            # Only running the body can tell the shapes of what it would have emitted.
            blanks = [np.zeros(sequence.shape[1:], sequence.dtype) for sequence in sequences]
            samples = step(*blanks, *states, *invariants)[emitted] if self.emitted else []
            return [*states, *(sample[None][:0] for sample in samples)]
        records = []
        for t in range(steps):
            results = step(*(sequence[t, ...] for sequence in sequences), *states, *invariants)
            for old, new in zip(states, results, strict=False):
                if old.shape != new.shape:
                    raise ValueError(f"a step changed a state's shape, {old.shape}, to {new.shape}")
            states = results[: self.n_states]
            records.append(results[emitted])
            if self.until and results[-1]:
                break
        return [*states, *map(np.stack, zip(*records, strict=True))]

    def backward(self, node: Apply, gradients: Gradients, wanted: Sequence[bool]) -> Gradients:
        return croton.scan_module.reverse.loop_gradients(self, node, gradients, wanted)

    def without_unused(self, node: Apply, used: Sequence[bool]) -> list[Variable] | None:
        """The loop without the stacks that nothing reads, and the states and inputs they needed."""
        states = self.operands(self.body.inputs).states
        stop = [True] * self.until
        keep = list(used)
        while True:
            needed = set(leaves(compress(self.body.outputs, keep + stop)))
            carried = [kept or state in needed for kept, state in zip(keep, states, strict=False)]
            if carried == keep[: self.n_states]:
                break
            keep[: self.n_states] = carried
        needed.update(compress(states, keep))
        # Sequences all stay: their lengths are checked against the number of steps.
        passed = [i < self.n_sequences or v in needed for i, v in enumerate(self.body.inputs)]
        if all(keep + passed):
            return None
        inputs, outputs = (
            compress(self.body.inputs, passed),
            compress(self.body.outputs, keep + stop),
        )
        op = dataclasses.replace(
            self, body=Graph(tuple(inputs), tuple(outputs)), n_states=sum(carried)
        )
        fewer = iter(op.make_node(node.inputs[0], *compress(node.inputs[1:], passed)).outputs)
        return [next(fewer) if kept else old for kept, old in zip(keep, node.outputs, strict=True)]
