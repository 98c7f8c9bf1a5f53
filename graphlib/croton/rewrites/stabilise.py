"""Logarithms of things that overflow or round to 0 and 1, in forms that do neither.

`grad` asks for the same forms, so no rewrite ever has to recognise a gradient.
"""

import math
from collections.abc import Container
from typing import Any, Literal, TypeAlias

from croton import ops
from croton.graph import Apply, Variable
from croton.ops import Elementwise, constant_value, elementwise

Form: TypeAlias = Literal["x", "1 + x", "1 - x"]

_REARRANGING = (ops.Broadcast, ops.DimShuffle, ops.Gather, ops.Reshape, ops.Slice)


def stabilise(node: Apply) -> list[Variable] | None:
    """The rewrite: a stable logarithm, or a product with one that makes 0 * log 0 come out as 0."""
    match node.op, node.inputs:
        case Elementwise("mul"), [weight, log] if _is_log_probability(log):
            return [Elementwise("gate")(weight, log)]
        case Elementwise("mul"), [log, weight] if _is_log_probability(log):
            return [Elementwise("gate")(weight, log)]
    stable = stable_logarithm(node)
    return None if stable is None else [stable]


def stable_logarithm(node: Apply, opaque: Container[Variable] = ()) -> Variable | None:
    """A safe equivalent of a logarithm's node that bypasses none of `opaque`, or None."""
    match node.op:
        case Elementwise("log2" | "log10" as name):
            natural = _Logarithms(opaque).of("x", *node.inputs)
            return None if natural is None else natural / math.log(2 if name == "log2" else 10)
        case Elementwise("log"):
            return _Logarithms(opaque).of("x", *node.inputs)
        case Elementwise("log1p"):
            return _Logarithms(opaque).of("1 + x", *node.inputs)
    return None


class _Logarithms:
    def __init__(self, opaque: Container[Variable]) -> None:
        self._opaque = opaque

    def of(self, form: Form, x: Variable) -> Variable | None:
        """The logarithm of `form`, or None if no safe way to it is known."""
        x, views = self._beneath_views(x)
        stable = self._by_identity(form, x)
        return None if stable is None else _replay(stable, views)

    def _by_identity(self, form: Form, x: Variable) -> Variable | None:
        op, operands = self._definition(x)
        match form, op, operands:
            case "x", ops.Softmax(), [logits]:
                return ops.LogSoftmax()(logits)
            case "x", Elementwise("sigmoid"), [logits]:
                return -elementwise("softplus", -logits)
            case "1 - x", Elementwise("sigmoid"), [logits]:
                return -elementwise("softplus", logits)
            case "1 + x", Elementwise("exp"), [exponent]:
                return elementwise("softplus", exponent)
            case "1 + x", Elementwise("neg"), [term]:
                return self.of("1 - x", term)
            case "x", Elementwise("sub"), [one, term] if constant_value(one) == 1:
                return self.of("1 - x", term)
            case "x", Elementwise("add"), _ if addend := added_to_one(x):
                return self.of("1 + x", addend)
            case "x", ops.Reduce("sum", axes), [terms]:
                return self._of_sum(terms, axes)
        return None

    def _of_sum(self, x: Variable, axes: tuple[int, ...]) -> Variable | None:
        x, views = self._beneath_views(x)
        match self._definition(x):
            case Elementwise("exp"), [exponents] if not _is_shifted(exponents):
                return _log_sum_exp(_replay(exponents, views), axes)
        return None

    def _definition(self, x: Variable) -> tuple[Any, list[Variable]]:
        if x.owner is None or x in self._opaque:
            return None, []
        if (exponent := self._spelled_sigmoid(x.owner)) is not None:
            return Elementwise("sigmoid"), [-exponent]
        return x.owner.op, x.owner.inputs

    def _spelled_sigmoid(self, node: Apply) -> Variable | None:
        """The `u` of `1 / (1 + exp(u))`."""
        if node.op != Elementwise("div") or constant_value(node.inputs[0]) != 1:
            return None
        divisor = node.inputs[1]
        term = None if divisor in self._opaque else added_to_one(divisor)
        if term and term.owner and term.owner.op == Elementwise("exp") and term not in self._opaque:
            return term.owner.inputs[0]
        return None

    def _beneath_views(self, x: Variable) -> tuple[Variable, list[Apply]]:
        """What `x` is a rearrangement of, and the nodes that rearrange it, outermost first."""
        views = []
        while x.owner and x not in self._opaque and _only_moves(x.owner):
            views.append(x.owner)
            x = x.owner.inputs[0]
        return x, views


def added_to_one(x: Variable) -> Variable | None:
    """The `t` of `1 + t` or `t + 1`."""
    match x.owner:
        case Apply(op=Elementwise("add"), inputs=[one, term]) if constant_value(one) == 1:
            return term
        case Apply(op=Elementwise("add"), inputs=[term, one]) if constant_value(one) == 1:
            return term
    return None


def _only_moves(node: Apply) -> bool:
    """Whether each element of the result is an element of the first input."""
    if isinstance(node.op, ops.Cast):
        return node.inputs[0].is_float and node.outputs[0].is_float
    passes_on = type(node.op) in (ops.Identity, ops.Unbroadcast)  # Their kin change a gradient.
    return passes_on or isinstance(node.op, _REARRANGING)


def _replay(x: Variable, views: list[Apply]) -> Variable:
    for view in reversed(views):
        x = view.op(x, *view.inputs[1:])
    return x


def _log_sum_exp(x: Variable, axes: tuple[int, ...]) -> Variable:
    largest = ops.Reduce("max", axes, or_lowest=True)
    peak = largest(x)
    # Subtracting an infinite peak from itself would turn an exact infinity into NaN.
    shift = ops.switch(elementwise("isinf", peak), 0, peak)
    terms = elementwise("exp", x - ops.ZeroGrad()(largest.keepdims(shift)))
    return ops.ZeroGrad()(shift) + elementwise("log", ops.Reduce("sum", axes)(terms))


def _is_shifted(x: Variable) -> bool:
    """Whether `_log_sum_exp` made `x`, and so must not be applied to it again."""
    if x.owner is None or x.owner.op != Elementwise("sub"):
        return False
    shift = x.owner.inputs[1].owner
    return shift is not None and shift.op == ops.ZeroGrad()


def _is_log_probability(x: Variable) -> bool:
    while x.owner and (_only_moves(x.owner) or x.owner.op == Elementwise("neg")):
        x = x.owner.inputs[0]
    return x.owner is not None and x.owner.op in (ops.LogSoftmax(), Elementwise("softplus"))
