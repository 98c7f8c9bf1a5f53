"""Walks over a graph. None of them recurses: users build graphs ten thousand nodes deep."""

from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from typing import TypeVar

from croton.graph.node import Apply
from croton.graph.variable import Variable

Item = TypeVar("Item", bound=Hashable)


def postorder(roots: Iterable[Item], children: Callable[[Item], Iterable[Item]]) -> list[Item]:
    """Everything reachable from `roots`, each after its children: depth first, left to right."""
    order: list[Item] = []
    seen: set[Item] = set()
    path: list[Item] = []
    pending = [iter(roots)]
    while pending:
        for item in pending[-1]:
            if item not in seen:
                seen.add(item)
                path.append(item)
                pending.append(iter(children(item)))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def toposort(outputs: Iterable[Variable], stop: Iterable[Variable] = ()) -> list[Apply]:
    """The nodes that compute `outputs` from leaves and from `stop`, each after its inputs."""
    given = set(stop)

    def owners(variables: Iterable[Variable]) -> list[Apply]:
        return [v.owner for v in variables if v.owner is not None and v not in given]

    return postorder(owners(outputs), lambda node: owners(node.inputs))


def leaves(outputs: Iterable[Variable], stop: Container[Variable] = frozenset()) -> list[Variable]:
    """The variables without an owner, or in `stop`, that `outputs` need, from left to right."""

    def sources(variable: Variable) -> list[Variable]:
        return [] if variable.owner is None or variable in stop else variable.owner.inputs

    return [v for v in postorder(outputs, sources) if v.owner is None or v in stop]


def substitute(
    outputs: Iterable[Variable], replacements: Mapping[Variable, Variable]
) -> list[Variable]:
    """`outputs` with all replacements made at once. What they don't affect is not copied."""
    outputs = list(outputs)
    image = dict(replacements)
    for node in toposort(outputs, stop=replacements):
        if any(v in image for v in node.inputs):
            twin = node.with_inputs(image.get(v, v) for v in node.inputs)
            for old, new in zip(node.outputs, twin.outputs, strict=True):
                image.setdefault(old, new)
    return [image.get(v, v) for v in outputs]
