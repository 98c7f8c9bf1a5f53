"""The row of totals that a spreadsheet may end with."""

import re

import numpy as np

from croton_models.data.table import Table

FEWEST_TERMS = 3
ROWS_AT_FIRST = 20  # which rule out most columns
ROUNDING = 1e-3  # A spreadsheet saves numbers as it shows them.
LABEL = re.compile(r"tota|\bsum(s|a|me)?\b|somm|gesamt|итог|合[计計]", re.IGNORECASE)


@np.errstate(all="ignore")
def ends_with_totals(table: Table) -> bool:
    """Whether the last row's numbers are the sums of their columns, and not by chance.

    Under a label such as "Total", half of them will do. Otherwise it takes all, and at least two.
    """
    plain = np.flatnonzero(table.sheet.is_plain)
    filled = plain[abs(table[-1:].numbers(plain)[:, 0]) > 0]
    hopeful = filled[_ends_with_largest(table[-ROWS_AT_FIRST:].numbers(filled))]
    values = table.numbers(hopeful)
    terms, last = values[:, :-1], values[:, -1]
    is_sum = np.isclose(np.nansum(terms, axis=1), last, rtol=ROUNDING, atol=0)
    # Among small whole numbers, any other sum comes about by chance.
    is_sum &= _ends_with_largest(values) & ((abs(terms) > 0).sum(axis=1) >= FEWEST_TERMS)
    sums = int(is_sum.sum())
    if not sums or 2 * sums < len(filled):
        return False
    cells = (str(table.sheet.cell(table.rows[-1], column)) for column in table.columns)
    return sums == len(filled) > 1 or any(map(LABEL.search, cells))


def _ends_with_largest(columns: np.ndarray) -> np.ndarray:
    return ~np.any(abs(columns[:, :-1]) >= abs(columns[:, -1:]), axis=1)
