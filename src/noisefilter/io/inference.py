"""Tell from its cells what a column of strings holds, and convert it.

Profiles add up over chunks, so a file gets the same types however it is split.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.data.features.strings import StringSketch
from noisefilter.display import listed, shorten
from noisefilter.errors import InputError
from noisefilter.io.arrays import whole, without
from noisefilter.io.cell_types import (
    CURRENCY,
    DAY_FIRST,
    FEATURE_TYPES,
    LABEL_TYPES,
    MONTH_FIRST,
    NO_CATEGORY,
    NO_CLASS,
    NO_NUMBER,
    NUMBER_TYPES,
    PARSERS,
    fits,
    split_units,
)
from noisefilter.io.columns import plain
from noisefilter.io.options import ReadOptions

MOST_CATEGORIES = 1_000
_LONGEST_CATEGORY = 100
_FEW = 10
_LIKE_A_NUMBER = rf"^[-+]?{CURRENCY}? ?[.,]?\d[\d.,]*([eE][-+]?\d+)? ?{CURRENCY}?$"


@dataclass(frozen=True)
class Conversion:
    """How one column is read."""

    cell_type: str
    """One of `PARSERS`; or "category", which is trimmed; or "text", which is left as it is."""
    has_unit: bool = False
    respellings: dict[str, str] = field(default_factory=dict)
    """The usual spelling of categories that differ from it only in case or encoding."""

    def __call__(self, cells: pa.Array, missing: Sequence[str]) -> pa.Array:
        """The typed column. `missing` holds more spellings of a missing value."""
        if self.cell_type == "text":
            return without(cells, missing) if missing else cells
        if self.cell_type == "category":
            cells = _tidy(cells, [*NO_CATEGORY, *missing])
            if usual := self.respellings:
                respelled = pa.array(usual.values()).take(pc.index_in(cells, pa.array(usual)))
                return pc.coalesce(respelled, cells)
            return cells
        if self.cell_type in ("integer", "number") and not missing:
            with suppress(ValueError):  # padded or missing cells
                number = pa.int64() if self.cell_type == "integer" else pa.float64()
                cells[:16].cast(number)
                return cells.cast(number)
        cells = _tidy(cells, [*NO_NUMBER, *missing])
        return PARSERS[self.cell_type](split_units(cells)[0] if self.has_unit else cells)


@dataclass(frozen=True)
class CellProfile:
    """What some cells of a column show of its type."""

    cell_types: frozenset[str]
    """Those that read every cell, once any unit is taken off."""
    n_cells: int
    """Missing ones aside."""
    numbers: frozenset[str]
    """A few of the cells that look like numbers."""
    units: frozenset[str] = frozenset()
    """The empty string stands for numbers without one."""
    has_amounts: bool = False
    n_words: int = 0
    """Cells that look like no number."""
    sketch: StringSketch | None = None
    """Of those words."""
    word: str | None = None
    categories: frozenset[str] = frozenset()
    """The distinct short words, complete up to MOST_CATEGORIES."""

    def __add__(self, other: CellProfile) -> CellProfile:
        sketches = [sketch for sketch in (self.sketch, other.sketch) if sketch]
        return CellProfile(
            self.cell_types & other.cell_types,
            self.n_cells + other.n_cells,
            _first(self.numbers | other.numbers, _FEW),
            _first(self.units | other.units, _FEW),
            self.has_amounts or other.has_amounts,
            self.n_words + other.n_words,
            reduce(StringSketch.merge, sketches) if sketches else None,
            self.word or other.word,
            _first(self.categories | other.categories, MOST_CATEGORIES),
        )


def profile(cells: pa.Array, missing: Sequence[str], *, is_label: bool) -> CellProfile:
    """Look at some cells. Labels are numbers only if they are whole."""
    cells = whole(cells).drop_null()
    if len(cells) and not (missing or is_label):
        if fits("integer", cells):
            return _typed(NUMBER_TYPES, cells)
        if _are_numbers(cells):
            return _typed(["number", "point", *["comma"] * fits("comma", cells)], cells)
    cells = _tidy(cells, [*(NO_CLASS if is_label else NO_NUMBER), *missing]).drop_null()
    candidates = LABEL_TYPES if is_label else FEATURE_TYPES
    if len(cells) and not re.search(r"\d", cells[0].as_py()):
        candidates = tuple(name for name in candidates if name in (*NUMBER_TYPES, "boolean"))
    if cell_types := [name for name in candidates if fits(name, cells)]:
        return _typed(cell_types, cells)
    is_numeric = pc.match_substring_regex(cells, _LIKE_A_NUMBER)
    words = cells.filter(pc.invert(is_numeric))
    short = words.filter(pc.less_equal(pc.binary_length(words), _LONGEST_CATEGORY))
    found = CellProfile(
        frozenset(),
        len(cells),
        _some(cells.filter(is_numeric)),
        n_words=len(words),
        sketch=StringSketch.of(words) if len(words) else None,
        word=shorten(words[0].as_py()) if len(words) else None,
        categories=frozenset(pc.unique(short)[: MOST_CATEGORIES + 1].to_pylist()),
    )
    if is_label or split_units(cells[:16])[0].null_count:
        return found
    numbers, units = split_units(cells)
    cell_types = [name for name in NUMBER_TYPES if not numbers.null_count and fits(name, numbers)]
    units = _some(pc.unique(units))
    return replace(found, cell_types=frozenset(cell_types), units=units, has_amounts=True)


def _are_numbers(cells: pa.Array) -> bool:
    """With no NaN, which is a missing value and says nothing of the column's type."""
    with suppress(ValueError):
        PARSERS["number"](cells[:16])
        return not pc.any(pc.is_nan(PARSERS["number"](cells))).as_py()
    return False


