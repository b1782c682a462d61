"""Tell from its cells what a column of text holds, and convert it.

CellProfile adds up over chunks, so a file gets the same types however it is split.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError
from noisefilter.io.columns import ReadOptions, plain

NO_TEXT = ("", "?", "<null>")
NO_CLASS = (*NO_TEXT, "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", r"\N")
_SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
NO_NUMBER = (*NO_CLASS, *_SPREADSHEET_ERRORS, "None", "none", "na", "<NA>", "NaT", "-", ".")
MOST_CATEGORIES = 1_000

_GAP = "[ '\u00a0\u202f]"
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")
_MONTH_NAMED = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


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
    _require(pc.invert(pc.match_substring_regex(round_ones, r"^(0\d+|\+\d{8,}|\d{19,})$")))
    return values


def _grouped(cells: pa.Array, point: str, thousands: str) -> pa.Array:
    gap, mark = f"(?:{re.escape(thousands)}|{_GAP})", re.escape(point)
    digits = rf"([1-9]\d{{0,2}}({gap}\d{{3}})+|\d*)({mark}\d*)?(e[-+]?\d+)?"
    _require(pc.match_substring_regex(cells, f"(?i)^[-+]?({digits}|nan|inf|infinity)$"))
    return _number(pc.replace_substring(pc.replace_substring_regex(cells, gap, ""), point, "."))


def _boolean(cells: pa.Array) -> pa.Array:
    lower = pc.ascii_lower(cells)
    _require(pc.or_(pc.equal(lower, "true"), pc.equal(lower, "false")))
    return pc.equal(lower, "true")


def _time(cells: pa.Array, spelling: str) -> pa.Array:
    _require(pc.match_substring_regex(cells, r"\d[-/., ]+\w+[-/., ]+\d|^\w+ \d+, \d"))
    times = pa.array(pd.to_datetime(cells.to_pandas(), format=spelling))
    return times.cast(pa.timestamp("us") if ":" in spelling else pa.date32())


def _cast(cells: pa.Array, to: pa.DataType) -> pa.Array:
    return cells.cast(to)


# In order of preference. Each raises a ValueError unless it can read every cell.
_READERS: dict[str, Callable[[pa.Array], pa.Array]] = {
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
        for day in (*_DAY_FIRST, *_MONTH_FIRST, *_MONTH_NAMED, "%Y/%m/%d", "%d.%m.%Y")
        for time in _TIMES
    },
}
_NUMERIC = ("integer", "number", "point", "comma")
_LABEL_KINDS = ("integer", "whole", "boolean")
_FEATURE_KINDS = tuple(kind for kind in _READERS if kind != "whole")


@dataclass(frozen=True)
class CellProfile:
    kinds: frozenset[str]  # those that read every cell
    n_cells: int  # missing ones aside
    n_words: int  # cells that look like no number
    word: str | None
    numbers: frozenset[str]  # a few of the others
    categories: frozenset[str] = frozenset()  # the distinct words, complete up to MOST_CATEGORIES

    def __add__(self, other: CellProfile) -> CellProfile:
        return CellProfile(
            self.kinds & other.kinds,
            self.n_cells + other.n_cells,
            self.n_words + other.n_words,
            self.word or other.word,
            frozenset(sorted(self.numbers | other.numbers)[:11]),
            frozenset(sorted(self.categories | other.categories)[: MOST_CATEGORIES + 1]),
        )


def examine(cells: pa.Array, missing: Sequence[str], *, is_label: bool) -> CellProfile:
    candidates = _LABEL_KINDS if is_label else _FEATURE_KINDS
    if not (missing or is_label) and _fits("integer", cells):
        return CellProfile(frozenset(_NUMERIC), len(cells), 0, None, _some(cells))
    if not (missing or is_label) and _fits("number", cells):
        kinds = {"number", "point"} | ({"comma"} if _fits("comma", cells) else set())
        return CellProfile(frozenset(kinds), len(cells), 0, None, _some(cells))
    cells = _tidy(cells, [*(NO_CLASS if is_label else NO_NUMBER), *missing]).drop_null()
    if len(cells) and not re.search(r"\d", cells[0].as_py()):
        candidates = tuple(kind for kind in candidates if kind in ("number", "boolean"))
    kinds = {kind for kind in candidates if _fits(kind, cells)}
    if kinds:
        return CellProfile(frozenset(kinds), len(cells), 0, None, _some(cells))
    numeric = pc.match_substring_regex(cells, r"^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$")
    words = cells.filter(pc.invert(numeric))
    word = words[0].as_py() if len(words) else None
    categories = frozenset(pc.unique(words)[: MOST_CATEGORIES + 1].to_pylist())
    numbers = _some(cells.filter(numeric))
    return CellProfile(frozenset(), len(cells), len(words), word, numbers, categories)


def _some(cells: pa.Array) -> frozenset[str]:
    return frozenset(pc.unique(cells[:1000]).drop_null()[:11].to_pylist())


def _fits(kind: str, cells: pa.Array) -> bool:
    try:
        _READERS[kind](cells[:16])  # Arrow is slow to fail on a long column
        _READERS[kind](cells)
    except ValueError:
        return False
    return True


def _tidy(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(missing)), None, cells)


def convert(cells: pa.Array, kind: str, missing: Sequence[str]) -> pa.Array:
    if kind == "text":
        return _tidy(cells, [*NO_TEXT, *missing])
    if kind in ("integer", "number") and not missing:
        try:
            plain = pa.int64() if kind == "integer" else pa.float64()
            cells[:16].cast(plain)
            return cells.cast(plain)
        except ValueError:
            pass  # padded or missing cells
    return _READERS[kind](_tidy(cells, [*NO_NUMBER, *missing]))


def respellings(seen: CellProfile) -> dict[str, str]:
    """One spelling for categories that differ only in case or encoding, as ROME and Rome do."""
    if len(seen.categories) > MOST_CATEGORIES:
        return {}
    usual = {plain(category): category for category in sorted(seen.categories)}
    variants = seen.categories - set(usual.values())
    return {variant: usual[plain(variant)] for variant in variants}


def decimal_mark(columns: Sequence[CellProfile], request: ReadOptions) -> str | None:
    """'point' or 'comma', where the user or the columns that allow only one of them agree."""
    if request.decimal:
        return request.decimal
    marks = {column.kinds & {"point", "comma"} for column in columns}
    sure = [mark for found in marks if len(found) == 1 for mark in found]
    return sure[0] if len(sure) == 1 else None


def decide(name: str, seen: CellProfile, mark: str | None, request: ReadOptions) -> str:
    """The kind of a column. Raises an InputError where its cells can be read in two ways."""
    kinds = [kind for kind in _READERS if kind in seen.kinds]
    if not kinds and 0 < seen.n_words <= seen.n_cells / 10 and len(seen.numbers) > 10:
        raise InputError(
            f"The column {name!r} holds numbers, but also {seen.word!r}.\nCorrect that cell, "
            "declare it with --missing, or pass the column to --categorical or --exclude."
        )
    if not kinds or not seen.n_cells:
        return "text"
    if "integer" not in kinds and "point" in kinds and "comma" in kinds:
        if mark is None and "number" not in kinds:
            raise InputError(
                f"In the column {name!r}, numbers such as {max(seen.numbers, key=len)!r} may have "
                "decimals or thousands. Pass --decimal comma or --decimal point."
            )
        return "comma" if mark == "comma" else kinds[0]
    if kinds[0].startswith(_DAY_FIRST) and kinds[-1].startswith(_MONTH_FIRST):
        if request.day_first is None:
            raise InputError(
                f"In the column {name!r}, dates such as {min(seen.numbers)!r} may start with the "
                "day or the month. Pass --day-first or --month-first."
            )
        return kinds[0] if request.day_first else kinds[-1]
    return kinds[0]
