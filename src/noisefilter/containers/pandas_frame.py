"""A pandas DataFrame: no JVM, and the index and order are kept."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from noisefilter.containers.base import Container
from noisefilter.data.chunk import MAX_ROWS, Chunk, cut
from noisefilter.data.columns import check_distinct, check_present
from noisefilter.data.vectors import from_objects
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Dataset
from noisefilter.errors import InputError
from noisefilter.names import TRUE_LABEL


class PandasFrame(Container):
    engine: LocalEngine
    has_index = True

    def __init__(self, frame: pd.DataFrame) -> None:
        self.names = list(frame.columns)
        check_distinct(self.names)
        # Results are built later, and must not see edits made to the frame meanwhile.
        copies_on_write = int(pd.__version__.split(".")[0]) >= 3
        self.frame = frame.copy(deep=not copies_on_write)
        self.engine = LocalEngine()
        self.converted: dict[Hashable, pa.Array] = {}

    def column_type(self, name: Hashable) -> pa.DataType:
        return self._column(name).type

    def label_type(self, name: Hashable) -> pa.DataType:
        if pd.api.types.infer_dtype(self.frame[name]) in ("mixed", "mixed-integer"):
            raise InputError(f"The labels in {name!r} must all be of one type. Convert them.")
        return self.column_type(name)

    def chunks(self, names: Sequence[Hashable]) -> Dataset[Chunk]:
        batch = pa.record_batch({str(name): self._column(name) for name in names})
        pieces = cut(batch, min(MAX_ROWS, self.engine.rows_a_core(len(batch))))
        return self.engine.spread([Chunk(piece) for _, piece in pieces])

    def column_reader(self, name: Hashable) -> Callable[[Chunk], pa.Array]:
        check_present([name], self.names)
        column = self._column(name)
        return lambda chunk: column.slice(chunk.first_row, len(chunk.batch))

    def to_pandas(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> pd.DataFrame:
        return self.filter(masks)

    def filter(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> pd.DataFrame:
        return self.frame.take(np.flatnonzero(np.concatenate(masks.map(itemgetter(1)).collect())))

    def annotate(
        self,
        values: Dataset[tuple[Chunk, list[pa.Array]]],
        record: Any,
        types: Sequence[pa.DataType | Hashable],
    ) -> pd.DataFrame:
        pieces = values.map(itemgetter(1)).collect()
        added = {
            name: self._to_pandas([piece[at] for piece in pieces], kind)
            for at, (name, kind) in enumerate(zip(record._fields, types, strict=True))
        }
        return _assign(self.frame, added)

    def relabel(
        self, labels: Dataset[tuple[Chunk, pa.Array]], label: Hashable, keep_true_label: bool
    ) -> pd.DataFrame:
        new = pa.concat_arrays(labels.map(itemgetter(1)).collect())
        column = self.frame[label].array.copy()
        column[new.is_valid().to_numpy(False)] = self._to_pandas([new.drop_null()], label).array
        changed = self.frame.copy()
        changed[label] = pd.Series(column, self.frame.index, self.frame[label].dtype)
        return _assign(changed, {TRUE_LABEL: self.frame[label]}) if keep_true_label else changed

    def _column(self, name: Hashable) -> pa.Array:
        if name not in self.converted:
            self.converted[name] = _to_arrow(self.frame[name], name)
        return self.converted[name]

    def _to_pandas(self, pieces: list[pa.Array], kind: pa.DataType | Hashable) -> pd.Series:
        column = pa.chunked_array(pieces, None if pieces else kind).to_pandas()
        if not isinstance(kind, pa.DataType):
            column = column.astype(self.frame[kind].dtype)
        return column.set_axis(self.frame.index) if len(column) == len(self.frame) else column


def _assign(frame: pd.DataFrame, added: dict[str, pd.Series]) -> pd.DataFrame:
    # A wide frame from Parquet counts as fragmented, through no doing of the user's.
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        return frame.assign(**added)


def _to_arrow(column: pd.Series, name: Hashable) -> pa.Array:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if len(column) and pd.isna(column.iat[0]) is True and column.isna().all():
        return pa.nulls(len(column))  # its dtype says nothing of what it stands for
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pa.array(column.to_numpy())  # NaN stays NaN, and nothing is copied
    if column.dtype == object:
        first = next(iter(column.dropna()[:1]), None)
        if hasattr(first, "toArray") or hasattr(first, "tocsr"):
            return from_objects(column.to_numpy(), name)
    try:
        converted = pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        if not column.map(pd.api.types.is_scalar).all():
            return pa.nulls(len(column), pa.struct([]))  # of no one type: fit only to pass through
        converted = pa.array(column.map(str, na_action="ignore"), from_pandas=True)
    return converted.combine_chunks() if isinstance(converted, pa.ChunkedArray) else converted
