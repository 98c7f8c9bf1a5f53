"""Writing CSV that a spreadsheet can open without running anything."""

import csv
import io
import re
from collections.abc import Iterable

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # Quoting all text keeps a semicolon inside its cell where spreadsheets split on semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")  # A file's name may be any bytes.


def _inert(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
