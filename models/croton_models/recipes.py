"""Every setting of a training run: published for MNIST, and chosen to suit other data."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from croton_models.errors import InputError

if TYPE_CHECKING:
    from croton_models.data import Dataset

MODELS = {
    "logreg": "logistic regression",
    "mlp": "multilayer perceptron",
    "lenet": "LeNet, for digits",
    "cnn": "convolutional network, for any images",
    "alexnet": "AlexNet",
    "da": "denoising autoencoder",
    "sda": "stacked denoising autoencoders",
}
USUAL_RATES = {"sgd": 0.05, "momentum": 0.01, "adam": 0.001}
CHOICES = {
    "model": list(MODELS),
    "optimiser": list(USUAL_RATES),
    "activation": ["relu", "tanh", "sigmoid", "identity"],
    "loss": ["squared", "absolute"],
}


@dataclass(frozen=True)
class Schedule:
    """How one stage of training descends, and when it stops."""

    epochs: int = 20
    batch: int = 64
    optimiser: str = "adam"
    rate: float = USUAL_RATES["adam"]
    decay: float = 1.0  # what the rate is multiplied by after each epoch
    patience: float = math.inf  # in epochs; see `Progress.record`
    shuffle: bool = True
    seed: int = 0
    # As the published results did, use no row after the last whole batch, and keep the first of
    # tied epochs.
    as_published: bool = False


@dataclass(frozen=True)
class Recipe(Schedule):
    model: str = "mlp"
    units: tuple[int, ...] = ()
    filters: tuple[int, ...] = ()
    activation: str = "relu"
    dropout: float = 0.0
    l2: float = 0.0
    loss: str = "squared"
    corruption: tuple[float, ...] = (0.3,)
    sparsity: float = 0.0
    pretrain_epochs: int = 0
    pretrain_rate: float = USUAL_RATES["adam"]
    centre_pixels: bool = True


_TUTORIAL = Recipe(
    optimiser="sgd", shuffle=False, activation="tanh", centre_pixels=False, as_published=True
)
# Their patience was given in steps, which the steps in an epoch divide here.
PUBLISHED: dict[str, dict[str, Any]] = {
    "logreg": dict(rate=0.13, batch=600, epochs=1000, patience=5000 / 83),
    "mlp": dict(
        units=(500,), l2=1e-4, rate=0.01, batch=20, epochs=1000, patience=10_000 / 2500, seed=1234
    ),
    "lenet": dict(
        filters=(20, 50), units=(500,),
        rate=0.1, batch=500, epochs=200, patience=10_000 / 100, seed=23455,
    ),
    "da": dict(units=(500,), activation="sigmoid", rate=0.1, batch=20, epochs=15, seed=123),
    "sda": dict(
        units=(1000, 1000, 1000), activation="sigmoid", corruption=(0.1, 0.2, 0.3),
        pretrain_epochs=15, pretrain_rate=0.001,
        rate=0.1, batch=1, epochs=1000, patience=10, seed=89677,
    ),
}  # fmt: skip
KEEP_AS_PUBLISHED = {"epochs", "pretrain_epochs", "patience", "seed", "corruption"}


def choose_recipe(model: str, data: Dataset, layers: int | None = None, **options: Any) -> Recipe:
    """The model's defaults for this data, with `options` (fields of `Recipe`) in their place.

    `layers` is the number of hidden layers, where `units` does not list them.
    """
    _checked("model", model)
    options = {name: _checked(name, value) for name, value in options.items()}
    if data.is_mnist and model in PUBLISHED:
        default = replace(_TUTORIAL, model=model, **PUBLISHED[model])
    else:
        default = _suited_to(data, model)
    if layers is not None:
        options["units"] = _repeated(options.get("units", default.units[:1]), layers)
    if options.get("optimiser", default.optimiser) != default.optimiser:
        rate = USUAL_RATES[options["optimiser"]]
        options = {"rate": rate, "pretrain_rate": rate, **options}
    changed = {name for name, value in options.items() if value != getattr(default, name)}
    if changed - KEEP_AS_PUBLISHED:
        default = replace(default, as_published=False)
    recipe = replace(default, **options)
    if model == "da" and len(recipe.units) != 1:
        raise InputError("da has one hidden layer; sda stacks several")
    if "corruption" in options and len(recipe.corruption) not in (1, len(recipe.units)):
        raise InputError("--corruption needs one level, or one for each hidden layer")
    return recipe


def _checked(name: str, value: Any) -> Any:
    """The value as a `Recipe` holds it."""
    defaults = vars(Recipe())
    if name not in defaults:
        raise InputError(f"there is no option {name!r}; there are layers, {', '.join(defaults)}")
    if name in CHOICES and value not in CHOICES[name]:
        raise InputError(f"{name} must be one of {', '.join(CHOICES[name])}, and is {value!r}")
    if name in ("epochs", "batch", "rate") and not value > 0:
        raise InputError(f"{name} must be above 0, and is {value!r}")
    if isinstance(defaults[name], tuple):
        return tuple(value) if isinstance(value, Iterable) else (value,)
    return value


def _suited_to(data: Dataset, model: str) -> Recipe:
    rows, inputs = len(data.train), math.prod(data.features.shape)
    images = len(data.features.shape) == 3
    batch = 64 if rows >= 2000 else 32 if rows >= 200 else 16
    # A small set needs more epochs to get enough steps.
    epochs = _epochs_for(rows, batch, at_least=15)
    every_input = rows + sum(map(len, data.unlabelled))
    width = 500 if images else 100
    # Adam moves every weight by about its rate, so a unit with more inputs needs a lower one.
    dense_rate = min(0.003, 1 / inputs)
    # Ink is rebuilt best as probabilities from 0 to 1, and photographs as centred numbers.
    ink = getattr(data.features, "is_like_ink", False)
    sigmoid_rate = min(0.003, (4 if ink else 16) / inputs)
    autoencoder = dict(activation="sigmoid", centre_pixels=not ink, rate=sigmoid_rate)
    settings: dict[str, dict[str, Any]] = {
        "logreg": dict(rate=min(0.03, 1 / inputs), l2=0.1 / rows),
        "mlp": dict(units=(width,), dropout=0.2 if images else 0.0, rate=dense_rate),
        "lenet": dict(filters=(20, 50), units=(500,), activation="tanh"),
        "cnn": dict(filters=(25, 50), units=(500,), dropout=0.3),
        "alexnet": dict(
            filters=(96, 256, 384, 384, 256), units=(4096, 4096), dropout=0.5,
            optimiser="momentum", rate=0.005, l2=0.0005 / 2,
        ),
        "da": dict(autoencoder, units=(width,)),
        "sda": dict(
            autoencoder, units=(width, width), rate=min(0.001, sigmoid_rate),
            pretrain_rate=sigmoid_rate,
            pretrain_epochs=_epochs_for(every_input, batch, at_least=10),
        ),
    }  # fmt: skip
    return Recipe(
        model=model,
        batch=batch,
        epochs=epochs,
        patience=epochs / 2,
        decay=0.05 ** (1 / epochs),
        **settings[model],
    )


def _epochs_for(rows: int, batch: int, at_least: int, steps: int = 1500) -> int:
    return min(200, max(at_least, steps // max(1, rows // batch)))


def _repeated(units: tuple[int, ...], layers: int) -> tuple[int, ...]:
    if len(units) not in (1, layers):
        raise InputError(f"--layers is {layers}, but --units lists {len(units)} layers")
    return units if len(units) == layers else units * layers
