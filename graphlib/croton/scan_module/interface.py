"""`scan`, as Theano's users know it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from croton import ops
from croton.compile.closing import checked_updates, with_default_updates
from croton.graph import SharedVariable, Variable, describe, listed, substitute
from croton.ops.promotion import common_dtype
from croton.scan_module.loop import Loop


@dataclass(frozen=True)
class until:
    """Returned by a step, ends the loop after the first step at which `condition` holds."""

    condition: Any


class OrderedUpdates(OrderedDict):
    """New values for shared variables. `+` joins two sets of them."""

    def __add__(self, other: Any) -> OrderedUpdates:
        return OrderedUpdates(checked_updates([*self.items(), *dict(other).items()]))

    def __radd__(self, other: Any) -> OrderedUpdates:
        return OrderedUpdates(other) + self


def scan(
    fn: Callable[..., Any],
    sequences: Any = None,
    outputs_info: Any = None,
    non_sequences: Any = None,
    n_steps: Any = None,
    truncate_gradient: int = -1,
    go_backwards: bool = False,
    mode: Any = None,
    name: str | None = None,
    profile: bool = False,
    allow_gc: bool | None = None,
    strict: bool = False,
    return_list: bool = False,
) -> tuple[Any, OrderedUpdates]:
    """Run the step `fn` over sequences, or `n_steps` times. Returns `(outputs, updates)`.

    The step receives an item of each sequence, then the earlier outputs, then the non-sequences.
    It returns its outputs, and perhaps updates and an `until`. Each entry of `outputs_info` is the
    initial value of an output that is fed back, or None for one that isn't. Either list may ask
    for several offsets in time: `dict(input=x, taps=[-1, 0])`, `dict(initial=h, taps=[-2, -1])`.
    """
    views = [view for entry in listed(sequences) for view in _tapped(entry, go_backwards)]
    steps = _step_count(views, n_steps)
    loop = Loop(steps, truncate_gradient)
    trim = n_steps is not None or len(views) > 1
    items = [loop.item(ops.sliced(v, 0, None, steps) if trim else v, _indexed(v, 0)) for v in views]
    histories = [_History(loop, entry) for entry in listed(outputs_info)]
    constants = [
        ops.as_variable(v) if hasattr(v, "dtype") or isinstance(v, int | float) else v
        for v in listed(non_sequences)
    ]

    first_serial = next(SharedVariable.serials)
    step = _Step(fn(*items, *(tap for history in histories for tap in history.taps), *constants))
    if histories and len(histories) != len(step.outputs):
        raise ValueError(
            f"the step gives {len(step.outputs)} outputs, but outputs_info has {len(histories)}"
        )
    carried = step.carry_shared_variables(loop, constants)
    for position, history in enumerate(histories):
        step.outputs[position] = history.advance(step.outputs[position])

    results = loop.close(emit=step.outputs, until=step.condition)
    updates = OrderedUpdates((target, results.finals[state]) for target, state in carried.items())
    for target, final in updates.items():
        # A random state made by the step has no meaning outside it: its next value is the loop's.
        if target.serial > first_serial and target.default_update is not None:
            target.default_update = final
    if return_list or len(results.stacks) > 1:
        return results.stacks, updates
    return results.stacks[0] if results.stacks else None, updates


def _indexed(variable: Variable, offset: int) -> str | None:
    return variable.name and (f"{variable.name}[t{offset:+}]" if offset else f"{variable.name}[t]")


def _tapped(entry: Any, go_backwards: bool) -> list[Variable]:
    """A sequence as one shifted view for each of its taps."""
    entry = entry if isinstance(entry, Mapping) else {"input": entry}
    sequence, taps = ops.as_variable(entry["input"]), listed(entry.get("taps")) or [0]
    if not sequence.ndim:
        raise TypeError(f"a sequence needs an axis to step along, but got {describe(sequence)}")
    earliest, latest = min(0, *taps), max(0, *taps)
    views = [
        sequence if taps == [0] else ops.sliced(sequence, 0, tap - earliest, tap - latest or None)
        for tap in taps
    ]
    return [ops.sliced(view, 0, step=-1) for view in views] if go_backwards else views


def _step_count(views: list[Variable], n_steps: Any) -> Variable:
    if n_steps is not None:
        return ops.as_size(n_steps)
    if not views:
        raise ValueError("scan needs n_steps or a sequence to tell how many steps to take")
    return reduce(lambda a, b: ops.elementwise("minimum", a, b), (ops.length(v, 0) for v in views))


class _History:
    """The recent values of one output: a state for each step back, oldest first."""

    def __init__(self, loop: Loop, entry: Any) -> None:
        entry = entry if isinstance(entry, Mapping) else {"initial": entry}
        self._loop = loop
        self._states: list[Variable] = []
        self.taps: list[Variable] = []
        taps = listed(entry.get("taps", -1))
        if entry.get("initial") is None or not taps:
            return
        if max(taps) >= 0:
            raise ValueError(f"an output can only be tapped in the past, but the taps are {taps}")
        initial, depth = ops.as_variable(entry["initial"]), -min(taps)
        values = [initial] if taps == [-1] else [initial[i] for i in range(depth)]
        self._states = [loop.state(v, _indexed(initial, i - depth)) for i, v in enumerate(values)]
        self.taps = [self._states[tap] for tap in taps]

    def advance(self, output: Variable) -> Variable:
        """Make `output` the newest value, and return it in the dtype of the older ones."""
        if not self._states:
            return output
        newest = self._states[-1]
        if output.ndim != newest.ndim or common_dtype([output, newest]) != newest.dtype:
            raise ValueError(
                f"the step turns the state {describe(newest)} into {describe(output)}: "
                "give its initial value that dtype and rank"
            )
        output = ops.cast(output, newest.dtype)
        self._loop.follows.update(zip(self._states, [*self._states[1:], output], strict=True))
        return output


class _Step:
    """What a step function returned, sorted into outputs, updates and a stopping condition."""

    def __init__(self, returned: Any) -> None:
        self.outputs: list[Variable] = []
        self.updates: dict[SharedVariable, Variable] = {}
        self.condition: Variable | None = None
        for part in [returned] if _are_updates(returned) else listed(returned):
            if isinstance(part, until):
                self.condition = ops.cast(ops.as_variable(part.condition), "bool")
                if self.condition.ndim:
                    raise TypeError(f"until needs a scalar, but got {describe(self.condition)}")
            elif _are_updates(part):
                self.updates |= checked_updates(part)
            else:
                self.outputs += map(ops.as_variable, listed(part))

    def carry_shared_variables(
        self, loop: Loop, constants: list[Any]
    ) -> dict[SharedVariable, Variable]:
        """Turn each shared variable that the step updates, or draws from, into a state."""
        stop = [] if self.condition is None else [self.condition]
        # What was passed as a non-sequence is computed once, even if it is a random draw.
        fixed: dict[Variable, Variable] = {
            v: v for v in constants if isinstance(v, Variable) and v.owner
        }
        hidden = {v: v.clone() for v in fixed}
        updates = with_default_updates(self.outputs + stop, self.updates, hidden)
        states = {target: loop.state(target, target.name) for target in updates}
        if states:
            fixed.update(states.items())
            values = substitute([*updates.values(), *self.outputs, *stop], fixed)
            loop.follows.update(zip(states.values(), values, strict=False))
            self.outputs = values[len(states) :][: len(self.outputs)]
            self.condition = values[-1] if stop else None
        return states


def _are_updates(value: Any) -> bool:
    def is_update(pair: Any) -> bool:
        return (
            isinstance(pair, list | tuple)
            and len(pair) == 2
            and isinstance(pair[0], SharedVariable)
        )

    return isinstance(value, Mapping) or (
        isinstance(value, list | tuple) and all(map(is_update, value))
    )
