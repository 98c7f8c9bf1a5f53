"""Seeded, stratified choices of rows."""

import numpy as np

from croton_models.data.examples import Examples
from croton_models.data.targets import numbered
from croton_models.errors import InputError

MOST_HELD_OUT = 5000  # More would hardly sharpen the estimate, and training can use the rows.


def stratified_order(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shuffle rows so that each stretch has its share of each group, and all groups lead.

    The groups are numbered from 0.
    """
    shuffled = rng.permutation(len(groups))
    sizes = np.bincount(groups)
    group = groups.astype(np.min_scalar_type(len(sizes)))[shuffled]  # NumPy sorts bytes by radix.
    rank = np.empty(len(groups))
    rank[np.argsort(group, kind="stable")] = np.concatenate([np.arange(size) for size in sizes])
    position = np.where(rank == 0, 0, (rank + 0.5) / sizes[group])
    return shuffled[np.argsort(position, kind="stable")]


def divide(
    examples: Examples, kept: int, stratify: bool, rng: np.random.Generator
) -> tuple[Examples, Examples]:
    """`kept` rows with every class among them, and the other rows."""
    groups = np.zeros(len(examples), int)
    if stratify and examples.targets is not None:
        _, groups = numbered(examples.targets)
    needed = max(2, groups.max(initial=0) + 1)
    if kept < needed:
        raise InputError(
            f"too few rows: {max(kept, 0)} would be left for training, which needs {needed}"
            + (", one of each class" if stratify else "")
        )
    order = stratified_order(groups, rng)
    return examples.take(order[:kept]), examples.take(order[kept:])


def held_out_rows(rows: int, fraction: float) -> int:
    return min(MOST_HELD_OUT, max(1, round(rows * fraction)))
