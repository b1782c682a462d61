"""Where the cells and rows of delimited text end, for files that quote and files that do not.

A quote opens a cell only if its partner closes that cell. Any other quote is a character.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache

NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")
_INSIDE = {"doubled": r'[^"]*+(?:""[^"]*+)*+', "backslash": r'[^"\\]*+(?:\\.[^"\\]*+)*+'}
_MOST_CHARACTERS = 32 << 20  # in a row that spans lines
_CELLS_THAT_SHOW_ROWS = 4


class Lines(Iterator[str]):
    """Lines that can be put back after a look ahead."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._rest, self._returned = iter(lines), deque[str]()

    def __next__(self) -> str:
        return self._returned.popleft() if self._returned else next(self._rest)

    def put_back(self, lines: list[str]) -> None:
        """Make these the next lines."""
        self._returned.extendleft(reversed(lines))


class Quoting:
    """One way to write a quote inside a quoted cell: `""` is doubled, and `\\"` is backslash."""

    def __init__(self, style: str, separator: str) -> None:
        self.style, self._separator = style, separator
        mark, inside = re.escape(separator), _INSIDE.get(style, "(?!)")
        gap, pad = (" ++", "") if separator == " " else (mark, " *+")
        quoted = rf'{pad}"({inside})"{pad}(?={mark}|\Z)'
        cell = rf'(?:{quoted}|(?!{pad}")[^{mark}]*+)'
        self._cell = re.compile(rf"(?:{quoted}|([^{mark}]*+))(?:({gap})|\Z)", re.DOTALL)
        self._closed = re.compile(rf"{pad or ' *+'}{cell}(?:{gap}{cell})*+", re.DOTALL)
        self._open = re.compile(rf' *+(?:{cell}{gap})*+{pad}"{inside}', re.DOTALL)
        self._inside = re.compile(inside, re.DOTALL)

    def split(self, record: str) -> list[str]:
        """The record's cells."""
        record = record.strip() if self._separator == " " else record
        cells = []
        for found in self._cell.finditer(record):
            quoted, bare, gap = found.groups()
            cells.append(bare if quoted is None else self._unescaped(quoted))
            if not gap:
                break
        return cells

    def _unescaped(self, text: str) -> str:
        if self.style == "backslash":
            return re.sub(r'\\(["\\])', r"\1", text)
        return text.replace('""', '"')

    def reads(self, record: str, width: int | None) -> bool:
        """Whether every quoted cell is closed, and the cells are as many as they should be."""
        return bool(self._closed.fullmatch(record)) and width in (None, len(self.split(record)))

    def lines_to_close(self, first: str, lines: Lines, width: int | None) -> list[str]:
        """Take lines for as long as a quote that `first` opens stays open."""
        taken: list[str] = []
        size = n_closed = 0
        if self._open.fullmatch(first):
            for line in lines:
                taken.append(line)
                size += len(line)
                if not self._inside.fullmatch(line):
                    n_closed += 1
                    if n_closed == width or not self._open.fullmatch('"' + line):
                        break
                if size > _MOST_CHARACTERS:
                    break
        return taken


@lru_cache
def quoting(style: str, separator: str) -> Quoting:
    """A `Quoting`, compiled once."""
    return Quoting(style, separator)


def are_rows(lines: list[str], separator: str, cells: list[str]) -> bool:
    """Whether lines that can be read as one row of `cells` are rows between two stray quotes.

    They are if each has the table's width, and they line up in columns of numbers or categories.
    """
    literal = quoting("none", separator)
    rows = [literal.split(line.rstrip("\r\n")) for line in lines if line.strip()]
    full = [row for row in rows if len(row) == len(cells)]
    if len(full) < 0.9 * len(rows) or not len(rows[0]) == len(rows[-1]) == len(cells):
        return False
    n_columns = 0
    for cell, column in zip(cells, zip(*full, strict=True), strict=True):
        numbers = sum(bool(NUMBER.fullmatch(other)) for other in column)
        if 2 * numbers > len(column) or 2 * len(set(column)) <= len(column):
            n_columns += 1
        elif NUMBER.fullmatch(cell):
            return False
    return n_columns * (len(full) - 1) >= _CELLS_THAT_SHOW_ROWS
