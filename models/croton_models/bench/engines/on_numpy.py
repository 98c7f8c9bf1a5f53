"""The kernels in NumPy, through BLAS wherever they hold a product. It has no gradients."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from croton_models.bench import corners, kernels
from croton_models.bench.case import Arrays, Case
from croton_models.bench.engines import Variant, repeating

POINTS_IN_CACHE = 1024


def start(device: str) -> str:
    return np.__version__


def variants(case: Case, operands: Arrays, device: str) -> Iterator[Variant]:
    match case:
        case kernels.Formula():
            yield repeating("", lambda: np.ascontiguousarray(case.formula(np, *operands)))
        case kernels.Softmax():
            yield repeating("", partial(softmax, case.axis, *operands))
        case kernels.MaxPool():
            yield repeating("", partial(max_pool, case.window, *operands))
        case kernels.Conv() if case.stride > 1 or case.groups > 1:
            return
        case kernels.ConvImageGradient():
            yield repeating("", partial(image_gradient, case, *operands))
        case kernels.ConvFilterGradient():
            yield repeating("", partial(filter_gradient, *operands))
        case kernels.Conv():
            yield repeating("", partial(correlate, *operands))
        case kernels.Assignment():
            yield repeating("", partial(assign, *operands))
        case corners.Normalisation():
            yield repeating("", partial(normalise, case, *operands))
        case corners.Scatter():
            yield repeating("", partial(scatter, case.rows, *operands))
        case corners.Gather():
            yield repeating("", partial(np.take, *operands, axis=0))
        case corners.Uniform():
            rng = np.random.default_rng(0)
            draw = rng.standard_normal if isinstance(case, corners.Normal) else rng.random
            yield repeating("", partial(draw, case.length, operands[0].dtype))
        case corners.TableFile():
            file = case.saved(*operands)
            yield repeating("", lambda: standardised(file.name))
        case corners.Recurrence():
            xs, w = operands
            start = np.zeros_like(xs[0])
            yield repeating("", partial(reduce, lambda h, x: np.tanh(x + h @ w), xs, start))


def normalise(case: corners.Normalisation, x: np.ndarray) -> np.ndarray:
    result = x - x.mean(case.axis, keepdims=True)
    result /= np.sqrt(np.square(result).mean(case.axis, keepdims=True) + case.epsilon)
    return result


def standardised(path: str) -> np.ndarray:
    table = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
    return (table - table.mean(axis=0)) / table.std(axis=0)


def scatter(rows: int, x: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    table = np.zeros((rows, x.shape[1]), x.dtype)
    columns = 0 if x.shape[1] == 1 else slice(None)  # Vectors take a much faster path.
    np.add.at(table[:, columns], numbers, x[:, columns])
    return table


def softmax(axis: int, x: np.ndarray) -> np.ndarray:
    result = x - x.max(axis, keepdims=True)
    np.exp(result, out=result)
    return np.divide(result, result.sum(axis, keepdims=True), out=result)


def max_pool(window: int, images: np.ndarray) -> np.ndarray:
    """One pass for each place in the window is much faster than `max` over two short axes."""
    tiles = sliding_window_view(images, (window, window), (2, 3))[:, :, ::window, ::window]
    return reduce(np.maximum, (tiles[..., i, j] for i, j in np.ndindex(window, window)))


def correlate(images: np.ndarray, weights: np.ndarray) -> np.ndarray:
    patches = sliding_window_view(images, weights.shape[2:], (2, 3))
    return np.tensordot(weights, patches, ((1, 2, 3), (1, 4, 5))).swapaxes(0, 1)


def filter_gradient(images: np.ndarray, maps: np.ndarray) -> np.ndarray:
    patches = sliding_window_view(images, maps.shape[2:], (2, 3))
    return np.tensordot(maps, patches, ((0, 2, 3), (0, 4, 5)))


def image_gradient(case: kernels.Conv, maps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With the batch last, each tap of the filters adds long runs of numbers."""
    rows, columns = maps.shape[2:]
    shares = np.tensordot(weights, maps.transpose(1, 2, 3, 0), (0, 0))
    images = np.zeros((*case.image, case.batch), maps.dtype)
    for i, j in np.ndindex(case.window, case.window):
        images[:, i : i + rows, j : j + columns] += shares[:, i, j]
    return images.transpose(3, 0, 1, 2)


def assign(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    half_norms = np.square(centroids).sum(axis=1) / 2
    blocks = np.array_split(points, 1 + len(points) // POINTS_IN_CACHE)
    return np.concatenate([(block @ centroids.T - half_norms).argmax(axis=1) for block in blocks])
