"""The ways to read a column of strings. Each raises a ValueError unless it reads every cell."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

NO_CATEGORY = ("", "?", "<null>")
NO_CLASS = (*NO_CATEGORY, "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", r"\N")
_SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
NO_NUMBER = (
    *NO_CLASS,
    *_SPREADSHEET_ERRORS,
    "None",
    "none",
    "na",
    "<NA>",
    "NaT",
    "-",
    ".",
    "–",
    "—",
)

DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y")
MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")
_MONTH_NAMED = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")

_GAP = "[ '\u2019\u00a0\u202f]"
_SPACE = "[ \u00a0\u202f]*"
_MINUS = "\u2212"
CURRENCY = r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|Rs\.?|kr\.?)"
_UNIT = r"[\pL°%‰/][\pL°%‰/²³.]{0,11}[23]?"
_AMOUNT = (
    rf"^(?P<sign>[-+({_MINUS}]?)(?P<before>{CURRENCY}?){_SPACE}(?P<open>\(?)"
    rf"(?P<number>[-+{_MINUS}]?[.,]?\d(?:[\d.,]|{_GAP}\d)*(?:[eE][-+]?\d+)?)"
    rf"{_SPACE}(?P<after>{CURRENCY}|{_UNIT}|)\)?$"
)


def split_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The numbers and the units of amounts such as -$5, ($5) and 3.2 kg. Null for other cells."""
    sign, before, bracket, number, after = pc.extract_regex(cells, _AMOUNT).flatten()
    sign = pc.binary_join_element_wise(sign, bracket, "")
    sign = pc.replace_substring(pc.replace_substring(sign, "+", ""), "(", "-")
    unit = pc.binary_join_element_wise(before, after, "")
    singular = pc.replace_substring_regex(unit, r"(\pL{2})s$", r"\1")
    return pc.binary_join_element_wise(sign, number, ""), singular


def _require(condition: pa.Array) -> None:
    if not pc.all(condition, min_count=0).as_py():
        raise ValueError


def _integer(cells: pa.Array) -> pa.Array:
    values = cells.cast(pa.int64())
    _require(pc.or_(pc.invert(pc.starts_with(cells, "0")), pc.equal(cells, "0")))
    return values


def _number(cells: pa.Array) -> pa.Array:
    values = cells.cast(pa.float64())
    # Codes such as 000123, phone numbers and very long ids would not survive as floats.
    round_ones = cells.filter(pc.equal(values, pc.floor(values)))
    _require(pc.invert(pc.match_substring_regex(round_ones, r"^(0\d+|\+\d{8,}|-?\d{19,})$")))
    return values


def _grouped(cells: pa.Array, point: str, thousands: str) -> pa.Array:
    gap, mark = f"(?:{re.escape(thousands)}|{_GAP})", re.escape(point)
    groups = rf"[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"  # India's too
    digits = rf"({groups}|\d*)({mark}\d*)?(e[-+]?\d+)?"
    cells = pc.replace_substring(cells, _MINUS, "-")
    _require(pc.match_substring_regex(cells, f"(?i)^[-+]?({digits}|nan|inf|infinity)$"))
    return _number(pc.replace_substring(pc.replace_substring_regex(cells, gap, ""), point, "."))


def _boolean(cells: pa.Array) -> pa.Array:
    lower = pc.ascii_lower(cells)
    _require(pc.or_(pc.equal(lower, "true"), pc.equal(lower, "false")))
    return pc.equal(lower, "true")


def parse_times(cells: pa.Array, spelling: str) -> pa.Array:
    """Dates or times, spelt as for `strptime`. Arrow's own takes 31 February for a day in March."""
    import pandas as pd

    times = pa.array(pd.to_datetime(cells.to_pandas(), format=spelling))
    return times.cast(pa.timestamp("us") if "%M" in spelling else pa.date32())


def _time(cells: pa.Array, spelling: str) -> pa.Array:
    _require(pc.match_substring_regex(cells, r"\d[-/., ]+\w+[-/., ]+\d|^\w+ \d+, \d"))
    return parse_times(cells, spelling)


def _cast(cells: pa.Array, to: pa.DataType) -> pa.Array:
    return cells.cast(to)


PARSERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "integer": _integer,
    "whole": lambda cells: _number(cells).cast(pa.int64()),
    "number": _number,
    "point": partial(_grouped, point=".", thousands=","),
    "comma": partial(_grouped, point=",", thousands="."),
    "boolean": _boolean,
    "date": partial(_cast, to=pa.date32()),
    "time": partial(_cast, to=pa.timestamp("us")),
    "zoned time": partial(_cast, to=pa.timestamp("us", "UTC")),
    **{
        day + time: partial(_time, spelling=day + time)
        for day in (*DAY_FIRST, *MONTH_FIRST, *_MONTH_NAMED, "%Y/%m/%d", "%d.%m.%Y")
        for time in _TIMES
    },
}
"""By cell type, in order of preference."""
NUMBER_TYPES = ("integer", "number", "point", "comma")
LABEL_TYPES = ("integer", "whole", "boolean")
FEATURE_TYPES = tuple(cell_type for cell_type in PARSERS if cell_type != "whole")


def fits(cell_type: str, cells: pa.Array) -> bool:
    """Whether every cell can be read as that type."""
    try:
        PARSERS[cell_type](cells[:16])  # Arrow is slow to fail on a long column
        PARSERS[cell_type](cells)
    except ValueError:
        return False
    return True
