"""An Arrow table or record batch. It is read a slice at a time, so no column is ever copied."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.containers.arrow_columns import keep_rows, plain_values, readable, typed_like
from noisefilter.containers.in_memory import InMemory, NewColumn, Reader
from noisefilter.data.chunk import Chunk
from noisefilter.data.labels import known_labels
from noisefilter.data.objects import OBJECT
from noisefilter.engines.protocol import Dataset
from noisefilter.names import TRUE_LABEL

if TYPE_CHECKING:
    import pandas as pd

STORED_AS_CODES = {b"noisefilter": b"codes"}
"""The metadata of floats that are a dictionary only to save memory, and are no categories."""


class ArrowTable(InMemory):
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        super().__init__(table.column_names, len(table))
        self.is_batch = isinstance(table, pa.RecordBatch)
        self.table = pa.Table.from_batches([table]) if self.is_batch else table

    def reader(self, name: Hashable, as_key: bool) -> Reader:
        column = self.table[name]
        if self.table.field(name).metadata == STORED_AS_CODES:
            return lambda start, stop: readable(column[start:stop].cast(pa.float64()), as_key)
        return lambda start, stop: readable(column[start:stop], as_key)

    def cached(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        return chunks  # those that span two of the table's own pieces are copies

    def rows_where(self, mask: np.ndarray) -> Any:
        return self._as_given(self._where(mask))

    def pandas_where(self, mask: np.ndarray) -> pd.DataFrame:
        rows = self._where(mask)
        return arrow_to_pandas(dict(zip(self.names, rows.columns, strict=True)), mask)

    def with_columns(self, added: dict[str, NewColumn]) -> Any:
        table = self.table
        for name, (values, like) in added.items():
            column = plain_values(values) if like is None else typed_like(values, table[like])
            table = table.append_column(name, column)
        return self._as_given(table)

    def with_labels(self, new: pa.ChunkedArray, label: Hashable, keep_true_label: bool) -> Any:
        given, at = self.table[label], self.names.index(label)
        if new.null_count < len(new):
            old = readable(given, as_key=True)
            old = old.dictionary_decode() if pa.types.is_dictionary(old.type) else old
            kind = OBJECT.storage_type if old.type == OBJECT else old.type
            mended = typed_like(pc.coalesce(new.cast(kind), old.cast(kind)).cast(old.type), given)
        else:
            mended = given
        table = self.table.set_column(at, self.table.field(at), mended)
        return self._as_given(table.append_column(TRUE_LABEL, given) if keep_true_label else table)

    def _where(self, mask: np.ndarray) -> pa.Table:
        kept = pa.array(mask)
        return pa.table([keep_rows(one, kept) for one in self.table.columns], self.table.schema)

    def _as_given(self, table: pa.Table) -> Any:
        if not self.is_batch:
            return table
        return pa.record_batch([one.combine_chunks() for one in table.columns], table.schema)


def arrow_to_pandas(columns: dict[Hashable, Any], mask: np.ndarray) -> pd.DataFrame:
    """The rows that `mask` chose, under their positions, with every value as exact as it was."""
    import pandas as pd

    def convert(column: Any) -> pd.Series:
        values = readable(column, as_key=True)
        values = known_labels(values) if pa.types.is_dictionary(values.type) else values
        if values.type == OBJECT or pa.types.is_nested(values.type):
            return pd.Series(values.to_pylist(), dtype=object)
        return values.to_pandas(integer_object_nulls=True)

    frame = pd.DataFrame({name: convert(column) for name, column in columns.items()})
    return frame.set_axis(np.flatnonzero(mask))
