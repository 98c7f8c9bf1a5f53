"""Atoms of unit length."""

import numpy as np

from croton_models.clustering.seeding import random_rows
from croton_models.layers import Rng


def random_atoms(rows: np.ndarray, count: int, rng: Rng) -> np.ndarray:
    """Directions at random. Rows would be a worse start, as each tends to keep only itself."""
    return unit(rng.normal(size=(count, rows.shape[1]))).astype(rows.dtype)


def renewed(atoms: np.ndarray, unused: np.ndarray, rows: np.ndarray, rng: Rng) -> np.ndarray:
    """The atoms at unit length, with those that nothing uses seeded again from the rows."""
    atoms = unit(atoms)
    if unused.any():
        seeds = unit(random_rows(rows, int(unused.sum()), rng))
        atoms[unused] = np.where(seeds.any(axis=1, keepdims=True), seeds, atoms[unused])
    return atoms.astype(rows.dtype)


def unit(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    return rows / np.where(lengths, lengths, 1)
