"""The gradient of a loop: another loop, which visits the steps from last to first."""

from collections.abc import Sequence
from itertools import compress

from croton import ops
from croton.autodiff import backpropagate
from croton.configuration import config
from croton.graph import Apply, Gradients, Variable, substitute
from croton.scan_module.loop import Loop
from croton.scan_module.op import Scan


def loop_gradients(
    scan: Scan, node: Apply, gradients: Gradients, wanted: Sequence[bool]
) -> Gradients:
    """The gradient for each input of a `Scan` node."""
    with config.change_flags(compute_test_value="off"):
        found = _Reversal(scan, node).gradients(gradients, wanted[1:])
    return [None, *(found.get(v) for v in scan.body.inputs)]


class _Reversal:
    """The backward loop of one node. Its step is the gradient of the forward step."""

    def __init__(self, scan: Scan, node: Apply) -> None:
        self.scan = scan
        self.inner = scan.operands(scan.body.inputs)
        self.outer = dict(zip(scan.body.inputs, node.inputs[1:], strict=True))
        self.stacks = dict(zip(scan.emitted, node.outputs[scan.n_states :], strict=True))
        self.taken = ops.length(node.outputs[-1], 0) if scan.until else node.inputs[0]
        self.is_whole = not scan.until and scan.truncate < 0
        limited = scan.truncate >= 0
        self.loop = Loop(
            ops.elementwise("minimum", self.taken, scan.truncate) if limited else self.taken
        )

    def gradients(self, incoming: Gradients, wanted: Sequence[bool]) -> dict[Variable, Variable]:
        """For each input of the body, the gradient of the node's matching input."""
        of_finals, of_stacks = incoming[: self.scan.n_states], incoming[self.scan.n_states :]
        stacked = zip(self.scan.emitted, of_stacks, strict=True)
        seeds = [(v, self._item(g)) for v, g in stacked if g is not None]
        carried = {
            state: self.loop.state(g)
            for state, g in zip(self.inner.states, of_finals, strict=True)
            if g is not None
        }
        asked = [v for v in compress(self.scan.body.inputs, wanted) if v.is_float]
        slopes = self._step(seeds, carried, asked)

        for state, carry in carried.items():
            self.loop.follows[carry] = slopes[state] if state in slopes else carry.zeros_like()
        items = [v for v in self.inner.sequences if v in slopes]
        invariants = [v for v in self.inner.invariants if v in slopes]
        results = self.loop.close(
            emit=[slopes[v] for v in items],
            total=[(slopes[v], self.outer[v].zeros_like()) for v in invariants],
        )
        return {
            **{
                v: self._forwards(g, self.outer[v])
                for v, g in zip(items, results.stacks, strict=True)
            },
            **{state: self._if_reached(results.finals[carry]) for state, carry in carried.items()},
            **dict(zip(invariants, results.totals, strict=True)),
        }

    def _step(
        self,
        seeds: list[tuple[Variable, Variable]],
        carried: dict[Variable, Variable],
        asked: list[Variable],
    ) -> dict[Variable, Variable]:
        """One step's gradients. Each state that gets one joins `carried`, and may pass it on."""
        follows = dict(zip(self.inner.states, self.scan.next_states, strict=True))
        wrt = list(dict.fromkeys([*asked, *(state for state in follows if state.is_float)]))
        while True:
            found = backpropagate(
                seeds + [(follows[s], carry) for s, carry in carried.items()], wrt
            )
            slopes = {v: g for v, g in zip(wrt, found, strict=True) if g is not None}
            reached = [state for state in follows if state in slopes and state not in carried]
            if not reached:
                break
            carried.update((s, self.loop.state(self.outer[s].zeros_like())) for s in reached)
        return dict(zip(slopes, substitute(slopes.values(), self._replay()), strict=True))

    def _replay(self) -> dict[Variable, Variable]:
        """The forward step's values, read from what the loop was given and what it recorded."""
        return {
            **{v: self._item(stack) for v, stack in self.stacks.items()},
            **{v: self._item(self.outer[v]) for v in self.inner.sequences},
            **{v: self.outer[v] for v in self.inner.invariants},
        }

    def _item(self, sequence: Variable) -> Variable:
        if not self.is_whole:
            sequence = ops.sliced(sequence, 0, self.taken - self.loop.steps, self.taken)
        return self.loop.item(ops.sliced(sequence, 0, step=-1))

    def _forwards(self, stack: Variable, sequence: Variable) -> Variable:
        """The gradient of a sequence, with zeros for the steps that were not visited."""
        stack = ops.sliced(stack, 0, step=-1)
        if self.is_whole:
            return stack
        return ops.Pad(0, 0)(
            stack, self.taken - self.loop.steps, ops.length(sequence, 0) - self.taken
        )

    def _if_reached(self, gradient: Variable) -> Variable:
        """The gradient of an initial state, which is zero if truncation stopped short of it."""
        if self.scan.truncate < 0:
            return gradient
        return ops.switch(self.taken <= self.scan.truncate, gradient, 0)
