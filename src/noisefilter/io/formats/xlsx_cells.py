"""A spreadsheet's cells as plain values, and back. Text never becomes a formula or a number."""

from __future__ import annotations

import math
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa

from noisefilter.display import shorten
from noisefilter.errors import InputError
from noisefilter.io.arrays import as_text, decoded, is_number

MOST_CHARACTERS = 32_767
AS_TEXT = "@"
"""The number format under which Excel takes what is typed as it is."""
_MOST_DIGITS = 15
_FIRST_DAY = date(1900, 3, 1)  # Excel's calendar is wrong before it
# XML cannot hold control characters, so the format spells them _x001B_.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}[_\x00-\x1f])")
_ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff]|FFF[EF])_")


class Cell(NamedTuple):
    """A value, spelt as CSV would have it."""

    text: str
    type: str = "text"
    number_format: str | None = None


def from_sheet(cell: Any) -> Cell | None:
    """One of openpyxl's cells."""
    value = cell.value
    if value is None or value == "":
        return None
    shown = None if cell.number_format == "General" else cell.number_format
    if isinstance(value, str):
        text = _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)
        return Cell(text, "error" if cell.data_type == "e" else "text")
    if isinstance(value, timedelta):
        return Cell(repr(value / timedelta(1)), "number", shown)
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return _from_value(value)._replace(number_format=shown)


def from_column(column: pa.Array) -> list[Cell | None]:
    """Values that Excel would round or cannot show, such as long ids, become text."""
    column = decoded(column)
    cells = [Cell(text) if text else None for text in as_text(column).to_pylist()]
    is_day = pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)
    if is_number(column.type) or is_day or pa.types.is_boolean(column.type):
        for at, value in enumerate(column.to_pylist()):
            if value != value:
                cells[at] = None
            elif value is not None and _excel_holds(value):
                cells[at] = _from_value(value)
    return cells


def _excel_holds(value: Any) -> bool:
    if isinstance(value, datetime):
        is_coarse = not (value.microsecond % 1000 or getattr(value, "nanosecond", 0))
        return value.tzinfo is None and is_coarse and value.date() >= _FIRST_DAY
    if isinstance(value, date):
        return value >= _FIRST_DAY
    if isinstance(value, float):
        return math.isfinite(value)
    return len(Decimal(value).as_tuple().digits) <= _MOST_DIGITS


def _from_value(value: Any) -> Cell:
    if isinstance(value, bool):
        return Cell(str(value).lower(), "boolean")
    if isinstance(value, date | time):
        return Cell(str(value), "date" if isinstance(value, date) else "time")
    return Cell(str(value), "number")


def to_sheet(cell: Cell, sheet: Any) -> Any:
    """A cell for one of openpyxl's sheets."""
    from openpyxl.cell import WriteOnlyCell

    text, cell_type, number_format = cell
    if cell_type == "text":
        escaped = _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        if len(escaped) > MOST_CHARACTERS:
            raise InputError(
                f"A cell of .xlsx holds {MOST_CHARACTERS:,} characters, and {shorten(text)!r} has "
                "more. Write .parquet or .csv instead."
            )
        written = WriteOnlyCell(sheet, escaped or None)
        written.data_type = "s" if text else "n"
        if not text[:1].isalpha():
            number_format = AS_TEXT
    elif cell_type == "number":
        written = WriteOnlyCell(sheet, text)  # openpyxl would round a float to 16 digits
        written.data_type = "n"
    else:
        parse: Any = {
            "boolean": "true".__eq__,
            "date": (datetime if ":" in text else date).fromisoformat,
            "time": time.fromisoformat,
            "error": str,
        }[cell_type]
        written = WriteOnlyCell(sheet, parse(text))
    if number_format:
        written.number_format = number_format
    return written
