"""Graphs as text: a formula, or a listing with a line for each node."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from croton import ops
from croton.compile import Function, Graph
from croton.graph import Apply, Constant, Variable, listed, toposort

_INFIX = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "gate": "*",
    "div": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "and": "&",
    "or": "|",
}
_LONGEST_REPEATED = 60


def pp(variable: Variable) -> str:
    """An expression as a formula. A long part that is used twice is defined once, after "where"."""
    nodes = toposort([variable])
    uses = Counter(v for node in nodes for v in node.inputs)
    texts: dict[Variable, str] = {}
    definitions: list[str] = []
    for node in nodes:
        formula = _formula(node, [texts.get(v) or str(v) for v in node.inputs])
        for output in node.outputs:
            texts[output] = formula if len(node.outputs) == 1 else f"{formula}[{output.index}]"
            if uses[output] > 1 and len(texts[output]) > _LONGEST_REPEATED:
                alias = output.name or f"t{len(definitions) + 1}"
                definitions.append(f"\n  where {alias} = {texts[output]}")
                texts[output] = alias
    return texts.get(variable, str(variable)) + "".join(reversed(definitions))


def _formula(node: Apply, operands: list[str]) -> str:
    match node.op:
        case ops.Elementwise(name) if name in _INFIX:
            return f"({operands[0]} {_INFIX[name]} {operands[1]})"
        case ops.Elementwise("neg"):
            return f"(-{operands[0]})"
        case ops.Length(axis):
            return f"{operands[0]}.shape[{axis}]"
        case ops.DimShuffle((1, 0)):
            return f"{operands[0]}.T"
    return operands[0] if only_broadcasts(node) else f"{node.op}({', '.join(operands)})"


def only_broadcasts(node: Apply) -> bool:
    """Whether `node` just adds leading axes, as NumPy would without being asked."""
    if not isinstance(node.op, ops.DimShuffle):
        return False
    rank, order = node.inputs[0].ndim, node.op.order
    return order == ("x",) * (len(order) - rank) + tuple(range(rank))


def as_graph(subject: Any) -> Graph:
    """A function's graph, or one whose outputs are a variable, a node's or a list of them."""
    if isinstance(subject, Function | Graph):
        return subject.graph if isinstance(subject, Function) else subject
    return Graph((), tuple(subject.outputs if isinstance(subject, Apply) else listed(subject)))


def debugprint(
    obj: Any, depth: int = -1, print_type: bool = True, file: Any = None, **style: Any
) -> Any:
    """List the nodes of a variable, a list of them or a function. `file="str"` returns the text.

    With a `depth`, only nodes that many steps or fewer from a result are listed.
    """
    text = "\n".join(_listing(as_graph(obj), depth, print_type)) + "\n"
    if file == "str":
        return text
    (file or sys.stdout).write(text)
    return file


def _listing(graph: Graph, depth: int, print_type: bool) -> Iterator[str]:
    numbers: dict[Variable, int] = {}

    def label(v: Variable) -> str:
        if isinstance(v, Constant) or (v.name and not v.owner):
            return str(v)
        return f"%{numbers.setdefault(v, len(numbers))}"

    def labels(variables: Sequence[Variable]) -> str:
        return ", ".join(map(label, variables))

    if graph.inputs:
        yield f"given {labels(graph.inputs)}"
    for node in _within(graph, depth):
        operands = labels(node.inputs)
        notes = [v.name for v in node.outputs if v.name]
        notes += [str(v.type) for v in node.outputs if print_type]
        yield (
            f"{labels(node.outputs)} = {node.op}({operands})"
            + "  # " * bool(notes)
            + " ".join(notes)
        )
        for inner in node.op.inner_graphs().values():
            yield from (f"    {line}" for line in _listing(inner, depth, print_type))
    for target, value in graph.updates:
        yield f"update {label(target)} to {label(value)}"
    if graph.outputs:
        yield f"return {labels(graph.outputs)}"


def _within(graph: Graph, depth: int) -> list[Apply]:
    nodes = graph.toposort()
    distance = {v.owner: 1 for v in graph.roots}
    for node in reversed(nodes):
        for v in node.inputs:
            distance[v.owner] = min(distance.get(v.owner, len(nodes)), distance[node] + 1)
    return [node for node in nodes if depth < 0 or distance[node] <= depth]
