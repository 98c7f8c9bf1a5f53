"""What a step need not do itself: work that no step changes, and products of whole sequences."""

from collections.abc import Collection, Iterable, Mapping

from croton import ops
from croton.graph import Apply, Variable, attributed_to, toposort
from croton.ops.choice import eager_nodes


class Dependence:
    """How the variables of a step depend on its `changing` inputs, the items and the states."""

    def __init__(self, results: Iterable[Variable], changing: Collection[Variable]) -> None:
        self.varying = set(changing)
        self.nodes: list[Apply] = []
        """The nodes that must run at each step, in order."""
        self._results = list(results)
        self._changes_value = set(changing)
        self._changes_shape: set[Variable] = set()
        for node in toposort(self._results, stop=changing):
            if not self.varying.isdisjoint(node.inputs):
                self._add(node)

    def certain_nodes(self) -> list[Apply]:
        """Those of `nodes` that no `ifelse` may skip. Only these may be moved or recorded."""
        eager = eager_nodes(self._results)
        return [node for node in self.nodes if node in eager]

    def keeps_shape(self, variable: Variable) -> bool:
        """Whether `variable` is sure to have one shape at all steps, and so can be stacked."""
        return variable not in self._changes_shape

    def keeps_value(self, variable: Variable) -> bool:
        """Whether `variable` is the same at all steps, as even the length of a state is."""
        return variable not in self._changes_value

    def _add(self, node: Apply) -> None:
        self.nodes.append(node)
        self.varying.update(node.outputs)
        steady = all(map(self.keeps_shape, node.inputs))
        if not (steady and all(map(self.keeps_value, _shaping_inputs(node)))):
            self._changes_shape.update(v for v in node.outputs if v.ndim)
        if not (
            steady if isinstance(node.op, ops.Length) else all(map(self.keeps_value, node.inputs))
        ):
            self._changes_value.update(node.outputs)


def _shaping_inputs(node: Apply) -> list[Variable]:
    """The inputs whose values, and not only whose shapes, may decide the shape of a result."""
    if isinstance(node.op, ops.SHAPED_BY_SHAPES):
        return []
    return node.inputs[1:] if isinstance(node.op, ops.SHAPED_BY_SIZES) else node.inputs


def whole_sequences(
    dependence: Dependence, sequences: Mapping[Variable, Variable]
) -> dict[Variable, Variable]:
    """For each product or look-up in a step that needs no state, its values at all steps.

    `x[t] @ w` then runs once, as one large product, and so does its gradient.
    """
    stacked = dict(sequences)
    worthwhile = {}
    for node in dependence.certain_nodes():
        if all(v in stacked or v not in dependence.varying for v in node.inputs):
            with attributed_to(node.origin):
                whole = _for_all_steps(node, stacked)
            if whole is not None:
                stacked[node.outputs[0]] = whole
                if isinstance(node.op, ops.Contract | ops.Gather):
                    worthwhile[node.outputs[0]] = whole
    return worthwhile


def _for_all_steps(node: Apply, stacked: Mapping[Variable, Variable]) -> Variable | None:
    """The result of `node` at every step, given the stacks of its varying inputs."""

    def with_time(v: Variable) -> Variable:
        return stacked[v] if v in stacked else ops.with_rank(v, v.ndim + 1)

    first, *rest = node.inputs
    match node.op:
        case ops.Elementwise() | ops.Cast():
            return node.op(*map(with_time, node.inputs))
        case ops.DimShuffle(order):
            shifted = (axis + 1 if isinstance(axis, int) else axis for axis in order)
            return ops.DimShuffle((0, *shifted))(stacked[first])
        case ops.Slice(axis) if not any(bound in stacked for bound in rest):
            return ops.Slice(axis + 1)(stacked[first], *rest)
        case ops.Gather() if first not in stacked:
            return node.op(first, *map(with_time, rest))
        case ops.Contract() as product:
            timed = over_time(product, first in stacked, rest[0] in stacked, True)
            return timed(*(stacked.get(v, v) for v in node.inputs))
    return None


def over_time(product: ops.Contract, left: bool, right: bool, out: bool) -> ops.Contract:
    """`product` with a leading axis of steps on the chosen operands and perhaps on the result."""
    time = max(product.left + product.right, default=0) + 1
    labels = zip((product.left, product.right, product.out), (left, right, out), strict=True)
    return ops.Contract(*((time, *group) if timed else group for group, timed in labels))
