"""`log(1 + x)` and `exp(x) - 1` in the forms that keep the digits of a small `x`."""

from croton.graph import Apply, Variable
from croton.ops import Elementwise, constant_value, scalars
from croton.rewrites.stabilise import added_to_one


def keep_small_digits(node: Apply) -> list[Variable] | None:
    match node.op, node.inputs:
        case Elementwise("log"), [total] if term := added_to_one(total):
            return [scalars.log1p(term)]
        case Elementwise("sub"), [Variable(owner=Apply(op=Elementwise("exp")) as power), one]:
            return [scalars.expm1(*power.inputs)] if constant_value(one) == 1 else None
    return None
