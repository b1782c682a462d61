"""What containers in memory have in common: rows have positions, and results are built at once."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from noisefilter.containers.base import Container
from noisefilter.data.chunk import MAX_BYTES, MAX_ROWS, Chunk
from noisefilter.data.columns import check_distinct, check_present
from noisefilter.data.features.vector import VectorFeature
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Dataset
from noisefilter.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MEASURED_ROWS = 1_024
Reader = Callable[[int, int], pa.Array]
"""Gives a column's values for the rows from `start` to `stop`."""


class NewColumn(NamedTuple):
    values: pa.ChunkedArray
    like: Hashable | None
    """The column whose type it takes, if any."""


class InMemory(Container):
    engine: LocalEngine
    has_index = True

    def __init__(self, names: Sequence[Hashable], n_rows: int) -> None:
        check_distinct(names)
        self.names, self.n_rows, self.engine = list(names), n_rows, LocalEngine()

    @abstractmethod
    def reader(self, name: Hashable, as_key: bool) -> Reader:
        """A key keeps its exact value, where a feature may become a number or a time."""

    @abstractmethod
    def rows_where(self, mask: np.ndarray) -> Any:
        """Some of the rows, in the user's kind of container."""

    @abstractmethod
    def pandas_where(self, mask: np.ndarray) -> pd.DataFrame:
        """A few of the rows, under their own index or else their positions."""

    @abstractmethod
    def with_columns(self, added: dict[str, NewColumn]) -> Any: ...

    @abstractmethod
    def with_labels(self, new: pa.ChunkedArray, label: Hashable, keep_true_label: bool) -> Any: ...

    def column_type(self, name: Hashable) -> pa.DataType:
        return self.reader(name, name in self.key_columns)(0, 0).type

    def chunks(self, names: Sequence[Hashable]) -> Dataset[Chunk]:
        readers = {str(name): self.reader(name, name in self.key_columns) for name in names}

        def read(start: int, length: int) -> pa.RecordBatch:
            stop = min(start + length, self.n_rows)
            return pa.record_batch({name: column(start, stop) for name, column in readers.items()})

        first = read(0, MEASURED_ROWS)
        rows_that_fit = MAX_BYTES * len(first) // max(first.nbytes, 1)
        limit = max(min(MAX_ROWS, self.engine.rows_a_core(self.n_rows), rows_that_fit), 1)
        n_chunks = max(-(-self.n_rows // limit), 1)
        length = max(-(-self.n_rows // n_chunks), 1)
        starts = self.engine.spread(range(0, self.n_rows, length))
        return starts.map(lambda start: Chunk(read(start, length)))

    def column_reader(self, name: Any) -> Callable[[Chunk], pa.Array]:
        check_present([name], self.names)
        read = self.reader(name, as_key=not VectorFeature.reads(self.column_type(name)))
        return lambda chunk: read(chunk.first_row, chunk.first_row + len(chunk.batch))

    def to_pandas(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> pd.DataFrame:
        return self.pandas_where(_whole_mask(masks))

    def filter(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> Any:
        return self.rows_where(_whole_mask(masks))

    def annotate(
        self,
        values: Dataset[tuple[Chunk, list[pa.Array]]],
        record: Any,
        types: Sequence[pa.DataType | Hashable],
    ) -> Any:
        pieces, added = values.map(itemgetter(1)).collect(), {}
        for at, (name, kind) in enumerate(zip(record._fields, types, strict=True)):
            like = None if isinstance(kind, pa.DataType) else kind
            parts = [piece[at] for piece in pieces] or [pa.nulls(0, None if like else kind)]
            added[name] = NewColumn(pa.chunked_array(parts), like)
        return self.with_columns(added)

    def relabel(
        self, labels: Dataset[tuple[Chunk, pa.Array]], label: Hashable, keep_true_label: bool
    ) -> Any:
        new = pa.chunked_array(labels.map(itemgetter(1)).collect() or [pa.nulls(0)])
        return self.with_labels(new, label, keep_true_label)

    def check_length(self, what: str, length: int) -> None:
        if length != self.n_rows:
            raise InputError(f"{what} has {length:,} values, but there are {self.n_rows:,} rows.")


def _whole_mask(masks: Dataset[tuple[Chunk, np.ndarray]]) -> np.ndarray:
    return np.concatenate([np.empty(0, bool), *masks.map(itemgetter(1)).collect()])
