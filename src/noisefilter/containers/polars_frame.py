"""A Polars DataFrame, read a slice at a time through Arrow."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl
import pyarrow as pa

from noisefilter.containers.arrow_columns import plain_values, readable
from noisefilter.containers.arrow_table import arrow_to_pandas
from noisefilter.containers.in_memory import InMemory, NewColumn, Reader
from noisefilter.data.chunk import Chunk
from noisefilter.data.objects import object_array
from noisefilter.engines.protocol import Dataset
from noisefilter.names import TRUE_LABEL

if TYPE_CHECKING:
    import pandas as pd


class PolarsFrame(InMemory):
    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame.columns, len(frame))
        self.frame = frame.clone()

    def reader(self, name: Hashable, as_key: bool) -> Reader:
        column = self.frame[str(name)]
        if _is_128_bits(column.dtype) and not as_key:
            column = column.cast(pl.Float64)
        return lambda start, stop: readable(_to_arrow(column[start:stop]), as_key)

    def cached(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        return chunks  # their strings are copies

    def rows_where(self, mask: np.ndarray) -> pl.DataFrame:
        return self.frame.filter(pl.Series(mask))

    def pandas_where(self, mask: np.ndarray) -> pd.DataFrame:
        rows = self.rows_where(mask)
        frame = arrow_to_pandas({column.name: _to_arrow(column) for column in rows}, mask)
        return frame.assign(**{c.name: c.to_list() for c in rows if _lacks_arrow_type(c.dtype)})

    def with_columns(self, added: dict[str, NewColumn]) -> pl.DataFrame:
        return self.frame.with_columns(self._series(new).alias(name) for name, new in added.items())

    def with_labels(
        self, new: pa.ChunkedArray, label: Hashable, keep_true_label: bool
    ) -> pl.DataFrame:
        given = self.frame[str(label)]
        mended = self._series(NewColumn(new, label)).alias(given.name)
        mended = mended.zip_with(mended.is_not_null(), given.cast(mended.dtype))
        return self.frame.with_columns(mended, *[given.alias(TRUE_LABEL)] * keep_true_label)

    def _series(self, column: NewColumn) -> pl.Series:
        series = cast(pl.Series, pl.from_arrow(plain_values(column.values)))
        if column.like is None:
            return series
        dtype = self.frame[str(column.like)].dtype
        if isinstance(dtype, pl.Enum):  # a fitted filter may suggest a label that it lacks
            suggested = series.drop_nulls().unique(maintain_order=True)
            dtype = pl.Enum(list(dict.fromkeys([*dtype.categories, *suggested])))
        return series.cast(dtype)


def _to_arrow(column: pl.Series) -> pa.Array:
    if _is_128_bits(column.dtype):
        return object_array(column.to_list())
    if _lacks_arrow_type(column.dtype):
        return pa.nulls(len(column), pa.struct([]))  # fit only to pass through
    return column.to_arrow()


def _is_128_bits(dtype: pl.DataType) -> bool:
    return str(dtype) in ("Int128", "UInt128")


def _lacks_arrow_type(dtype: pl.DataType) -> bool:
    return dtype == pl.Object or (dtype.is_nested() and "Int128" in str(dtype))
