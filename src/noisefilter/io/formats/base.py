"""What every format but Parquet shares: a file is a header and records, one string for each row.

Records are kept beside the parsed columns, so that a row is written as it was read.
"""

from __future__ import annotations

import codecs
import gzip
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, ClassVar, Self

import pyarrow as pa

from noisefilter.errors import InputError
from noisefilter.io.arrays import as_bytes, side_by_side, with_column

CHUNK_BYTES = 4 << 20
CHUNK_ROWS = 2_000
"""Wide rows make larger chunks, up to 8 times, since a chunk costs time for each column."""
BYTE_ORDER_MARK = "\ufeff"
NO_ROWS = "The input has no rows."

Scan = Callable[[Callable[[Any], Any]], list[Any]]
"""Applies a function to every chunk of a data set, here or on Spark, and lists the results."""
Distinct = Callable[[], dict[str, list[str]]]
"""Lists the values in each column of an output that can be a category."""
Skipped = Counter[str]
"""How many lines were no part of any row, by what they were."""


@dataclass(frozen=True, kw_only=True)
class RecordFormat:
    """How one file is laid out. A subclass parses and renders its records."""

    has_types: ClassVar[bool] = False
    """Whether the file tells the number 1 from the text 1."""

    header: str = ""
    n_title_lines: int = 0
    newline: str = "\n"
    encoding: str = "utf-8"
    default_label: str = "label"
    padded: bool = False
    """Spaces around the cells are layout, and no part of the values."""
    declared_text: frozenset[str] = frozenset()
    """Columns that the header declares as text or categories."""
    stored_as_text: frozenset[str] = frozenset()
    """Columns of strings, which learners may read as numbers or dates but outputs keep."""
    extra_columns: tuple[str, ...] = ()
    """Those after the file's own, such as weights. They do not move the last column."""
    not_features: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def load(self, path: Path, skipped: Skipped) -> Iterator[str]:
        """The records of a file on this machine."""
        with (
            decoding(self.encoding),
            open_file(path, "rt", encoding=self.encoding, newline=self.newline[-1]) as lines,
        ):
            yield from self.records(self.below_header(lines, skipped), skipped)

    def below_header(self, lines: Iterable[str], skipped: Skipped) -> Iterator[str]:
        """The lines of a file without its title and header."""
        lines = iter(lines)
        skipped["title"] += len(list(islice(lines, self.n_title_lines)))
        list(islice(lines, len(self.header_lines)))
        if not (self.n_title_lines or self.header):
            yield from (line.removeprefix(BYTE_ORDER_MARK) for line in islice(lines, 1))
        yield from lines

    @property
    def header_lines(self) -> list[str]:
        """The header's lines, without their ends."""
        lines = self.header.removeprefix(BYTE_ORDER_MARK).split(self.newline[-1])
        return [line.rstrip("\r") for line in lines] if self.header else []

    def records(self, lines: Iterable[str], skipped: Skipped) -> Iterator[str]:
        """Join or drop lines to give one string for each row, without its line end."""
        for line in lines:
            if reason := self.why_skipped(record := line.rstrip("\r\n")):
                skipped[reason] += 1
            else:
                yield record

    def why_skipped(self, line: str) -> str | None:
        """What a line is, if it is no row."""
        return None if line and not line.isspace() else "empty"

    def settled(self, scan: Scan) -> Self:
        """This format, completed with what only a look at every record can tell."""
        return self

    def cells(self, records: pa.Array) -> pa.Table:
        """The records' columns. Those of strings are typed later."""
        raise NotImplementedError

    def for_learners(self, cells: pa.Table) -> pa.Table:
        """What a filter gets of the cells."""
        return cells

    def describing(self, schema: pa.Schema, label: str, distinct: Distinct) -> Self:
        """This format with the header for a table."""
        return self

    def widened(self, added: pa.Schema, distinct: Distinct) -> Self:
        """This file's format with more columns after its own."""
        return self

    def render(self, cells: pa.Table) -> pa.Array:
        """A record for each row."""
        raise NotImplementedError

    def relabel(self, records: pa.Array, column: str, labels: pa.Array) -> pa.Array:
        """The records with new values in one column."""
        return self.render(with_column(self.cells(records), column, labels))

    def append(self, records: pa.Array, added: pa.Table) -> pa.Array:
        """The records with more cells after their own."""
        return self.render(side_by_side(self.cells(records), added))

    def save(self, chunks: Iterable[pa.Array], path: Path, *, compressed: bool = False) -> None:
        """Write the header and the records to a file on this machine."""
        encoder = codecs.getincrementalencoder(self.encoding)()
        with pa.output_stream(str(path), "gzip" if compressed else None) as stream:
            if self.header:
                stream.write(encoder.encode(self.header + self.newline))
            for records in chunks:
                stream.write(encoder.encode(str(as_bytes(records, self.newline), "utf-8")))


def is_gzipped(name: str) -> bool:
    """Whether a file's name says that it is compressed."""
    return name.lower().endswith(".gz")


def open_file(path: Path, mode: str, **settings: Any) -> IO:
    """`open`, which unpacks a compressed file."""
    opener: Any = gzip.open if is_gzipped(path.name) else open
    return opener(path, mode, **settings)


@contextmanager
def decoding(encoding: str) -> Iterator[None]:
    """Turn a failure to decode into advice."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"The input is not Parquet, .xlsx or {encoding.upper()} text. Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16, or save it as UTF-8."
        ) from None


def in_chunks(records: Iterable[str]) -> Iterator[pa.Array]:
    """Records as Arrow arrays of a bounded size."""
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record)
        if size > CHUNK_BYTES and (len(chunk) >= CHUNK_ROWS or size > 8 * CHUNK_BYTES):
            yield pa.array(chunk, pa.string())
            chunk, size = [], 0
    if chunk:
        yield pa.array(chunk, pa.string())
