"""Equal expressions become one."""

from collections.abc import Hashable

from croton.graph import Apply, Builtin, Constant, Variable

_LARGEST_COMPARED = 1024


class Merger:
    """A rewrite that remembers the nodes it has seen, and answers a repeat with the first."""

    def __init__(self) -> None:
        self._constants: dict[Hashable, Variable] = {}
        self._nodes: dict[Hashable, Apply] = {}

    def __call__(self, node: Apply) -> list[Variable]:
        inputs = [self._interned(v) if isinstance(v, Constant) else v for v in node.inputs]
        node = node if inputs == node.inputs else node.with_inputs(inputs)
        # A user's operation may print, count or draw, so each of its uses stays.
        if isinstance(node.op, Builtin):
            node = self._nodes.setdefault((node.op, *inputs), node)
        return node.outputs

    def _interned(self, constant: Constant) -> Variable:
        data = constant.data
        if data.size > _LARGEST_COMPARED:
            return constant
        # Bytes, because == would merge 0.0 with -0.0, and would never match a NaN.
        return self._constants.setdefault((data.dtype, data.shape, data.tobytes()), constant)
