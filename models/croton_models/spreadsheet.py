"""Writing CSV that a spreadsheet can open without running anything."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TextIO

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    # Quoting all text keeps a semicolon inside its cell where spreadsheets split on semicolons.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_inert, row) for row in rows)


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    write_csv(text, rows)
    return text.getvalue().encode(errors="backslashreplace")  # A file's name may be any bytes.


def _inert(cell: object) -> object:
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
