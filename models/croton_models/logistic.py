"""Logistic regression at its optimum, which minibatch descent would only come near."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import croton.tensor as T
from croton import Variable
from croton_models.architectures import output_for
from croton_models.blockwise import with_totals
from croton_models.data.features import Numbers, mean_and_deviation
from croton_models.data.targets import Classes
from croton_models.layers import FLOAT
from croton_models.model import Model
from croton_models.network import Network


class Solution(NamedTuple):
    model: Model
    w: np.ndarray  # for the inputs as they were given
    b: np.ndarray
    iterations: int


def solve_logistic(
    x: np.ndarray,
    y: np.ndarray,
    classes: Classes,
    l2: float,
    intercept: bool,
    iterations: int,
    tolerance: float,
    device: str | None = None,
) -> Solution:
    """Minimise the mean loss plus `l2` times the sum of squared weights, by L-BFGS."""
    count = len(classes.labels)
    if count == 2:
        l2 *= 2  # A softmax of two holds the one unit's weights as two halves.
    mean, deviation = map(np.array, mean_and_deviation(x))
    centre = mean * intercept
    # In these units the cost curves about equally along each weight, whatever the columns' scales.
    scale = np.sqrt(deviation**2 + (mean - centre) ** 2 + 8 * l2)
    features = Numbers(x.shape[1:], tuple(centre.tolist()), tuple(scale.tolist()))
    encoded, penalties = features.encode(x), l2 / scale[:, None] ** 2

    def cost_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        w, b = flat[count:].reshape(-1, count), flat[:count]
        totals = _loss([encoded, y], w.astype(FLOAT), b.astype(FLOAT), device=device)
        loss, slope_w, slope_b = (total / len(x) for total in totals)
        gradient = np.append(slope_b * intercept, slope_w + 2 * penalties * w)
        return loss + np.sum(penalties * w**2), gradient

    start = np.zeros((1 + x.shape[1]) * count)
    options = dict(maxiter=iterations, gtol=tolerance, ftol=0)
    found = minimize(cost_and_gradient, start, method="L-BFGS-B", jac=True, options=options)
    weights = found.x.reshape(-1, count)
    weights = np.diff(weights) if count == 2 else weights
    w, b = weights[1:], weights[0]
    network = Network(features.shape, [output_for(classes, "squared")])
    network.set_weights({"0.w": w.astype(FLOAT), "0.b": b.astype(FLOAT)})
    model = Model(network, features, classes, device)
    return Solution(model, w / scale[:, None], b - (centre / scale) @ w, found.nit)


@with_totals(3)
def _loss(present: Variable, x: Variable, y: Variable, w: Variable, b: Variable) -> tuple:
    likelihoods = T.nnet.logsoftmax(T.dot(x, w) + b)[T.arange(y.shape[0]), y]
    loss = -T.sum(T.cast(present * likelihoods, "float64"))
    return loss, *T.grad(loss, [w, b])
