"""NumPy's values for a graph, either as they are or as other rounding might have left them."""

import numpy as np

from croton import ops
from croton.graph import Constant, toposort
from croton.graph.perform import perform
from croton.ops.elementwise import RULES, Domain
from croton.scan_module.op import Scan

NOISE = [1, 64]  # ulps. Only the least is likely to round a value onto a round one, such as 1.


def evaluate(roots, values, adjust=lambda op, operands, result: result):
    """`values` holds the leaves, and is given the value of every variable on the way."""

    def value(variable):
        return variable.data if isinstance(variable, Constant) else values[variable]

    def inner(graph):
        return lambda *arrays: evaluate(
            graph.outputs, dict(zip(graph.inputs, arrays, strict=True)), adjust
        )

    with np.errstate(all="ignore"):
        for node in toposort(roots, stop=values):
            operands = [value(v) for v in node.inputs]
            bound = node.op.bind(inner) if isinstance(node.op, Scan) else None
            results = [adjust(node.op, operands, r) for r in perform(node, operands, bound)]
            values.update(zip(node.outputs, results, strict=True))
    return [value(root) for root in roots]


def evaluate_with_noise(roots, leaves, rng):
    """Moves every number that rounding may have touched. Exact ones, and so their ties, stay."""

    ulps = rng.choice(NOISE)

    def disturb(op, operands, array):
        if array.dtype.kind != "f":
            return array
        if isinstance(op, ops.Contract) and rng.random() < 0.5:
            array = np.where(is_open_to_order(op, *operands), rng.choice([1, np.nan]), array)
            array = array.astype(operands[0].dtype)
        limits = np.finfo(array.dtype)
        if isinstance(op, ops.Contract | ops.Fold) and rng.random() < 0.5:
            largest = abs(array[np.isfinite(array)]).max(initial=0)
            array = np.where(abs(array) < limits.eps * largest, 0, array)  # terms may cancel
        fills_mantissa = np.frexp(array)[0] * 2.0 ** (limits.nmant - 7) % 1 != 0
        fills_mantissa |= abs(array) > 2.0**limits.nmant  # beside it, a sum loses whole numbers
        noise = rng.uniform(-ulps, ulps, array.shape) * limits.eps
        moved = array * (1 + noise * (fills_mantissa | is_approximated(op)))
        # Denormals are flushed, and the sign of a zero depends on the order of a sum.
        flushed = (abs(array) < 4 * limits.tiny) & (rng.random(array.shape) < 0.5)
        return np.where(flushed, rng.choice([0.0, -0.0], array.shape), moved).astype(array.dtype)

    with np.errstate(all="ignore"):
        return evaluate(roots, {v: disturb(None, [], a) for v, a in leaves.items()}, disturb)


def is_open_to_order(product, a, b):
    """Where it is not promised whether a product is NaN.

    It may skip zeros such as pooling leaves. And finite terms that overflow both ways may cancel,
    leave the first infinity, or give NaN.
    """
    pairs = [(a == 0, ~np.isfinite(b)), (~np.isfinite(a), b == 0)]
    skips = sum(product.evaluate(x.astype(a.dtype), y.astype(a.dtype)) for x, y in pairs) > 0
    sizes = (np.where(np.isfinite(x), abs(x), 0) for x in (a, b))
    return skips | np.isinf(product.evaluate(*sizes))


def is_approximated(op):
    if isinstance(op, ops.Elementwise):
        rule = RULES[op.name]
        return op.name == "pow" or (rule.domain is Domain.REAL and rule.pullback is not None)
    return isinstance(op, ops.Softmax | ops.LogSoftmax)
