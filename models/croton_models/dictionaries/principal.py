"""Principal components, and the whitening that follows from them."""

from typing import NamedTuple

import numpy as np

import croton.tensor as T
from croton import Variable
from croton_models.blockwise import with_totals


class Components(NamedTuple):
    mean: np.ndarray
    variances: np.ndarray  # the largest first
    axes: np.ndarray  # one in each row

    def whitening(self, damping: float) -> np.ndarray:
        """ZCA: the matrix that evens out the variances and turns the data the least."""
        return (self.axes.T / np.sqrt(self.variances + damping)) @ self.axes


def principal_components(rows: np.ndarray, device: str | None = None) -> Components:
    mean = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
    variances, axes = np.linalg.eigh(_scatter([rows], mean, device=device) / len(rows))
    return Components(mean, variances[::-1].clip(0), axes.T[::-1])


def leading_components(centred: np.ndarray, count: int) -> Components:
    """About the first `count`, from one power iteration, for rows too wide to factorise whole."""
    spread = np.linspace(0, centred.shape[1] - 1, count).astype(int)
    basis = np.linalg.qr(centred.T @ centred[:, spread]).Q
    mean, variances, axes = principal_components(centred @ basis)
    return Components(basis @ mean, variances, axes @ basis.T)


@with_totals(1)
def _scatter(present: Variable, rows: Variable, mean: Variable) -> Variable:
    centred = (rows - mean) * present[:, None]
    return T.cast(T.dot(centred.T, centred), "float64")
