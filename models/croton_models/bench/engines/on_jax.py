"""The cases in JAX, with channels last: a call for each step, or many steps in a loop."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from croton_models.bench import kernels
from croton_models.bench.case import Arrays, Case, Shape
from croton_models.bench.engines import Variant, repeating
from croton_models.bench.steps import Autoencoder, Classifier, Step

# From (batch, channel, row, column) and (filter, channel, row, column) to the orders XLA prefers.
IMAGE_AXES, FILTER_AXES = (0, 2, 3, 1), (2, 3, 1, 0)

State = tuple[list[Array], Array, Array]  # parameters, steps taken, last cost


def start(device: str) -> str:
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_default_matmul_precision", "highest")  # Not TF32.
    jax.jit(jnp.tanh)(1.0).block_until_ready()
    return jax.__version__


def variants(case: Case, operands: Arrays, device: str) -> Iterator[Variant]:
    jax.config.update("jax_enable_x64", bool(operands[0].dtype == np.float64))
    if isinstance(case, Step):
        yield training(case, operands, in_one_loop=False)
        # On a CPU, convolutions are many times slower inside a loop.
        if device == "cuda" or not (isinstance(case, Classifier) and case.filters):
            yield training(case, operands, in_one_loop=True)
        return
    is_filter_gradient = isinstance(case, kernels.ConvFilterGradient)
    second, result = (IMAGE_AXES, FILTER_AXES) if is_filter_gradient else (FILTER_AXES, IMAGE_AXES)
    arrays = map(on_device, operands, [IMAGE_AXES, second, ()])
    call = partial(jax.jit(partial(kernel, case)), *arrays)
    yield repeating("jit", call, lambda y: [on_host(y, result)], jax.block_until_ready)


def on_device(array: np.ndarray, axes: Shape) -> Array:
    return jnp.array(array.transpose(axes) if array.ndim == 4 else array)


def on_host(array: Array, axes: Shape) -> np.ndarray:
    copy = np.array(array)
    return copy.transpose(np.argsort(axes)) if copy.ndim == 4 else copy


def correlate(images: Array, weights: Array) -> Array:
    layouts = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(images, weights, (1, 1), "VALID", dimension_numbers=layouts)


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
        case kernels.ConvImageGradient(images=shape), (maps, weights):
            like = jnp.zeros(shape, maps.dtype).transpose(IMAGE_AXES)
            return jax.linear_transpose(partial(correlate, weights=weights), like)(maps)[0]
        case kernels.ConvFilterGradient(weights=shape), (images, maps):
            like = jnp.zeros(shape, maps.dtype).transpose(FILTER_AXES)
            return jax.linear_transpose(partial(correlate, images), like)(maps)[0]
        case kernels.Conv(), (images, weights):
            return correlate(images, weights)
    points, centroids = operands
    return jnp.argmin(jnp.square(centroids).sum(1) - 2 * (points @ centroids.T), axis=1)


def training(case: Step, operands: Arrays, in_one_loop: bool) -> Variant:
    costs: dict[type, Any] = {Classifier: classifier_cost, Autoencoder: autoencoder_cost}
    cost_and_slopes = jax.value_and_grad(partial(costs[type(case)], case))
    rows, labels, *params = (on_device(array, FILTER_AXES) for array in operands)
    state: State = params, jnp.zeros((), "int32"), jnp.zeros((), rows.dtype)

    @partial(jax.jit, donate_argnums=0)
    def one(state: State, *data: Array) -> State:
        params, taken, _ = state
        first = taken % case.batches * case.batch
        x, y = (lax.dynamic_slice_in_dim(array, first, case.batch) for array in data)
        cost, slopes = cost_and_slopes(params, x, y, jax.random.fold_in(jax.random.key(0), taken))
        return [p - case.rate * g for p, g in zip(params, slopes, strict=True)], taken + 1, cost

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


def flattened(h: Array) -> Array:
    return h.transpose(0, 3, 1, 2).reshape(len(h), -1) if h.ndim == 4 else h


def classifier_cost(case: Classifier, params: list[Array], x: Array, y: Array, key: Array) -> Array:
    h = x.reshape(-1, *case.image).transpose(IMAGE_AXES) if case.filters else x
    for w, b in zip(params[:-2:2], params[1:-2:2], strict=True):
        h = max_pool(correlate(h, w), 2) if w.ndim == 4 else flattened(h) @ w
        h = getattr(jax.nn, case.activation)(h + b)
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
