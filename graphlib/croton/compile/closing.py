"""From what the user hands to `function` to a closed graph."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from croton import ops
from croton.compile.graph import Graph
from croton.graph import (
    Constant,
    SharedVariable,
    Storage,
    Variable,
    describe,
    leaves,
    reporter,
    substitute,
)


class MissingInputError(Exception):
    """An output depends on a variable that is not an input."""


class UnusedInputError(Exception):
    """No output depends on one of the inputs."""


def close_graph(
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    updates: Any = None,
    givens: Any = None,
    no_default_updates: bool | Collection[Variable] = False,
    on_unused_input: str = "raise",
) -> Graph:
    """The graph with givens applied and default updates added, checked for its inputs."""
    _check_inputs(inputs)
    # An intermediate that serves as an input becomes a leaf, which cuts off what computed it.
    cuts = {v: v.clone() for v in inputs if v.owner}
    replacements = cuts | _resolved_givens(givens, inputs, cuts)

    all_updates = checked_updates(updates)
    if no_default_updates is not True:
        exempt = no_default_updates or ()
        all_updates = with_default_updates(outputs, all_updates, replacements, exempt)
    graph = Graph(tuple(cuts.get(v, v) for v in inputs), tuple(outputs), tuple(all_updates.items()))
    graph = _without_aliases(graph.with_roots(substitute(graph.roots, replacements)))
    _check_leaves(graph, on_unused_input)
    return graph


def pairs(mapping: Any) -> list[tuple[Any, Any]]:
    """The items of a dictionary, of a list of pairs, or of None."""
    items = list(mapping.items() if isinstance(mapping, Mapping) else mapping or ())
    if not all(isinstance(item, list | tuple) and len(item) == 2 for item in items):
        raise ValueError(f"expected a dictionary or a list of pairs, but got {mapping!r}")
    return items


def checked_updates(updates: Any) -> dict[SharedVariable, Variable]:
    checked: dict[SharedVariable, Variable] = {}
    for target, value in pairs(updates):
        if not isinstance(target, SharedVariable):
            raise TypeError(f"only a shared variable can be updated, but {target} is not one")
        if target in checked:
            raise ValueError(f"{describe(target)} is updated twice")
        checked[target] = ops.conform(value, target.type, f"the update of {target}")
    return checked


def with_default_updates(
    outputs: Iterable[Variable],
    updates: dict[SharedVariable, Variable],
    replacements: Mapping[Variable, Variable],
    exempt: Collection[Variable] = (),
) -> dict[SharedVariable, Variable]:
    """`updates`, after the default updates of the shared variables that anything here uses."""
    defaults: dict[SharedVariable, Variable] = {}
    pending = [*outputs, *updates.values()]
    while pending:
        found = checked_updates(
            (v, v.default_update)
            for v in _leaves_after(pending, replacements)
            if isinstance(v, SharedVariable) and v.default_update is not None
            if v not in updates and v not in defaults and v not in exempt
        )
        defaults |= found
        pending = list(found.values())
    return defaults | updates


def _leaves_after(
    roots: list[Variable], replacements: Mapping[Variable, Variable]
) -> list[Variable]:
    return leaves(replacements.get(v, v) for v in leaves(roots, stop=replacements))


def checked_replacements(replacements: Any) -> dict[Variable, Variable]:
    checked: dict[Variable, Variable] = {}
    for old, new in pairs(replacements):
        if not isinstance(old, Variable):
            raise TypeError(f"only a variable can be replaced, but {old!r} is not one")
        checked[old] = ops.conform(new, old.type, f"the replacement for {old}")
    return checked


def _resolved_givens(
    givens: Any, inputs: Sequence[Variable], cuts: dict[Variable, Variable]
) -> dict[Variable, Variable]:
    """The givens, in which a later one may use a free variable that an earlier one replaces."""
    resolved: dict[Variable, Variable] = {}
    known = dict(cuts)
    for old, new in checked_replacements(givens).items():
        (new,) = substitute([new], known)
        if new.owner and len(new.owner.outputs) == 1 and old.name and not new.name:
            # A private copy takes the name, so that errors still speak of the user's variable.
            (new,) = new.owner.with_inputs(new.owner.inputs).outputs
            new.name = old.name
        resolved[old] = new
        if _is_free(old) and old not in inputs:
            known[old] = new
    return resolved


def _without_aliases(graph: Graph) -> Graph:
    """`graph` with one shared variable for each storage. Of two updates to one, the last holds."""
    first: dict[Storage, SharedVariable] = {}
    used = [*(target for target, _ in graph.updates), *leaves(graph.roots)]
    canonical = {v: first.setdefault(v.storage, v) for v in used if isinstance(v, SharedVariable)}
    aliases: dict[Variable, Variable] = {v: one for v, one in canonical.items() if one is not v}
    updates = {canonical[target]: value for target, value in graph.updates}
    graph = Graph(graph.inputs, graph.outputs, tuple(updates.items()))
    return graph.with_roots(substitute(graph.roots, aliases)) if aliases else graph


def _is_free(variable: Variable) -> bool:
    return variable.owner is None and not isinstance(variable, Constant | SharedVariable)


def _check_inputs(inputs: Sequence[Variable]) -> None:
    for position, variable in enumerate(inputs):
        if not isinstance(variable, Variable) or isinstance(variable, Constant):
            raise TypeError(f"an input must be a symbolic variable, but got {variable!r}")
        if isinstance(variable, SharedVariable):
            raise TypeError(f"the shared variable {variable} cannot be an input: use givens")
        if variable in inputs[:position]:
            raise UnusedInputError(f"{describe(variable)} is listed twice among the inputs")


def _check_leaves(graph: Graph, on_unused_input: str) -> None:
    report, used = reporter("on_unused_input", on_unused_input), leaves(graph.roots)
    for unused in (variable for variable in graph.inputs if variable not in used):
        report(UnusedInputError, f"no output or update depends on the input {describe(unused)}")
    for variable in used:
        if _is_free(variable) and variable not in graph.inputs:
            raise MissingInputError(
                f"{describe(variable)} is needed, but is neither an input nor among the givens"
            )
