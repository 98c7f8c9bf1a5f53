"""The random programs reach everything that they are meant to."""

from croton import ops
from croton.graph import Primitive, toposort
from croton.graph.types import DTYPES
from croton.ops.elementwise import RULES
from random_graphs import generate


def test_every_primitive_scalar_function_and_dtype_occurs():
    exported = vars(ops).values()
    primitives = {op for op in exported if isinstance(op, type) and issubclass(op, Primitive)}
    missing, seeds = {*primitives, *RULES, *DTYPES}, iter(range(1500))
    while missing and (seed := next(seeds, None)) is not None:
        for node in toposort(list(generate(seed).build().values())):
            missing -= {*type(node.op).__mro__, node.outputs[0].dtype}
            missing -= {node.op.name} if isinstance(node.op, ops.Elementwise) else set()
    assert not missing
