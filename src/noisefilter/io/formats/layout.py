"""Find the separator, the quotes, the header and any title from the first lines of a table."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from noisefilter.errors import InputError
from noisefilter.io.cell_types import NO_NUMBER
from noisefilter.io.columns import is_position, plain, unique_names
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.formats.quoting import NUMBER
from noisefilter.io.options import ReadOptions

N_ROWS = 200
"""How many rows show a table's layout."""
_LABEL_NAMES = ("label", "class", "target")
_MOST_TITLE_LINES = 30

Rows = list[list[str]]


def find_layout(lines: list[str], newline: str, options: ReadOptions) -> Delimited:
    """The format of a delimited file that starts with these lines."""
    form = Delimited(
        newline=newline, quotes=(options.quotes,) if options.quotes else Delimited.quotes
    )
    form = replace(form, separator=options.separator or _find_separator(form, lines))
    records = _first_records(form, lines)
    rows = [form.split(record) for record in records]
    if not rows:
        raise InputError("The input is empty.")
    width = _usual_width(rows)
    start, has_header = find_table(rows, width, options)
    header, body = rows[start] if has_header else [""] * width, rows[start + has_header :]
    form = replace(
        form,
        names=unique_names(header),
        header=records[start] if has_header else "",
        n_title_lines=_lines_above(form, lines, start),
        repeated_header=records[start] if has_header and not fits_in(header, body) else None,
        padded=sum(map(_is_padded, rows[start:])) >= 0.9 * len(rows[start:]),
    )
    if not options.quotes and _has_backslash_quotes(form, lines):
        form = replace(form, quotes=form.quotes[::-1])
    # A header of the wrong width is better reported as that than as a missing column.
    below = form.records(form.below_header(lines, Counter()), Counter())
    form.cells(pa.array(islice(below, 1), pa.string()))
    return form


def find_table(rows: Rows, width: int, options: ReadOptions) -> tuple[int, bool]:
    """Which row is the first below any title, and whether it is a header."""
    at = None if options.header is False else _find_header(rows, width, options)
    if at is None:
        return next((i for i, row in enumerate(rows) if not _is_title(row)), 0), False
    return at, True


def fits_in(header: list[str], body: Rows) -> bool:
    """Whether the header could be a row too, as 0,1,2 can in a table of numbers."""
    others = [row for row in body if row != header and len(row) == len(header)]
    return all(
        NUMBER.fullmatch(name) or any(row[j] == name for row in others)
        for j, name in enumerate(header)
    )


def _first_records(form: Delimited, lines: list[str]) -> list[str]:
    return list(islice(form.records(lines, Counter()), N_ROWS))


def _lines_above(form: Delimited, lines: list[str], n_records: int) -> int:
    """How many lines a file's first records take, with the empty ones among and below them."""
    empty = Counter[str]()
    above = list(islice(form.records(lines, empty), n_records + 1))[:-1]
    return empty.total() + sum(record.count(form.newline[-1]) + 1 for record in above)


def _find_separator(form: Delimited, lines: list[str]) -> str:
    """The one that gives most rows the same width, and then most numbers."""
    merits: dict[str, tuple[float, float]] = {}
    for separator in "\t;,| ":
        if separator == " " and merits:
            break
        candidate = replace(form, separator=separator)
        if any(separator in line for line in lines[:N_ROWS]):
            rows = [candidate.split(record) for record in _first_records(candidate, lines)]
            if (width := _usual_width(rows)) > 1:
                numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in rows[-1])
                even = sum(len(row) == width for row in rows) / len(rows)
                merits[separator] = even, numbers / width
    if not merits:
        raise InputError("The input has only one column. If it has more, give their --separator.")
    return max(merits, key=merits.__getitem__)


def _has_backslash_quotes(form: Delimited, lines: list[str]) -> bool:
    """Whether more rows need Spark's way of escaping a quote than need the standard's."""
    if not any('\\"' in line for line in lines):
        return False
    (doubled, backslash), width = form.quotings, len(form.names)
    records = (record for record in form.records(lines, Counter()) if '"' in record)
    return sum(backslash.reads(row, width) - doubled.reads(row, width) for row in records) > 0


def _usual_width(rows: Rows) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _is_padded(row: list[str]) -> bool:
    return 2 * sum(cell != cell.strip(" ") for cell in row) >= len(row)


def _is_title(row: list[str]) -> bool:
    is_comment = row[0].startswith("#") and not any(map(NUMBER.fullmatch, row))
    return is_comment or (not any(row[1:]) and _is_word(row[0]))


def _is_word(cell: str) -> bool:
    return not NUMBER.fullmatch(cell) and cell.strip() not in NO_NUMBER


def _find_header(rows: Rows, width: int, options: ReadOptions) -> int | None:
    full = {i: row for i, row in enumerate(rows) if len(row) == width and any(row[1:])}
    body = list(full.values())[len(full) // 2 :]
    numeric = [
        j
        for j, cells in enumerate(zip(*body, strict=True))
        if any(map(NUMBER.fullmatch, cells)) and sum(map(_is_word, cells)) <= len(cells) // 10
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

    label = options.label or "label"
    top = [i for i in full if i < _MOST_TITLE_LINES]
    for i in top:
        row = rows[i]
        named = any(plain(c) == plain(label) and is_fresh(row, j) for j, c in enumerate(row))
        if named and not is_position(label):
            return i
        if 2 * sum(map(bool, row)) > width:  # emptier rows are notes, or names of column groups
            if has_names(row) or options.header:
                # A row of group names may still lie above the row that names the label.
                below = rows[i + 1] if i + 1 in full else []
                lower = not is_position(label) and plain(label) in map(plain, below)
                return i + 1 if lower and has_names(below) else i
            return None
    return None
