"""Spherical K-means: each row is a multiple of one atom."""

import numpy as np

import croton.tensor as T
from croton import Variable
from croton_models.blockwise import Blockwise, with_totals
from croton_models.dictionaries.atoms import random_atoms, renewed
from croton_models.layers import Rng


def spherical_kmeans(
    rows: np.ndarray, count: int, iterations: int, rng: Rng, device: str | None = None
) -> np.ndarray:
    atoms = random_atoms(rows, count, rng)
    for _ in range(iterations):
        pulls = _pulls([rows], atoms, device=device)
        # Adding the old atom damps the update, so that a few faint rows cannot carry it off.
        atoms = renewed(pulls + atoms, ~pulls.any(axis=1), rows, rng)
    return atoms


def best_atom(rows: Variable, atoms: Variable) -> Variable:
    return T.argmax(abs(T.dot(rows, atoms.T)), axis=1)


all_best_atoms = Blockwise(best_atom)


@with_totals(1)
def _pulls(present: Variable, rows: Variable, atoms: Variable) -> Variable:
    """The sum of each atom's rows, weighted by their codes."""
    labels = best_atom(rows, atoms)
    codes = present * T.sum(rows * atoms[labels], axis=1)
    return T.inc_subtensor(T.zeros_like(atoms)[labels], rows * codes[:, None])
