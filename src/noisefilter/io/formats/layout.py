"""Find the separator, the header and any title from the first lines of a delimited file."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

import pyarrow as pa

from noisefilter.errors import InputError
from noisefilter.io.columns import ReadOptions, is_position, plain, unique_names
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.inference import NO_NUMBER

_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")
_LABEL_NAMES = ("label", "class", "target")
_MOST_TITLE_LINES = 30

Rows = list[list[str]]


def find_layout(lines: list[str], request: ReadOptions) -> Delimited:
    separator = request.separator or _find_separator(lines)
    dialect = Delimited(separator=separator, null="?" if separator == " " else "")
    records = _first_records(dialect, lines)
    rows = [next(dialect.split([record])) for record in records]
    width = _usual_width(rows)
    at = None if request.header is False else _find_header(rows, width, request)
    if at is None:
        titles = next((i for i, row in enumerate(rows) if not _is_title(row)), 0)
        header, skipped, names = "", records[:titles], [""] * width
    else:
        header, skipped, names = records[at], records[: at + 1], rows[at]
    title = " ".join(record for record in skipped if record != header)
    layout = replace(
        dialect, header=header, title=title, skipped=frozenset(skipped), names=unique_names(names)
    )
    # A header of the wrong width is better reported as that than as a missing column.
    layout.cells(pa.array(records[len(skipped) :][:1], pa.string()))
    return layout


def _first_records(dialect: Delimited, lines: list[str]) -> list[str]:
    records = []
    try:
        for record in dialect.records(lines):
            records.append(record)
    except InputError:  # the lines may stop inside a quoted cell
        if not records:
            raise
    return records


def _find_separator(lines: list[str]) -> str:
    """The one that gives most rows the same width, and then most numbers."""
    merits = {}
    for separator in "\t;,|":
        rows = list(Delimited(separator=separator).split(lines))
        width = _usual_width(rows)
        if width > 1:
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in rows[-1])
            merits[separator] = sum(len(row) == width for row in rows) / len(rows), numbers / width
    if merits:
        return max(merits, key=merits.__getitem__)
    if _usual_width([line.split() for line in lines]) > 1:
        return " "
    raise InputError("The input has only one column. If it has more, give their --separator.")


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if row)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _is_title(row: list[str]) -> bool:
    return row[0].startswith("#") or (not any(row[1:]) and _is_word(row[0]))


def _is_word(cell: str) -> bool:
    return not _NUMBER.fullmatch(cell) and cell.strip() not in NO_NUMBER


def _find_header(rows: Rows, width: int, request: ReadOptions) -> int | None:
    full = {i: row for i, row in enumerate(rows) if len(row) == width and any(row[1:])}
    body = list(full.values())[len(full) // 2 :]
    numeric = [
        j
        for j, cells in enumerate(zip(*body, strict=True))
        if any(map(_NUMBER.fullmatch, cells)) and sum(map(_is_word, cells)) <= len(cells) // 10
    ]

    def is_fresh(row: list[str], j: int) -> bool:
        return all(other[j] != row[j] or other == row for other in full.values())

    def has_names(row: list[str]) -> bool:
        if row[:3] == ["0", "1", "2"] and row[:-1] == [str(j) for j in range(width - 1)]:
            return True  # the column names that pandas makes up
        if any(plain(row[j]) in _LABEL_NAMES and is_fresh(row, j) for j in (0, -1)):
            return True
        if numeric:
            return 2 * sum(_is_word(row[j]) for j in numeric) > len(numeric)
        return all(is_fresh(row, j) for j in range(width))

    label = request.label or "label"
    top = [i for i in full if i < _MOST_TITLE_LINES]
    for i in top:
        row = rows[i]
        named = any(plain(c) == plain(label) and is_fresh(row, j) for j, c in enumerate(row))
        if named and not is_position(label):
            return i
        if 2 * sum(map(bool, row)) > width:  # emptier rows are notes, or names of column groups
            if has_names(row) or request.header:
                # A row of group names may still lie above the row that names the label.
                below = rows[i + 1] if i + 1 in full else []
                lower = not is_position(label) and plain(label) in map(plain, below)
                return i + 1 if lower and has_names(below) else i
            return None
    return None
