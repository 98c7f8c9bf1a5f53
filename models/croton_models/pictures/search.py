"""The picture of a search."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter
from optuna.trial import FrozenTrial, TrialState

from croton_models.pictures.canvas import new_figure, shortened

MARKS: dict[TrialState, dict] = {
    TrialState.COMPLETE: dict(label="finished", color="C0"),
    TrialState.PRUNED: dict(label="pruned", edgecolor="grey", facecolor="none"),
}


def search(trials: Sequence[FrozenTrial], winner: FrozenTrial, title: str, metric: str) -> Figure:
    """Validation errors against time, and against each setting. Failures lie on the top edge."""
    figure = new_figure(4.5 + 2.8 * len(winner.params), 3.8)
    ratios = [1.6] + [1] * len(winner.params)
    history, *panels = figure.subplots(1, len(ratios), sharey=True, width_ratios=ratios)
    _scatter(history, trials, winner, "trial")
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    best = np.minimum.accumulate([trial.values[0] for trial in complete])
    history.step([trial.number for trial in complete], best, where="post", color="C3", lw=1)
    history.set_ylabel(f"validation: {metric}")
    if metric == "error rate":
        history.yaxis.set_major_formatter(PercentFormatter(1))
    else:  # A trial that nearly diverged would flatten all the others.
        errors = np.array([trial.value for trial in trials if trial.value is not None])
        history.set_ylim(0, 1.1 * errors[errors <= 5 * np.median(errors)].max() or 1)
    for axes, name in zip(panels, winner.params, strict=True):
        _scatter(axes, trials, winner, name)
        if getattr(winner.distributions[name], "log", False):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1,) if name == "rate" else (1, 2, 5)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(*history.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(shortened(title))
    return figure


def _scatter(axes: Axes, trials: Sequence[FrozenTrial], winner: FrozenTrial, name: str) -> None:
    def place(trial: FrozenTrial) -> float:
        return trial.params.get(name, np.nan) if name != "trial" else trial.number

    for state, mark in MARKS.items():
        chosen = [trial for trial in trials if trial.state == state]
        axes.scatter(list(map(place, chosen)), [trial.values for trial in chosen], s=18, **mark)
    failed = [place(trial) for trial in trials if trial.state == TrialState.FAIL]
    if failed:
        edge = axes.get_xaxis_transform()
        axes.plot(failed, [1] * len(failed), "kx", transform=edge, clip_on=False, label="failed")
    axes.plot(place(winner), winner.values, "*", color="C3", markersize=13, label="winner")
    axes.set_xlabel(name)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=isinstance(place(winner), int)))
    axes.grid(alpha=0.3)
