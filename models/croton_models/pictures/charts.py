"""Pictures with axes: learning curves, confusion, predictions and comparisons."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from croton_models.metrics import format_error
from croton_models.pictures.canvas import new_figure, shortened

MOST_NAMED = 40
MOST_ANNOTATED = 20


def curves(metrics: dict) -> Figure:
    pretraining = [history for history in metrics["pretraining"] if history]
    panels = 3 if pretraining else 2
    figure = new_figure(4.5 * panels, 3.6)
    *first, cost, error = figure.subplots(1, panels)
    for layer, history in enumerate(pretraining, start=1):
        _curve(first[0], history, "training_cost").set_label(f"layer {layer}")
    if pretraining:
        first[0].set_title("pre-training cost")
        first[0].legend()
    _curve(cost, metrics["history"], "training_cost")
    cost.set_title("training cost")
    _validation_curve(error, metrics)
    test = format_error(metrics["test_error"], metrics["metric"])
    best = f"best epoch: test error {test}"
    error.plot(metrics["best_epoch"], metrics["validation_error"], "o", color="C3", label=best)
    error.legend()
    figure.suptitle(f"{metrics['model']} on {shortened(metrics['data'])}")
    return figure


def comparison(runs: dict[str, dict]) -> Figure:
    figure = new_figure(11, max(4, 0.3 * len(runs)))
    history, result = figure.subplots(1, 2)
    lines = [_validation_curve(history, metrics) for metrics in runs.values()]
    names = list(map(shortened, runs))
    errors = [metrics["test_error"] or 0 for metrics in runs.values()]
    colours = [line.get_color() for line in lines]
    bars = result.barh(range(len(runs)), errors, color=colours, tick_label=names)
    labels = [format_error(metrics["test_error"], metrics["metric"]) for metrics in runs.values()]
    result.bar_label(bars, labels, padding=3)
    result.set(title="test error", xticks=[], xlim=(0, 1.2 * max(errors) or 1))
    result.invert_yaxis()
    if len({metrics["metric"] for metrics in runs.values()}) > 1:
        history.set_title("validation error")
        history.yaxis.set_major_formatter("{x:g}")
    return figure


def confusion(truth: np.ndarray, predicted: np.ndarray, labels: Sequence, split: str) -> Figure:
    classes = len(labels)
    counts = np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, -1)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    side = min(11, 4 + 0.3 * classes)
    figure = new_figure(side, side)
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(title=f"confusion on the {split} split", xlabel="predicted", ylabel="true")
    _name_classes(axes, labels, axes.xaxis, axes.yaxis)
    if classes <= MOST_ANNOTATED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    return figure


def predictions(truth: np.ndarray, predicted: np.ndarray, split: str) -> Figure:
    figure = new_figure(5, 5)
    axes = figure.subplots()
    axes.scatter(truth, predicted, s=10, alpha=0.5)
    axes.axline((truth.mean(), truth.mean()), slope=1, color="grey", linewidth=1)
    axes.set(title=f"predictions on the {split} split", xlabel="true", ylabel="predicted")
    return figure


def input_weights(weights: np.ndarray, names: Sequence[str], labels: Sequence = ()) -> Figure:
    """A table's first layer, as (input, unit): the inputs with the largest weights come first."""
    strongest = np.argsort(-np.linalg.norm(weights, axis=1))[:MOST_NAMED]
    figure = new_figure(8, 1.8 + 0.22 * len(strongest))
    axes = figure.subplots()
    limit = np.abs(weights).max()
    image = axes.imshow(weights[strongest], cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    axes.set_yticks(range(len(strongest)), [shortened(names[i]) for i in strongest])
    axes.set(title="weights of the first layer", xlabel="unit")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(labels) == weights.shape[1]:
        axes.set_xlabel("class")
        _name_classes(axes, labels, axes.xaxis)
    figure.colorbar(image)
    return figure


def _name_classes(axes: Axes, labels: Sequence, *sides: Axis) -> None:
    if len(labels) > MOST_NAMED:
        return
    names = list(map(shortened, labels))
    for side in sides:
        side.set_ticks(range(len(names)), names)
    if max(map(len, names)) > 3:
        for name in axes.get_xticklabels():
            name.set(rotation=45, ha="right")


def _curve(axes: Axes, history: list[dict], name: str) -> Line2D:
    epochs, values = [entry["epoch"] for entry in history], [entry[name] for entry in history]
    (line,) = axes.plot(epochs, values, marker="." if len(history) <= 30 else "")
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(alpha=0.3)
    return line


def _validation_curve(axes: Axes, metrics: dict) -> Line2D:
    axes.set_title(f"validation: {metrics['metric']}")
    if metrics["metric"] == "error rate":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _curve(axes, metrics["history"], "validation_error")
