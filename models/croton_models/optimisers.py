"""Rules that turn gradients into the `updates` of `croton.function`.

`rate` is a number or a scalar variable. As a variable it can change without a new compilation.
"""

from collections.abc import Callable, Sequence

import numpy as np

import croton
import croton.tensor as T
from croton import SharedVariable, Variable

Params = Sequence[SharedVariable]
Rate = Variable | float
Updates = list[tuple[SharedVariable, Variable]]


def sgd(params: Params, grads: Sequence[Variable], rate: Rate) -> Updates:
    return [(param, param - rate * grad) for param, grad in zip(params, grads, strict=True)]


def momentum(params: Params, grads: Sequence[Variable], rate: Rate, keep: float = 0.9) -> Updates:
    updates = []
    for param, grad in zip(params, grads, strict=True):
        velocity = _zeros_like(param)
        new_velocity = keep * velocity - rate * grad
        updates += [(velocity, new_velocity), (param, param + new_velocity)]
    return updates


def adam(
    params: Params,
    grads: Sequence[Variable],
    rate: Rate,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
) -> Updates:
    steps = croton.shared(np.zeros((), params[0].dtype), "steps")
    t = steps + 1
    # Both averages start from zero, which these factors make up for.
    settled = T.sqrt(1 - beta2**t)
    stride, floor = rate * settled / (1 - beta1**t), epsilon * settled
    updates = [(steps, t)]
    for param, grad in zip(params, grads, strict=True):
        mean, square = _zeros_like(param), _zeros_like(param)
        new_mean = beta1 * mean + (1 - beta1) * grad
        new_square = beta2 * square + (1 - beta2) * grad**2
        new_param = param - stride * new_mean / (T.sqrt(new_square) + floor)
        updates += [(mean, new_mean), (square, new_square), (param, new_param)]
    return updates


def _zeros_like(param: SharedVariable) -> SharedVariable:
    return croton.shared(np.zeros_like(param.get_value(borrow=True)), borrow=True)


OPTIMISERS: dict[str, Callable[[Params, Sequence[Variable], Rate], Updates]] = {
    "sgd": sgd,
    "momentum": momentum,
    "adam": adam,
}
