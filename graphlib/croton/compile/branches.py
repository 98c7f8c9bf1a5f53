"""Makes choices lazy: what only one branch of a `Choose` needs moves inside an `IfElse`."""

from collections import defaultdict
from collections.abc import Hashable

from croton.compile.graph import Backend, Graph, Program
from croton.compile.nested import Nested
from croton.graph import Apply, Constant, Variable, leaves, substitute
from croton.ops.choice import Choose, branches, eager_nodes
from croton.rewrites.driver import rewrite_inner_graphs


class IfElse(Nested):
    """`IfElse(a, b)(condition, *arguments)` runs graph `a` or graph `b` on all the arguments."""

    if_true: Graph
    if_false: Graph

    def bind(self, backend: Backend) -> Program:
        if_true, if_false = backend(self.if_true), backend(self.if_false)
        return lambda condition, *arguments: (if_true if condition else if_false)(*arguments)


def enclose_branches(graph: Graph) -> Graph:
    """`graph` with an `IfElse` for each group of `Choose` nodes."""
    depths = eager_nodes(graph.roots)
    outside = {output for node in depths for output in node.outputs}
    image: dict[Variable, Variable] = {}
    for group in _grouped(depths):
        node = _enclosed(group, outside) if isinstance(group[0].op, Choose) else group[0]
        if not image.keys().isdisjoint(node.inputs):
            node = node.with_inputs(image.get(v, v) for v in node.inputs)
        if node is not group[0]:
            outputs = (output for member in group for output in member.outputs)
            image.update(zip(outputs, node.outputs, strict=True))
    graph = graph.with_roots([image.get(v, v) for v in graph.roots])
    return rewrite_inner_graphs(graph, enclose_branches)


def _grouped(depths: dict[Apply, int]) -> list[list[Apply]]:
    """The nodes in order. Choices on one condition and at one depth go together, to share work."""
    groups: dict[Hashable, list[Apply]] = defaultdict(list)
    for node in sorted(depths, key=lambda node: (depths[node], not isinstance(node.op, Choose))):
        groups[(node.inputs[0], depths[node]) if isinstance(node.op, Choose) else node].append(node)
    return list(groups.values())


def _enclosed(choices: list[Apply], outside: set[Variable]) -> Apply:
    sides = [[v for node in choices for v in branches(node.inputs)[side]] for side in (0, 1)]
    arguments = [v for v in leaves(sides[0] + sides[1], outside) if not isinstance(v, Constant)]
    parameters = {v: v.type(v.name) for v in arguments}
    graphs = (Graph(tuple(parameters.values()), tuple(substitute(s, parameters))) for s in sides)
    outputs = [v.type(v.name) for node in choices for v in node.outputs]
    return Apply(IfElse(*graphs), [choices[0].inputs[0], *arguments], outputs, choices[0].origin)
