"""Square patches of images, each as one row."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import croton.tensor as T
from croton import Variable
from croton_models.layers import FLOAT, Rng, Shape

NOISE = 10  # Added to a patch's variance, for pixels from 0 to 255, so that flat ones stay flat.


def random_patches(images: np.ndarray, size: int, count: int, rng: Rng) -> np.ndarray:
    windows = sliding_window_view(images, (size, size), axis=(2, 3))
    image, top, left = (rng.randint(windows.shape[axis], size=count) for axis in (0, 2, 3))
    return windows[image, :, top, left].reshape(count, -1)


def normalised(patches: Variable, gain: Variable | float) -> Variable:
    """Without their brightness and contrast. `gain` brings the pixels to a range of 256."""
    pixels = T.cast(patches, FLOAT) * gain
    centred = pixels - T.mean(pixels, axis=1, keepdims=True)
    return centred / T.sqrt(T.mean(centred**2, axis=1, keepdims=True) + NOISE)


def quadrant_pixels(shape: Shape, size: int, stride: int) -> np.ndarray:
    """Where the patches' pixels lie in a flattened image, as (quadrant, patch, pixel).

    Quadrants are equal, so that one kernel sums them all. Where a middle row and column are left
    over, they share them like the sails of a windmill, and only the very centre is left out.
    """
    places = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    windows = sliding_window_view(places, (size, size), axis=(1, 2))[:, ::stride, ::stride]
    down, across = (
        offsets.ravel() - offsets.mean() for offsets in np.indices(windows.shape[1:3], float)
    )
    kept = np.argsort(np.hypot(down, across), kind="stable")[len(down) % 4 :]
    by_angle = kept[np.argsort(np.arctan2(down, across)[kept], kind="stable")]
    patches = np.moveaxis(windows, 0, 2).reshape(len(down), -1)
    return patches[np.sort(by_angle.reshape(4, -1))]
