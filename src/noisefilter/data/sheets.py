"""Filled-in review sheets, read as people type and save them."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any, NamedTuple

from noisefilter.data.row_keys import RowKey
from noisefilter.display import listed, shorten
from noisefilter.errors import InputError
from noisefilter.names import CHANCE, CHECKED_LABEL, ROW_KEY

if TYPE_CHECKING:
    import pandas as pd

UNKNOWN = -1


class Line(NamedTuple):
    """A line of a sheet that has a checked label."""

    key: RowKey
    checked: int
    shown: int
    """The class that the row had when the sheet was made, or `UNKNOWN`."""
    chance: float
    """That of being picked, or NaN."""
    key_cell: str


class Sheet(NamedTuple):
    lines: list[Line]
    columns: list[str]
    complete: bool
    """Whether every line is filled in."""


class ClassNames:
    """Finds the class that someone meant, in any letter case, and 3 for "3.0"."""

    def __init__(self, classes: Sequence[Any]) -> None:
        self.classes = classes
        self.exact = {str(label): number for number, label in enumerate(classes)}
        self.loose = defaultdict(list)
        for number, label in enumerate(classes):
            self.loose[_loosely(label)].append(number)

    def matches(self, typed: Any) -> list[int]:
        for text in (str(typed), str(typed).strip()):
            if text in self.exact:
                return [self.exact[text]]
        return self.loose.get(_loosely(typed), [])

    def number(self, typed: Any, cell: str) -> int:
        found = self.matches(typed)
        if len(found) == 1:
            return found[0]
        choices = listed([repr(str(self.classes[at])) for at in found or range(len(self.classes))])
        problem = "could be any of" if found else "is not one of the classes:"
        raise InputError(
            f"{cell}: {shorten(typed)!r} {problem} {choices}. Correct it, or leave it empty."
        )


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def read_sheet(frame: pd.DataFrame, name: str, label: Hashable, classes: ClassNames) -> Sheet:
    cells = _Cells(frame, name)
    keys, checks = cells.column(ROW_KEY, required=True), cells.column(CHECKED_LABEL, required=True)
    shown, chances = cells.column(str(label)), cells.column(CHANCE)
    lines: dict[RowKey, Line] = {}
    for at, typed in enumerate(checks):
        if is_blank(typed):
            continue
        cell, key_cell = cells.name(at, CHECKED_LABEL), cells.name(at, ROW_KEY)
        key, checked = _read_key(keys[at], key_cell), classes.number(typed, cell)
        if key in lines and lines[key].checked != checked:
            raise InputError(
                f"{cell}: the same row has another checked label at {lines[key].key_cell}. "
                "Keep one of the two."
            )
        was = classes.matches(shown[at])
        was = was if len(was) == 1 and shown[at] is not None else [UNKNOWN]
        lines[key] = Line(key, checked, was[0], _read_chance(chances[at]), key_cell)
    if not lines:
        raise InputError(
            f"{cells.sheet} has nothing in its column {CHECKED_LABEL}. Fill in the right label "
            "of each row that you check, also where the given one is right, and save the sheet."
        )
    complete = not any(is_blank(c) and not is_blank(k) for c, k in zip(checks, keys, strict=True))
    return Sheet(list(lines.values()), list(map(str, frame.columns)), complete)


class _Cells:
    """A frame whose index is named after a file holds that file's own row numbers."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        self.frame = frame
        self.from_file = bool(re.search(r"\.\w+$", str(frame.index.name)))
        self.sheet = str(frame.index.name) if self.from_file else name
        self.headers = [str(header) for header in frame.columns]

    def column(self, header: str, required: bool = False) -> list[Any]:
        if (at := self._position(header)) is not None:
            column = self.frame.iloc[:, at].astype(object)
            return column.where(column.notna(), None).tolist()
        if required:
            raise InputError(
                f"{self.sheet} has no column {header}, so it is not a review sheet. "
                f"Its columns are {listed(self.headers)}."
            )
        return [None] * len(self.frame)

    def name(self, at: int, header: str) -> str:
        row = shorten(self.frame.index[at])
        cell = f"cell {_letters(self._position(header) or 0)}{row}, " if self.from_file else ""
        return f"{self.sheet}, {cell}row {row}, column {header}"

    def _position(self, header: str) -> int | None:
        if header in self.headers:
            return self.headers.index(header)
        loose = [text.strip().casefold().replace(" ", "_") for text in self.headers]
        return loose.index(header) if header in loose else None


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _read_key(typed: Any, cell: str) -> RowKey:
    if key := RowKey.parse(str(typed)):
        return key
    problem = "it is empty" if is_blank(typed) else f"{shorten(typed)!r} is not a row key"
    raise InputError(f"{cell}: {problem}. Put back the key that the sheet came with.")


def _read_chance(typed: Any) -> float:
    with suppress(ValueError):
        if 0 < (chance := float(str(typed).replace(",", "."))) <= 1:
            return chance
    return float("nan")


def _loosely(value: Any) -> Hashable:
    """What is left of a label after a spreadsheet or a typist has had their way with it."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    text = {"true": "1", "false": "0"}.get(text, text.removesuffix(" 00:00:00"))
    with suppress(InvalidOperation):
        if (number := Decimal(re.sub(r",(?=\d\d?$)", ".", text))).is_finite():
            return number
    return text
