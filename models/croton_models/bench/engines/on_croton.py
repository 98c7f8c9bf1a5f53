"""The cases as a user of croton writes them."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from itertools import cycle
from typing import Any

import numpy as np

import croton
import croton.tensor as T
from croton.graph import Variable
from croton.tensor.nnet import abstract_conv
from croton.tensor.shared_randomstreams import RandomStreams
from croton_kernels.cuda.device import open_device
from croton_models.bench import corners, kernels
from croton_models.bench.case import Arrays, Case
from croton_models.bench.engines import Variant, repeating
from croton_models.bench.steps import ADAM_EPSILON, Autoencoder, Classifier, Step
from croton_models.data import prepare, read
from croton_models.optimisers import adam, sgd


def start(device: str) -> str:
    # The first compilation also sets the compiler up, which no case should pay for.
    x = T.fvector()
    croton.function([x], T.tanh(x).sum(), device=device)(np.zeros(2**18, "float32"))
    return version("croton")


def variants(case: Case, operands: Arrays, device: str) -> Iterator[Variant]:
    shared = [croton.shared(array) for array in operands]
    wait = None if device == "cpu" else lambda _: open_device(device).driver.synchronise()
    if isinstance(case, Step):
        step, indices = training_step(case, shared, device), cycle(range(case.batches))
        yield repeating("", lambda: step(next(indices)), lambda _: values(shared[2:]), wait)
    elif isinstance(case, corners.TableFile):
        file = case.saved(*operands)
        yield repeating(
            "", lambda: prepare(read(file.name), supervised=False, hold_out={}).train.inputs
        )
    elif device == "cpu":
        yield repeating("", croton.function([], expression(case, *shared), device=device))
    else:  # The result stays on the device, as the peers' results do.
        result = expression(case, *shared)
        kept = croton.shared(np.zeros(result.shape.eval(), result.dtype))
        call = croton.function([], updates={kept: result}, device=device)
        yield repeating("", call, lambda _: values([kept]), wait)


def values(shared: list[Any]) -> Arrays:
    return [variable.get_value() for variable in shared]


def max_pool(images: Variable, window: int) -> Variable:
    return T.signal.pool.pool_2d(images, (window, window), ignore_border=True)


def expression(case: Case, *operands: Variable) -> Variable:
    match case, operands:
        case kernels.Formula() as written, _:
            return written.formula(T, *operands)
        case kernels.Softmax(axis=axis), (x,):
            return T.nnet.softmax(x) if axis else T.nnet.softmax(x.T).T
        case kernels.MaxPool(window=window), (images,):
            return max_pool(images, window)
        case kernels.Conv() as conv, (first, second):
            return convolution(conv, first, second)
        case corners.Gelu(), (x,):
            return x * (1 + T.erf(x * 0.5**0.5)) / 2
        case corners.Normalisation(axis=axis, epsilon=epsilon), (x,):
            deviation = T.sqrt(x.var(axis, keepdims=True) + epsilon)
            return (x - x.mean(axis, keepdims=True)) / deviation
        case corners.Scatter(rows=rows, columns=columns), (x, numbers):
            return T.inc_subtensor(T.zeros((rows, columns), x.dtype)[numbers], x)
        case corners.Gather(), (table, numbers):
            return table[numbers]
        case corners.Normal(length=length), (like,):
            return RandomStreams(0).normal((length,), dtype=like.dtype)
        case corners.Uniform(length=length), (like,):
            return RandomStreams(0).uniform((length,), dtype=like.dtype)
        case corners.Recurrence(), (xs, w):
            return croton.foldl(lambda x, h: T.tanh(x + h @ w), xs, T.zeros_like(xs[0]))[0]
    return T.nearest(*operands)


def convolution(case: kernels.Conv, first: Variable, second: Variable) -> Variable:
    options: dict[str, Any] = dict(
        subsample=(case.stride,) * 2, num_groups=case.groups, filter_flip=False
    )
    if isinstance(case, kernels.ConvImageGradient):
        return abstract_conv.conv2d_grad_wrt_inputs(first, second, case.images, **options)
    if isinstance(case, kernels.ConvFilterGradient):
        return abstract_conv.conv2d_grad_wrt_weights(first, second, case.weights, **options)
    return T.nnet.conv2d(first, second, **options)


def training_step(case: Step, operands: list[Any], device: str) -> Callable[[int], object]:
    rows, labels, *params = operands
    index = T.lscalar("index")
    batch = slice(index * case.batch, (index + 1) * case.batch)
    if isinstance(case, Classifier):
        cost = classifier_cost(case, params, rows[batch], labels[batch])
    else:
        assert isinstance(case, Autoencoder)
        cost = autoencoder_cost(case, params, rows[batch])
    rule = partial(adam, epsilon=ADAM_EPSILON) if case.optimiser == "adam" else sgd
    updates = dict(rule(params, T.grad(cost, params), case.rate))
    if device == "cpu":
        return croton.function([index], cost, updates=updates, device=device)
    updates[croton.shared(np.zeros((), cost.dtype))] = cost  # Returning it would wait for it.
    return croton.function([index], updates=updates, device=device)


def classifier_cost(case: Classifier, params: list[Variable], x: Variable, y: Variable) -> Variable:
    activation = {"tanh": T.tanh, "sigmoid": T.nnet.sigmoid, "relu": T.nnet.relu}[case.activation]
    streams, kept = RandomStreams(0), 1 - case.dropout
    *hidden, (w_out, b_out) = zip(params[::2], params[1::2], strict=True)
    h = x.reshape((case.batch, *case.image)) if case.filters else x
    for w, b in hidden:
        if w.ndim == 4:
            h = activation(max_pool(T.nnet.conv2d(h, w, filter_flip=False), 2) + b[:, None, None])
        else:
            h = activation(h.flatten(2) @ w + b)
            if case.dropout:
                h *= streams.binomial(h.shape, p=kept, dtype=h.dtype) / kept
    p = T.nnet.softmax(h.flatten(2) @ w_out + b_out)
    cost = T.nnet.categorical_crossentropy(p, y).mean()
    return cost + case.l2 * sum((w**2).sum() for w in params[::2]) if case.l2 else cost


def autoencoder_cost(case: Autoencoder, params: list[Variable], x: Variable) -> Variable:
    w, b, b_back = params
    kept = RandomStreams(0).binomial(x.shape, p=1 - case.corruption, dtype=x.dtype)
    rebuilt = T.nnet.sigmoid(T.nnet.sigmoid((x * kept) @ w + b) @ w.T + b_back)
    return T.nnet.binary_crossentropy(rebuilt, x).sum(axis=1).mean()
