import numpy as np
import pytest

from croton_kernels.ir import Axis, Buffer, Layout
from croton_kernels.ir.algebra import const, substitute


@pytest.mark.parametrize("lanes", [4, 8, 16])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("kind", [Layout.rows, Layout.blocks])
@pytest.mark.parametrize("shape", [(37, 24), (128, 3), (23, 64)])
def test_vectors_and_single_elements_agree_on_distinct_places(shape, kind, dtype, lanes):
    layout, lane = kind(Buffer(shape, dtype), 0, lanes), Axis(shape[0])
    places = [layout.locate([*map(const, index)], None)[0] for index in np.ndindex(shape)]
    offset, step = layout.locate([lane, const(1)], lane)
    assert step == 1
    for first in range(0, shape[0], lanes):
        wanted = places[first * shape[1] + 1]
        assert value_of(substitute(offset, {lane: const(first)})) == value_of(wanted)
    assert len({value_of(place) for place in places}) == len(places)
    assert max(map(value_of, places)) < layout.size


@pytest.mark.parametrize("inner", [1, 2])
def test_blocks_keep_the_parts_of_an_outer_dimension_apart(inner):
    shape = 3, 11, 20
    layout = Layout.blocks(Buffer(shape, "float32"), inner, 8, outer=1)
    places = [value_of(layout.locate([*map(const, at)], None)[0]) for at in np.ndindex(shape)]
    assert len(set(places)) == len(places)
    parts = np.reshape(places, (3, -1))
    assert (parts.max(axis=1) < [*parts.min(axis=1)[1:], layout.size]).all()


def value_of(expr):
    """Of an offset that has no axes left."""
    if not expr.children:
        return expr.value
    operands = [value_of(child) for child in expr.children]
    if hasattr(expr, "terms"):
        return expr.offset + np.dot(operands, [weight for _, weight in expr.terms])
    return {"shr": np.right_shift, "and": np.bitwise_and}[expr.op](*operands)
