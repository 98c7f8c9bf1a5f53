"""The row of totals that a spreadsheet may end with. Its label can be in any language."""

import numpy as np

from croton_models.data.table import Table

FEWEST_TERMS = 3
ROWS_SAMPLED = 20
ROUNDING = 1e-3  # A spreadsheet saves numbers as it shows them.


@np.errstate(all="ignore")
def ends_with_totals(table: Table) -> bool:
    """Whether at least half of the last row's numbers are the sums of their columns."""
    plain = np.flatnonzero(table.sheet.is_plain)
    filled = plain[abs(table[-1:].numbers(plain)[:, 0]) > 0]
    hopeful = filled[_ends_with_largest(table[-ROWS_SAMPLED:].numbers(filled))]
    values = table.numbers(hopeful)
    terms, last = values[:, :-1], values[:, -1]
    is_sum = np.isclose(np.nansum(terms, axis=1), last, rtol=ROUNDING, atol=0)
    # Among small whole numbers, any other sum comes about by chance.
    is_sum &= _ends_with_largest(values) & ((abs(terms) > 0).sum(axis=1) >= FEWEST_TERMS)
    return bool(is_sum.any() and 2 * is_sum.sum() >= len(filled))


def _ends_with_largest(columns: np.ndarray) -> np.ndarray:
    return ~np.any(abs(columns[:, :-1]) >= abs(columns[:, -1:]), axis=1)
