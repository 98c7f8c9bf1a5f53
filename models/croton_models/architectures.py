"""The layers of each model that `croton train` offers."""

from collections.abc import Callable

from croton_models.autoencoder import Autoencoder
from croton_models.data import Dataset
from croton_models.data.features import Features, Pixels
from croton_models.data.targets import Classes, Target
from croton_models.errors import InputError
from croton_models.layers import Conv, Dense, Dropout, Layer, MaxPool, Rescale, ResponseNorm
from croton_models.network import Network
from croton_models.outputs import Identity, Logistic, Output, Softmax
from croton_models.recipes import Recipe


def perceptron(recipe: Recipe, features: Features) -> list[Layer]:
    """Hidden layers. With none, the model is a logistic regression."""
    layers: list[Layer] = []
    for units in recipe.units:
        layers += [Dense(units, recipe.activation), *_dropout(recipe)]
    return layers


def convnet(recipe: Recipe, features: Features) -> list[Layer]:
    side = _shorter_side(recipe, features)
    layers: list[Layer] = []
    for filters in recipe.filters:
        pad = 0 if side >= 10 else 2  # Without padding, a small map would be used up.
        pool = 2 if side >= 2 else 1
        layers.append(Conv(filters, 5, recipe.activation, pool=pool, pad=pad))
        side = (side + 2 * pad - 4) // pool
    return [*layers, *_dropout(recipe), *perceptron(recipe, features)]


def alexnet(recipe: Recipe, features: Features) -> list[Layer]:
    """After Krizhevsky, Sutskever and Hinton. Small images get a finer first layer."""
    if len(recipe.filters) != 5:
        raise InputError("alexnet has five convolution layers, so --filters needs five numbers")
    first, second, third, fourth, fifth = recipe.filters
    stride, size = (4, 11) if _shorter_side(recipe, features) >= 64 else (2, 5)
    return [
        Conv(first, size, recipe.activation, stride=stride, pad=2),
        ResponseNorm(),
        MaxPool(3, stride=2),
        Conv(second, 5, recipe.activation, pad=2, groups=2),
        ResponseNorm(),
        MaxPool(3, stride=2),
        Conv(third, 3, recipe.activation, pad=1),
        Conv(fourth, 3, recipe.activation, pad=1, groups=2),
        Conv(fifth, 3, recipe.activation, pad=1, groups=2),
        MaxPool(3, stride=2),
        *perceptron(recipe, features),
    ]


def autoencoders(recipe: Recipe, features: Features) -> list[Layer]:
    if recipe.sparsity and recipe.activation != "sigmoid":
        raise InputError("--sparsity needs --activation sigmoid")
    layers: list[Layer] = []
    bounded = isinstance(features, Pixels) and not recipe.centre_pixels
    for depth, units in enumerate(recipe.units):
        corruption = recipe.corruption[min(depth, len(recipe.corruption) - 1)]
        layer = Autoencoder(units, recipe.activation, corruption, bounded, recipe.sparsity)
        layers += [layer, *_dropout(recipe)]
        bounded = recipe.activation == "sigmoid"
    return layers


ARCHITECTURES: dict[str, Callable[[Recipe, Features], list[Layer]]] = {
    "logreg": perceptron,
    "mlp": perceptron,
    "lenet": convnet,
    "cnn": convnet,
    "alexnet": alexnet,
    "da": autoencoders,
    "sda": autoencoders,
}


def build_network(recipe: Recipe, data: Dataset) -> Network:
    features = data.features
    layers = ARCHITECTURES[recipe.model](recipe, features)
    if isinstance(features, Pixels):
        centred = Rescale(features.mean, features.deviation)
        layers.insert(0, centred if recipe.centre_pixels else Rescale((0,), (features.ceiling,)))
    if data.target is not None:
        layers.append(output_for(data.target, recipe.loss))
    return Network(features.shape, layers, recipe.seed)


def output_for(target: Target, loss: str) -> Output:
    if isinstance(target, Classes):
        return Logistic() if len(target.labels) == 2 else Softmax(len(target.labels))
    return Identity(len(target.mean), loss)


def _dropout(recipe: Recipe) -> list[Layer]:
    return [Dropout(recipe.dropout)] if recipe.dropout else []


def _shorter_side(recipe: Recipe, features: Features) -> int:
    if len(features.shape) != 3:
        raise InputError(
            f"{recipe.model} needs images, but each row of this data is a list of "
            f"{features.shape[0]} numbers; try mlp"
        )
    return min(features.shape[1:])