def _typed(cell_types: Sequence[str], cells: pa.Array) -> CellProfile:
    units = frozenset([""] if len(cells) else [])
    return CellProfile(frozenset(cell_types), len(cells), _some(cells), units)


def _some(cells: pa.Array) -> frozenset[str]:
    return frozenset(pc.unique(cells[:1000]).drop_null()[: _FEW + 1].to_pylist())


def _first(values: frozenset[str], most: int) -> frozenset[str]:
    """One more than `most` stay, to show that there are more."""
    return values if len(values) <= most else frozenset(sorted(values)[: most + 1])


def _tidy(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    return without(pc.utf8_trim_whitespace(whole(cells)), missing)


def decimal_mark(columns: Sequence[CellProfile]) -> str | None:
    """'point' or 'comma', where the columns that allow only one of them agree."""
    marks = {column.cell_types & {"point", "comma"} for column in columns}
    sure = [mark for found in marks if len(found) == 1 for mark in found]
    return sure[0] if len(sure) == 1 else None


def decide(name: str, seen: CellProfile, options: ReadOptions) -> Conversion:
    """How to read a column. Raises an InputError where its cells can be read in two ways."""
    cell_types = [cell_type for cell_type in PARSERS if cell_type in seen.cell_types]
    units = sorted(seen.units - {""})
    has_few_words = 0 < seen.n_words <= seen.n_cells / 10 and len(seen.numbers) > _FEW
    # Beside a bare 500, 5k has a factor and not a unit.
    is_unit_optional = all(not unit.isalpha() or unit.isupper() for unit in units)
    if len(units) > 1 or ("" in seen.units and not (is_unit_optional and len(units) <= 1)):
        if cell_types and not has_few_words:
            _refuse_mixed_units(name, seen, units)
        cell_types = []
    if has_few_words and not cell_types:
        raise InputError(
            f"The column {name!r} holds numbers, but also {seen.word!r}.\nCorrect that cell, "
            "declare it with --missing, or pass the column to --categorical or --exclude."
        )
    if not (cell_types and seen.n_cells):
        is_text = seen.sketch and seen.sketch.is_text  # as a filter will find
        return Conversion("text") if is_text else as_categories(seen)
    return Conversion(_one_of(cell_types, name, seen, options), has_unit=seen.has_amounts)


def _refuse_mixed_units(name: str, seen: CellProfile, units: list[str]) -> None:
    """A few sizes such as 8 GB and 1 TB are categories, and 12A and 14C are codes."""
    has_many_values = len(seen.numbers) > _FEW or len(seen.categories) > 10 * _FEW
    are_codes = len(units) > 5 or all(unit.isupper() and len(unit) == 1 for unit in units)
    if has_many_values and not are_codes:
        raise InputError(
            f"The numbers in the column {name!r} have different units ("
            f"{listed([unit or 'none' for unit in sorted(seen.units)])}).\nConvert them to one, "
            "or pass the column to --categorical or --exclude."
        )


def _one_of(cell_types: list[str], name: str, seen: CellProfile, options: ReadOptions) -> str:
    example = max(sorted(seen.numbers) or [seen.word or ""], key=len)
    if "integer" not in cell_types and {"point", "comma"} <= set(cell_types):
        if options.decimal is None and "number" not in cell_types:
            raise InputError(
                f"In the column {name!r}, numbers such as {example!r} may have decimals or "
                "thousands. Pass --decimal comma or --decimal point."
            )
        return "comma" if options.decimal == "comma" else cell_types[0]
    if cell_types[0].startswith(DAY_FIRST) and cell_types[-1].startswith(MONTH_FIRST):
        if options.day_first is None:
            raise InputError(
                f"In the column {name!r}, dates such as {example!r} may start with the day or "
                "the month. Pass --day-first or --month-first."
            )
        return cell_types[0] if options.day_first else cell_types[-1]
    return cell_types[0]


def as_categories(seen: CellProfile) -> Conversion:
    """With one spelling for those that differ only in case or encoding, as ROME and Rome do."""
    if len(seen.categories) > MOST_CATEGORIES:
        return Conversion("category")
    usual = {plain(category): category for category in sorted(seen.categories)}
    variants = seen.categories - set(usual.values())
    return Conversion("category", respellings={v: usual[plain(v)] for v in variants})
