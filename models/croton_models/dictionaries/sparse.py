"""Sparse coding: each row is a sum of a few atoms, under an L1 penalty."""

import numpy as np

import croton.tensor as T
from croton import Variable
from croton_models.blockwise import with_totals
from croton_models.dictionaries.atoms import random_atoms, renewed
from croton_models.dictionaries.codes import lasso
from croton_models.layers import Rng

BATCH = 4096
STEPS = 30  # Rough codes point the atoms the same way as exact ones.


def sparse_coding(
    rows: np.ndarray, count: int, iterations: int, rng: Rng, device: str | None, alpha: float
) -> np.ndarray:
    """Lower `|row - code @ atoms|**2 / 2 + alpha * |code|.sum()`, on a batch an iteration."""
    atoms = random_atoms(rows, count, rng)
    overlaps, pulls = np.zeros((count, count)), np.zeros(atoms.shape)
    for iteration in range(iterations):
        batch = rng.randint(len(rows), size=BATCH) if len(rows) > BATCH else None
        new_overlaps, new_pulls = _statistics(
            [rows], atoms, rows.dtype.type(alpha), chosen=batch, device=device
        )
        # Early codes belong to atoms that are long gone; later ones average out the batches.
        memory = (iteration / (iteration + 1)) ** 20 if batch is not None else 0
        overlaps, pulls = memory * overlaps + new_overlaps, memory * pulls + new_pulls
        # Least squares, damped towards the old atoms because the codes may not determine all.
        damping = 1e-3 * overlaps.diagonal().mean() or 1
        fitted = np.linalg.solve(overlaps + damping * np.eye(count), pulls + damping * atoms)
        atoms = renewed(fitted, new_overlaps.diagonal() == 0, rows, rng)
    return atoms


@with_totals(2)
def _statistics(
    present: Variable, rows: Variable, atoms: Variable, alpha: Variable
) -> tuple[Variable, Variable]:
    codes = lasso(rows, atoms, alpha, STEPS) * present[:, None]
    return T.dot(codes.T, codes), T.dot(codes.T, rows)
