"""A report as pictures."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from croton_models.bench.results import Report
from croton_models.bench.tables import brief
from croton_models.pictures.canvas import new_figure

AHEAD, BEHIND, PEER = "#2a7f62", "#c8553d", "#999999"


def ratios(report: Report) -> Figure:
    """A bar for each case that a peer did too."""
    results = [result for result in report.timed if result.ratio]
    lengths = [result.ratio or 0 for result in results]
    figure = new_figure(8, 1.4 + 0.27 * len(results))
    axes = figure.subplots()
    bars = axes.barh(
        range(len(results)),
        lengths,
        color=[AHEAD if length >= 1 else BEHIND for length in lengths],
        tick_label=list(map(report.label, results)),
    )
    backing = dict(facecolor="white", edgecolor="none", pad=2)
    axes.bar_label(bars, list(map(brief, results)), padding=4, fontsize=8, bbox=backing)
    axes.axvline(1, color="black", linewidth=0.8, zorder=1.5)
    axes.set(xlim=(0, 1.4 * max(1, *lengths)), ylim=(len(results) - 0.4, -0.6))
    axes.set_xlabel("croton's speed over the fastest peer's")
    axes.set_title(f"{report.machine}; {' and '.join(report.peaks)}", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def roofline(report: Report) -> Figure:
    """Each case's speed, under the limits that memory and arithmetic set for its intensity."""
    results = sorted(report.timed, key=lambda result: result.flops / result.traffic)
    intensities = [result.flops / result.traffic for result in results]
    figure = new_figure(11, max(5.5, 1 + 0.2 * len(results)))
    axes = figure.subplots()
    for (dtype, peak), style in zip(report.peaks.items(), ["-", "--"], strict=False):
        ridge = peak.flops / peak.bandwidth
        x = np.array([min(intensities[0], ridge) / 2, ridge, max(intensities[-1], ridge) * 2])
        roof = np.minimum(peak.flops, peak.bandwidth * x) / 1e9
        axes.loglog(x, roof, style, color="black", linewidth=1, label=f"{dtype} peak")
    for number, (result, intensity) in enumerate(zip(results, intensities, strict=True), start=1):
        speed = result.flops / result.ours.median / 1e9
        if result.ratio:
            axes.plot([intensity] * 2, [speed, speed / result.ratio], color=PEER, linewidth=0.6)
            axes.plot(intensity, speed / result.ratio, "o", color=PEER, markersize=4)
        axes.plot(intensity, speed, "o", color=AHEAD, markersize=11, mec="white", zorder=3)
        axes.text(intensity, speed, str(number), color="white", size=7, ha="center", va="center")
    axes.set(title=report.machine, xlabel="operations for each byte moved", ylabel="GFLOP/s")
    axes.grid(alpha=0.3)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_formatter="{x:,g}", minor_formatter=NullFormatter())
    dots = [
        Line2D([], [], linestyle="", marker="o", color=colour, label=label)
        for label, colour in [("croton", AHEAD), ("fastest peer", PEER)]
    ]
    axes.legend(handles=[*axes.get_legend_handles_labels()[0], *dots], loc="lower right")
    key = "\n".join(f"{n:2}  {report.label(result)}" for n, result in enumerate(results, start=1))
    axes.text(1.02, 1, key, transform=axes.transAxes, va="top", size=9, linespacing=1.5)
    return figure
