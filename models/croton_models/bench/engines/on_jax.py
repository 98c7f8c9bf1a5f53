"""The cases in JAX, with channels last: a call for each step, or many steps in a loop."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from croton_models.bench import corners, kernels
from croton_models.bench.case import Arrays, Case, Shape
from croton_models.bench.engines import Variant, repeating
from croton_models.bench.steps import ADAM_EPSILON, Autoencoder, Classifier, Step

# From (batch, channel, row, column) and (filter, channel, row, column) to the orders XLA prefers.
IMAGE_AXES, FILTER_AXES = (0, 2, 3, 1), (2, 3, 1, 0)

State = tuple[list[Array], Any, Array, Array]  # parameters, their moments, steps taken, last cost


def start(device: str) -> str:
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_default_matmul_precision", "highest")  # Not TF32.
    jax.jit(jnp.tanh)(1.0).block_until_ready()
    return jax.__version__


def variants(case: Case, operands: Arrays, device: str) -> Iterator[Variant]:
    if isinstance(case, corners.TableFile):
        return
    jax.config.update("jax_enable_x64", bool(operands[0].dtype == np.float64))
    if isinstance(case, Step):
        yield training(case, operands, in_one_loop=False)
        # On a CPU, convolutions are many times slower inside a loop.
        if device == "cuda" or not (isinstance(case, Classifier) and case.filters):
            yield training(case, operands, in_one_loop=True)
        return
    is_filter_gradient = isinstance(case, kernels.ConvFilterGradient)
    second, result = (IMAGE_AXES, FILTER_AXES) if is_filter_gradient else (FILTER_AXES, IMAGE_AXES)
    if isinstance(case, kernels.Windowed):
        arrays = list(map(on_device, operands, [IMAGE_AXES, second]))
    else:
        arrays, result = list(map(jnp.array, operands)), (0, 1, 2, 3)
    call = partial(jax.jit(partial(kernel, case)), *arrays)
    yield repeating("jit", call, lambda y: [on_host(y, result)], jax.block_until_ready)


def on_device(array: np.ndarray, axes: Shape) -> Array:
    return jnp.array(array.transpose(axes) if array.ndim == 4 else array)


def on_host(array: Array, axes: Shape) -> np.ndarray:
    copy = np.array(array)
    return copy.transpose(np.argsort(axes)) if copy.ndim == 4 else copy


def correlate(images: Array, weights: Array, stride: int = 1, groups: int = 1) -> Array:
    options = dict(dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=groups)
    return lax.conv_general_dilated(images, weights, (stride, stride), "VALID", **options)


def convolution(case: kernels.Conv, first: Array, second: Array) -> Array:
    forward = partial(correlate, stride=case.stride, groups=case.groups)
    if isinstance(case, kernels.ConvImageGradient):
        like = jnp.zeros(case.images, first.dtype).transpose(IMAGE_AXES)
        return jax.linear_transpose(partial(forward, weights=second), like)(first)[0]
    if isinstance(case, kernels.ConvFilterGradient):
        like = jnp.zeros(case.weights, first.dtype).transpose(FILTER_AXES)
        return jax.linear_transpose(partial(forward, first), like)(second)[0]
    return forward(first, second)


def max_pool(images: Array, window: int) -> Array:
    extent = 1, window, window, 1
    return lax.reduce_window(images, -jnp.inf, lax.max, extent, extent, "VALID")


def kernel(case: Case, *operands: Array) -> Array:
    match case, operands:
        case kernels.Formula() as written, _:
            return written.formula(jnp, *operands)
        case kernels.Softmax(axis=axis), (x,):
            return jax.nn.softmax(x, axis)
        case kernels.MaxPool(window=window), (images,):
            return max_pool(images, window)
        case kernels.Conv() as conv, (first, second):
            return convolution(conv, first, second)
        case corners.Gelu(), (x,):
            return jax.nn.gelu(x, approximate=False)
        case corners.Normalisation(axis=axis, epsilon=epsilon), (x,):
            return jax.nn.standardize(x, axis, epsilon=epsilon)
        case corners.Scatter(rows=rows, columns=columns), (x, numbers):
            return jnp.zeros((rows, columns), x.dtype).at[numbers].add(x)
        case corners.Gather(), (table, numbers):
            return table[numbers]
        case corners.Uniform(length=length), (like,):
            draw = jax.random.normal if isinstance(case, corners.Normal) else jax.random.uniform
            return draw(jax.random.key(like[0].astype(int)), (length,), like.dtype)
        case corners.Recurrence(), (xs, w):
            return lax.scan(lambda h, x: (jnp.tanh(x + h @ w), None), jnp.zeros_like(xs[0]), xs)[0]
    points, centroids = operands
    return jnp.argmin(jnp.square(centroids).sum(1) - 2 * (points @ centroids.T), axis=1)


def training(case: Step, operands: Arrays, in_one_loop: bool) -> Variant:
    costs: dict[type, Any] = {Classifier: classifier_cost, Autoencoder: autoencoder_cost}
    cost_and_slopes = jax.value_and_grad(partial(costs[type(case)], case))
    rows, labels, *params = (on_device(array, FILTER_AXES) for array in operands)
    moments = [(jnp.zeros_like(p), jnp.zeros_like(p)) for p in params if case.optimiser == "adam"]
    state: State = params, moments, jnp.zeros((), "int32"), jnp.zeros((), rows.dtype)

    @partial(jax.jit, donate_argnums=0)
    def one(state: State, *data: Array) -> State:
        params, moments, taken, _ = state
        first = taken % case.batches * case.batch
        x, y = (lax.dynamic_slice_in_dim(array, first, case.batch) for array in data)
        cost, slopes = cost_and_slopes(params, x, y, jax.random.fold_in(jax.random.key(0), taken))
        if moments:
            slopes, moments = adam(slopes, moments, (taken + 1).astype(cost.dtype))
        params = [p - case.rate * g for p, g in zip(params, slopes, strict=True)]
        return params, moments, taken + 1, cost

    @partial(jax.jit, donate_argnums=0)
    def many(state: State, count: int, *data: Array) -> State:
        return lax.fori_loop(0, count, lambda _, state: one(state, *data), state)

    def run(count: int) -> None:
        nonlocal state
        if in_one_loop:
            state = many(state, count, rows, labels)
        else:
            for _ in range(count):
                state = one(state, rows, labels)
        jax.block_until_ready(state)

    name = "loop" if in_one_loop else "jit"
    return Variant(name, run, lambda: [on_host(p, FILTER_AXES) for p in state[0]])


def adam(slopes: list[Array], moments: Any, t: Array) -> tuple[list[Array], Any]:
    """The directions to step against, and the new moments."""
    pairs = zip(slopes, moments, strict=True)
    moments = [(0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g) for g, (m, v) in pairs]
    scaled = [(m / (1 - 0.9**t), v / (1 - 0.999**t)) for m, v in moments]
    return [m / (jnp.sqrt(v) + ADAM_EPSILON) for m, v in scaled], moments


def flattened(h: Array) -> Array:
    return h.transpose(0, 3, 1, 2).reshape(len(h), -1) if h.ndim == 4 else h


def classifier_cost(case: Classifier, params: list[Array], x: Array, y: Array, key: Array) -> Array:
    h = x.reshape(-1, *case.image).transpose(IMAGE_AXES) if case.filters else x
    for w, b in zip(params[:-2:2], params[1:-2:2], strict=True):
        h = max_pool(correlate(h, w), 2) if w.ndim == 4 else flattened(h) @ w
        h = getattr(jax.nn, case.activation)(h + b)
        if case.dropout and w.ndim == 2:
            key, own = jax.random.split(key)
            h *= jax.random.bernoulli(own, 1 - case.dropout, h.shape) / (1 - case.dropout)
    log_p = jax.nn.log_softmax(flattened(h) @ params[-2] + params[-1])
    cost = -jnp.take_along_axis(log_p, y[:, None], 1).mean()
    return cost + case.l2 * sum((w**2).sum() for w in params[::2]) if case.l2 else cost


def autoencoder_cost(
    case: Autoencoder, params: list[Array], x: Array, y: Array, key: Array
) -> Array:
    w, b, b_back = params
    kept = jax.random.bernoulli(key, 1 - case.corruption, x.shape)
    scores = jax.nn.sigmoid((x * kept) @ w + b) @ w.T + b_back
    return (jax.nn.softplus(scores) - x * scores).sum(1).mean()
