"""Pictures made of small images: filters, feature maps and reconstructions."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from croton_models.pictures.canvas import new_figure

MOST_TILES = 100


def mosaic(images: np.ndarray, columns: int) -> np.ndarray:
    """Lay (image, channel, row, column) values from 0 to 1 out as one RGB array, with gaps."""
    if images.shape[1] != 3:
        images = images.mean(axis=1, keepdims=True).repeat(3, axis=1)
    rows = math.ceil(len(images) / columns)
    gap = 1 + max(images.shape[2:]) // 50
    padding = [(0, rows * columns - len(images)), (0, 0), (0, gap), (0, gap)]
    padded = np.pad(images.clip(0, 1), padding, constant_values=1)
    _, _, height, width = padded.shape
    grid = padded.reshape(rows, columns, 3, height, width).transpose(0, 3, 1, 4, 2)
    return grid.reshape(rows * height, columns * width, 3)[:-gap, :-gap]


def stretched(images: np.ndarray, axis: tuple[int, ...] | None = (1, 2, 3)) -> np.ndarray:
    """Values spread from 0 to 1: each image by itself, or all together if `axis` is None."""
    low = images.min(axis, keepdims=True)
    return (images - low) / np.maximum(images.max(axis, keepdims=True) - low, 1e-12)


def filters(weights: np.ndarray, title: str, most: int = MOST_TILES) -> Figure:
    shown = weights[:most]
    if len(shown) < len(weights):
        title += f": {len(shown)} of {len(weights)}"
    return _stacked({title: mosaic(stretched(shown), math.ceil(math.sqrt(2 * len(shown))))})


def feature_maps(image: np.ndarray, layers: list[np.ndarray]) -> Figure:
    """One image, and each convolution layer's (channel, row, column) response to it."""
    panels = {"input": mosaic(stretched(image[None]), 16)}
    for number, maps in enumerate(layers, start=1):
        shown = maps[:32, None]
        title = f"convolution {number}: {len(shown)} of {len(maps)} maps"
        panels[title] = mosaic(stretched(shown), 16)
    return _stacked(panels)


def reconstructions(versions: dict[str, np.ndarray]) -> Figure:
    """The same images in several versions, on the scale of the first."""
    first = next(iter(versions.values()))
    low, span = first.min(), np.ptp(first) or 1
    return _stacked(
        {name: mosaic((images - low) / span, len(images)) for name, images in versions.items()}
    )


def _stacked(panels: dict[str, np.ndarray], width: float = 9) -> Figure:
    heights = [min(width, width * len(panel) / panel.shape[1]) for panel in panels.values()]
    figure = new_figure(width, sum(heights) + 0.4 * len(panels))
    grid = figure.subplots(len(panels), 1, squeeze=False, height_ratios=heights)
    for axes, (title, panel) in zip(grid[:, 0], panels.items(), strict=True):
        show(axes, title, panel)
    return figure


def show(axes: Axes, title: str, panel: np.ndarray) -> None:
    axes.imshow(panel, interpolation="nearest")
    axes.set_title(title, loc="left")
    axes.set_axis_off()
