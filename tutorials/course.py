"""What the notebooks share: the digits, drawing, and the training loop of notebook 2."""

from collections.abc import Callable, Mapping, Sequence
from math import isqrt
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import MaxNLocator

import croton
import croton.tensor as T
from croton import SharedVariable, Variable
from croton_models.data import prepare, read
from croton_models.pictures.mosaics import mosaic, stretched

plt.rcParams.update({"figure.dpi": 80, "figure.figsize": (6.5, 3.2), "font.size": 11})
GAP_COLOUR = (0.55, 0.75, 0.95)  # A white gap would run into white strokes.


class Split(NamedTuple):
    x: np.ndarray  # a row for each digit
    y: np.ndarray  # its label


class Digits(NamedTuple):
    train: Split
    valid: Split
    test: Split


class Outcome(NamedTuple):
    costs: list[float]  # of each epoch, on the training split
    errors: list[float]  # after each epoch, on the validation split
    test_error: float  # at the best epoch

    def __str__(self) -> str:
        return f"validation error {min(self.errors):.1%}, test error {self.test_error:.1%}"


def load_digits(source: str) -> Digits:
    """Rows of 784 pixels from 0 to 1, from "mnist-sample" or from "mnist", which is downloaded."""
    data = prepare(read(source))
    splits = (
        Split(split.inputs.reshape(-1, 784) / np.float32(256), np.asarray(split.targets, "int32"))
        for split in filter(None, (data.train, data.valid, data.test))
    )
    return Digits(*splits)


def show(title: str, images: np.ndarray, columns: int = 20, stretch: bool = False) -> None:
    """Draws (image, row, column) values from 0 to 1, or square images flattened into rows.

    With `stretch`, each image's own least value is black and its greatest is white.
    """
    if images.ndim == 2:
        side = isqrt(images.shape[1])
        images = images.reshape(-1, side, side)
    zoom = 2 if images.shape[1] < 12 else 1  # A gap as wide as a pixel would look like one.
    images = images.repeat(zoom, axis=1).repeat(zoom, axis=2)
    tiles = stretched(images[:, None]) if stretch else images[:, None]
    columns = min(columns, len(images))
    is_gap = mosaic(np.zeros_like(tiles), columns) > 0
    picture = np.where(is_gap, GAP_COLOUR, mosaic(tiles, columns))
    _, axes = plt.subplots(figsize=(9, 9 * len(picture) / picture.shape[1]))
    axes.imshow(picture, interpolation="nearest")
    axes.set_title(title, loc="left")
    axes.set_axis_off()
    plt.show()


def plot_epochs(title: str, curves: Mapping[str, Sequence[float]], percent: bool = False) -> None:
    _, axes = plt.subplots()
    for label, values in curves.items():
        axes.plot(range(1, len(values) + 1), values, label=label)
    axes.set(title=title, xlabel="epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if percent:
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter("{x:.0%}")
    axes.grid(alpha=0.3)
    if len(curves) > 1:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    plt.show()


def compile_epoch(
    cost: Variable,
    params: Sequence[SharedVariable],
    data: Mapping[Variable, np.ndarray],
    *,
    rate: float,
    batch: int,
) -> Callable[[], float]:
    """A function that makes one pass of SGD over the inputs' `data`, and gives the mean cost."""
    index = T.lscalar("index")
    rows = slice(index * batch, (index + 1) * batch)
    step = croton.function(
        [index],
        cost,
        updates={p: p - rate * g for p, g in zip(params, T.grad(cost, params), strict=True)},
        givens={variable: croton.shared(array)[rows] for variable, array in data.items()},
    )
    batches = min(map(len, data.values())) // batch
    return lambda: float(np.mean([step(i) for i in range(batches)]))


def train_classifier(
    x: Variable,
    probabilities: Variable,
    params: Sequence[SharedVariable],
    digits: Digits,
    *,
    rate: float,
    epochs: int,
    batch: int = 20,
    penalty: Variable | float = 0,
) -> Outcome:
    """Lowers the negative log-likelihood plus `penalty`, and keeps the best epoch's parameters."""
    y = T.ivector("y")
    cost = T.nnet.categorical_crossentropy(probabilities, y).mean() + penalty
    data = {x: digits.train.x, y: digits.train.y}
    run_epoch = compile_epoch(cost, params, data, rate=rate, batch=batch)
    error_rate = croton.function([x, y], T.neq(probabilities.argmax(axis=1), y).mean())
    costs, errors = [], []
    for _ in range(epochs):
        costs.append(run_epoch())
        errors.append(float(error_rate(*digits.valid)))
        if errors[-1] == min(errors):
            best = [p.get_value() for p in params]
    for p, value in zip(params, best, strict=True):
        p.set_value(value)
    return Outcome(costs, errors, float(error_rate(*digits.test)))
