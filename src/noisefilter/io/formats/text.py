"""What the text formats share: a file is a header and records, one string for each row.

Records are carried beside the parsed columns, so that a kept row is written as it was read.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CHUNK_BYTES = 32 << 20
NO_ROWS = "The input has no rows."
NOT_UTF8 = "The input is neither Parquet nor UTF-8 text. Save it as one (in Excel, 'CSV UTF-8')."

# Applies a function to every chunk of a data set, here or on Spark, and lists the results.
Scan = Callable[[Callable[[Any], Any]], list[Any]]


@dataclass(frozen=True, kw_only=True)
class TextFormat:
    header: str = ""
    skipped: frozenset[str] = frozenset()  # the header's lines and any title above them
    title: str = ""
    newline: str = "\n"
    default_label: str = "label"
    categorical: tuple[str, ...] = ()

    def records(self, lines: Iterable[str]) -> Iterator[str]:
        """Drop the lines that are no rows, and the line ends of the others."""
        return (line.rstrip("\r\n") for line in lines if not line.isspace())

    def settled(self, scan: Scan) -> Self:
        """This format, completed with what only a look at every record can tell."""
        return self

    def cells(self, records: pa.Array) -> pa.Table:
        raise NotImplementedError

    def render(self, cells: pa.Table) -> pa.Array:
        raise NotImplementedError

    def relabel(self, records: pa.Array, column: str, labels: pa.Array) -> pa.Array:
        return self.render(with_column(self.cells(records), column, labels))


def in_chunks(records: Iterable[str]) -> Iterator[pa.Array]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record)
        if size > CHUNK_BYTES:
            yield pa.array(chunk, pa.string())
            chunk, size = [], 0
    if chunk:
        yield pa.array(chunk, pa.string())


def as_bytes(records: pa.Array, newline: str = "\n") -> pa.Buffer:
    """The records end to end. Arrow already stores strings that way."""
    lines = whole(pc.binary_join_element_wise(records, "", newline))
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]


def as_text(column: pa.Array) -> pa.Array:
    """Any column as strings, with nested values as JSON and bytes as hexadecimal."""
    if pa.types.is_dictionary(column.type):
        return as_text(column.cast(column.type.value_type))
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        show = to_json if pa.types.is_nested(column.type) else bytes.hex
        return pa.array([v if v is None else show(v) for v in column.to_pylist()], pa.string())
    return column.cast(pa.string())


def to_json(value: object) -> str:
    return json.dumps(
        value, ensure_ascii=False, default=lambda v: v.hex() if isinstance(v, bytes) else str(v)
    )


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def with_column(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")
