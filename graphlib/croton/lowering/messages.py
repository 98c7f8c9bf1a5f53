"""A sum across ranks without copies: kernels write into the message, and read from it."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from croton import ops
from croton.graph import Apply, Primitive, TensorType, Variable
from croton.lowering.rules import lower
from croton.lowering.tracer import Tensor, Tracer
from croton.ranks.summing import SumAcrossRanks
from croton_kernels.ir import Buffer, Size, Store
from croton_kernels.ir.algebra import call, integer, row_major
from croton_kernels.ir.kernel import fresh_index


def pack_messages(node: Apply) -> list[Variable] | None:
    """A rewrite. It must come last, so that nothing else comes to read the packed vector."""
    if type(node.op) is not SumAcrossRanks:
        return None
    moulds = [ops.filled(0, x.dtype, [ops.as_size(0), *ops.sizes(x)]) for x in node.inputs]
    outputs = [x.type() for x in node.inputs]
    return Apply(SumPacked(), [Pack()(*node.inputs), *moulds], outputs).outputs


class SumPacked(SumAcrossRanks):
    """Takes the message, and for each tensor in it a stack of none, which tells only its shape."""

    def open(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, list[tuple[int, ...]]]:
        message, *moulds = inputs
        return message, [mould.shape[1:] for mould in moulds]


class Pack(Primitive):
    """Tensors of any shapes, end to end in a new vector."""

    def infer(self, *parts: Variable) -> TensorType:
        return TensorType(parts[0].dtype, [False])

    def evaluate(self, *parts: np.ndarray) -> np.ndarray:
        return np.concatenate(parts, axis=None)


@lower.register
def pack(op: Pack, tracer: Tracer, *sources: Variable) -> Tensor:
    parts = [tracer.tensors[x] for x in sources]
    buffer = Buffer((sum(prod(x.shape) for x in parts),), parts[0].dtype)
    start: Size = 0
    for x in parts:
        index = fresh_index(x.shape)
        place = call("add", row_major(index, x.shape), integer(start))
        tracer.emit(index, Store(buffer, (place,), x[index]))
        start += prod(x.shape)
    return Tensor.stored(buffer)
