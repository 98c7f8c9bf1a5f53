"""Gradients, and the Jacobians and products built from them.

Wherever `wrt` is a variable, a list or a tuple, the result is one too.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from croton import ops
from croton.autodiff import backpropagate, influences
from croton.configuration import config
from croton.graph import Variable, describe, listed, mirrored, reporter
from croton.scan_module.loop import Loop

__all__ = ["DisconnectedInputError", "Lop", "Rop", "grad", "hessian", "jacobian"]


class DisconnectedInputError(ValueError):
    """A gradient was asked for with respect to a variable that the cost does not depend on."""


def grad(
    cost: Variable | None,
    wrt: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
    add_names: bool = True,
    known_grads: Mapping[Variable, Any] | None = None,
    return_disconnected: str = "zero",
    null_gradients: str = "raise",
) -> Any:
    """The gradient of the scalar `cost` with respect to `wrt`.

    Nothing flows through `consider_constant`. `known_grads` adds gradients that are already known
    at some variables. A `wrt` that `cost` doesn't depend on makes `disconnected_inputs` "raise",
    "warn" or "ignore", and then gives zeros, or None if `return_disconnected` is "None".
    """
    seeds = [(v, _as_gradient(g, v)) for v, g in (known_grads or {}).items()]
    if cost is not None or not seeds:
        if not isinstance(cost, Variable) or cost.ndim:
            shown = describe(cost) if isinstance(cost, Variable) else repr(cost)
            raise TypeError(f"the cost must be a symbolic scalar, but is {shown}")
        seeds.append((cost, _as_gradient(1, cost)))
    return mirrored(
        wrt, _gradients(seeds, wrt, consider_constant, disconnected_inputs, return_disconnected)
    )


def Lop(
    f: Any,
    wrt: Any,
    eval_points: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
) -> Any:
    """`eval_points` times the Jacobian of `f`."""
    seeds = [(v, _as_gradient(g, v)) for v, g in zip(listed(f), listed(eval_points), strict=True)]
    return mirrored(wrt, _gradients(seeds, wrt, consider_constant, disconnected_inputs))


def Rop(f: Any, wrt: Any, eval_points: Any) -> Any:
    """The Jacobian of `f` times `eval_points`. The result mirrors `f`."""
    # The left product is linear in its vector, so differentiating it by that vector transposes it.
    vectors = [_zero_gradient(v) for v in listed(f)]
    left = backpropagate(zip(listed(f), vectors, strict=True), listed(wrt))
    points = zip(left, listed(eval_points), strict=True)
    seeds = [(g, _as_gradient(point, g)) for g, point in points if g is not None]
    return mirrored(f, _gradients(seeds, vectors, None, "ignore"))


def jacobian(
    expression: Variable,
    wrt: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
) -> Any:
    """The gradient of each element of `expression`, whose axes come before those of `wrt`."""
    if not expression.ndim:
        return grad(expression, wrt, consider_constant, disconnected_inputs)
    flat = expression.flatten()
    loop = Loop(ops.length(flat, 0))
    element = flat[loop.item(ops.Iota()(loop.steps))]
    rows = grad(element, listed(wrt), consider_constant, disconnected_inputs)
    stacks = loop.close(emit=rows).stacks
    shapes = [ops.sizes(expression) + ops.sizes(v) for v in listed(wrt)]
    return mirrored(wrt, [stack.reshape(s) for stack, s in zip(stacks, shapes, strict=True)])


def hessian(
    cost: Variable,
    wrt: Any,
    consider_constant: Iterable[Variable] | None = None,
    disconnected_inputs: str = "raise",
) -> Any:
    """The second derivatives of `cost` with respect to each of `wrt`, taken by itself."""
    held = list(consider_constant or ())
    slopes = grad(cost, listed(wrt), held, disconnected_inputs)
    pairs = zip(slopes, listed(wrt), strict=True)
    return mirrored(wrt, [jacobian(slope, v, held, "ignore") for slope, v in pairs])


def _gradients(
    seeds: list[tuple[Variable, Variable]],
    wrt: Any,
    consider_constant: Iterable[Variable] | None,
    disconnected_inputs: str,
    return_disconnected: str = "zero",
) -> list[Variable | None]:
    report = reporter("disconnected_inputs", disconnected_inputs)
    if wrt is None:
        raise TypeError("a gradient needs the variables to differentiate by, but got None")
    targets, held = listed(wrt), list(consider_constant or ())
    for variable in targets + held:
        if not isinstance(variable, Variable):
            raise TypeError(f"a gradient needs symbolic variables, but got {variable!r}")
    # Theano does not round a gradient that arrives in a wider dtype, so neither does `grad`.
    gradients = backpropagate([(v, g) for v, g in seeds if v.is_float], targets, held, narrow=False)
    connected = influences((v for v, _ in seeds), set(held)) if None in gradients else set(targets)
    for position, variable in enumerate(targets):
        if variable not in connected:
            report(DisconnectedInputError, f"the cost does not depend on {describe(variable)}")
        if gradients[position] is None and (variable in connected or return_disconnected == "zero"):
            gradients[position] = _zero_gradient(variable)
    return gradients


def _gradient_dtype(variable: Variable) -> str:
    return variable.dtype if variable.is_float else config.floatX


def _zero_gradient(variable: Variable) -> Variable:
    return variable.zeros_like(_gradient_dtype(variable))


def _as_gradient(value: Any, variable: Variable) -> Variable:
    gradient = ops.as_variable(value)
    if gradient.ndim != variable.ndim:
        raise ValueError(f"{describe(gradient)} must have the rank of {describe(variable)}")
    gradient = gradient.astype(_gradient_dtype(variable))
    return ops.Broadcast()(gradient, *ops.sizes(variable)) if variable.ndim else gradient
