"""The saved form of graphs, which must outlive any refactoring.

Every object is pickled as `load(VERSION, kind, *fields)`, so a file names no class of croton's, and
no function but `croton.graph.pickling.load`. That path, the kinds, and the names and fields of the
operations are the file format.

A result is saved as the list of all that it depends on, in order. Each node then finds its inputs
in pickle's memo, so nothing recurses, and variables saved together keep what they had in common.
"""

import pickle
from collections.abc import Callable
from typing import Any

import croton
from croton.graph.node import Apply, Origin
from croton.graph.types import TensorType
from croton.graph.variable import Constant, SharedVariable, Storage, TensorVariable, Variable
from croton.graph.walk import leaves, toposort

VERSION = 1

OPERATIONS: dict[str, type] = {}
"""croton's own operations, by the name they are saved under."""


def record(kind: str, *fields: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns for an object of this kind."""
    return load, (VERSION, kind, *fields)


def load(version: int, kind: str, *fields: Any) -> Any:
    if version > VERSION:
        raise pickle.UnpicklingError(
            f"this was saved by a newer croton, in format {version}; "
            f"this one reads formats up to {VERSION}, so upgrade it"
        )
    return _LOADERS[kind](*fields)


def reduce_variable(variable: Variable) -> tuple[Any, ...]:
    if variable.owner is not None:
        return record("result", leaves([variable]), toposort([variable]), variable.index)
    # These may lead back to the variable, so they are set only once it exists.
    late: dict[str, Any] = {"tag": dict(vars(variable.tag))}
    if isinstance(variable, Constant):
        return *record("constant", variable.data, variable.name, variable.literal), late
    if isinstance(variable, SharedVariable):
        late["default_update"] = variable.default_update
        options = variable.name, variable.strict, variable.allow_downcast
        return *record("shared", variable.type, variable.storage, *options), late
    return *record("input", variable.type, variable.name), late


def reduce_node(node: Apply) -> tuple[Any, ...]:
    inputs = [v if v.owner is None else (v.owner, v.index) for v in node.inputs]
    outputs = [(v.dtype, v.broadcastable, v.name, v.weak, vars(v.tag)) for v in node.outputs]
    file, line, call = node.origin
    return record("node", node.op, inputs, outputs, (file, line, str(call)))


def _load_node(op: Any, inputs: list[Any], outputs: list[Any], origin: tuple[Any, ...]) -> Apply:
    results = []
    for dtype, broadcastable, name, weak, tag in outputs:
        result = TensorVariable(TensorType(dtype, broadcastable), name)
        result.weak = weak
        vars(result.tag).update(tag)
        results.append(result)
    operands = [v if isinstance(v, Variable) else v[0].outputs[v[1]] for v in inputs]
    return Apply(op, operands, results, Origin(*origin))


def _load_operation(name: str, fields: dict[str, Any]) -> Any:
    if name not in OPERATIONS:
        raise pickle.UnpicklingError(f"this was saved by a newer croton, which has a {name} op")
    return OPERATIONS[name](**fields)


_LOADERS: dict[str, Callable[..., Any]] = {
    "type": TensorType,
    "input": TensorVariable,
    "constant": Constant,
    "storage": lambda array: Storage(array if array.flags.writeable else array.copy()),
    "shared": SharedVariable,
    "op": _load_operation,
    "scalar function": lambda name: croton.ops.RULES[name],
    "node": _load_node,
    "result": lambda _leaves, nodes, index: nodes[-1].outputs[index],
    "graph": lambda *fields: croton.compile.Graph(*fields),
    "function": lambda *fields: croton.compile.Function.restore(*fields),
    "streams": lambda *fields: croton.tensor.shared_randomstreams.RandomStreams.restore(*fields),
}
