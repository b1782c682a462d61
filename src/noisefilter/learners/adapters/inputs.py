"""The forms in which another library's classifier can be given the features."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from operator import add
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.data.block import Block
from noisefilter.data.features.strings import holds_strings
from noisefilter.data.sampling import Sample
from noisefilter.data.training_set import TrainingSet
from noisefilter.learners.base import MAX_WEIGHTS
from noisefilter.learners.binning import MAX_SPARSE_COLUMNS, commonest_columns
from noisefilter.learners.scaling import Scaler

MAX_NGRAMS = 1 << 15
"""Other libraries' time and memory grow with a matrix's width, however empty it is."""


class Input(ABC):
    """`take` cuts what is needed out of a block, and `prepare` makes `X` of some rows of that."""

    @abstractmethod
    def sample(self, data: TrainingSet, max_rows: int) -> tuple[Self, Sample]:
        """Training rows as `take` gives them, and this form fitted to them."""

    @abstractmethod
    def take(self, block: Block) -> Any: ...

    def prepare(self, taken: Any) -> Any:
        return taken


@dataclass(frozen=True)
class Numbers(Input):
    """A matrix in the features' own units: gaps filled, categories one-hot, and text as TF-IDF."""

    scaler: Scaler
    columns: np.ndarray | None
    """Of a sparse matrix that is too wide, those that are set most often."""
    dense: bool

    @classmethod
    def of(cls, data: TrainingSet, dense: bool = False) -> Numbers:
        scaler, columns = Scaler.of(data, "raw"), None
        if data.encoder.sparse_vectors:  # a column with a median would move to the end
            scaler = replace(scaler, median=np.zeros_like(scaler.median))
        if scaler.sparse and (dense or data.encoder.text_names):
            matrix = scaler(data.base_sample)
            limit = MAX_SPARSE_COLUMNS if dense else min(MAX_NGRAMS, MAX_WEIGHTS // data.n_classes)
            columns = commonest_columns(matrix, limit) if matrix.shape[1] > limit else None
        return cls(scaler, columns, dense and scaler.sparse)

    def sample(self, data: TrainingSet, max_rows: int) -> tuple[Self, Sample]:
        row_bytes = self.scaler.row_bytes(data.base_sample.features)
        if self.dense:
            row_bytes = 8 * self.take(data.base_sample[:1]).shape[1]
        return self, data.sample(self.take, max_rows, row_bytes)

    def take(self, block: Block) -> Any:
        matrix = self.scaler(block)
        return matrix if self.columns is None else matrix[:, self.columns]

    def prepare(self, taken: Any) -> Any:
        return taken.toarray() if self.dense else taken


@dataclass(frozen=True)
class Columns(Input):
    """The user's own columns, as a pandas DataFrame."""

    names: list[Hashable]
    left_out: list[Hashable] = field(default_factory=list)
    """Among the names. They hold zeros, and keep the others at their positions."""
    keeps_gaps: bool = True
    as_series: bool = False
    fills: dict[str, Any] = field(default_factory=dict)

    def sample(self, data: TrainingSet, max_rows: int) -> tuple[Self, Sample]:
        """Gaps are kept only in columns that have some here, since others might be refused."""
        n_bytes = data.blocks.map(lambda block: sum(map(_n_bytes, self.take(block)))).reduce(add)
        sample = data.with_blocks(data.blocks).sample(self.take, max_rows, n_bytes / data.n_rows)
        table = sample.block.features
        fills: dict[str, Any] = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            known = _with_null_gaps(column).drop_null()
            if self.keeps_gaps and len(known) < len(column):
                continue
            if holds_strings(column.type):
                fills[name] = ""
            elif pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
                fills[name] = np.sort(known.to_numpy())[len(known) // 2] if len(known) else 0
        return replace(self, fills=fills), sample

    def take(self, block: Block) -> pa.Table:
        used = [str(name) for name in self.names if name not in self.left_out]
        return pa.table(block.columns().select(used))

    def prepare(self, taken: pa.Table) -> Any:
        for name, fill in self.fills.items():
            if (column := _with_null_gaps(taken[name])).null_count:
                kind = pa.large_string() if isinstance(fill, str) else pa.float64()
                column = column.cast(kind, safe=False).fill_null(pa.scalar(fill).cast(kind, False))
                taken = taken.set_column(taken.column_names.index(name), name, column)
        frame = taken.to_pandas(ignore_metadata=True)
        frame = frame.reindex(columns=list(map(str, self.names)), fill_value=0)
        frame = frame.set_axis(self.names, axis="columns")
        return frame.iloc[:, 0] if self.as_series else frame


def _with_null_gaps(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_floating(column.type):
        return column
    column = column.cast(pa.float64())
    return pc.if_else(pc.is_finite(column), column, None)


def _n_bytes(column: Any) -> int:
    """About its size in memory, but the same however it is stored."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_struct(column.type):
        return sum(map(_n_bytes, column.flatten()))
    if pa.types.is_nested(column.type):
        return _n_bytes(pc.list_flatten(column))
    if holds_strings(column.type):
        lengths = pc.binary_length(column.cast(pa.large_binary()))
        return 8 * len(column) + pc.sum(lengths, min_count=0).as_py()
    return 8 * len(column)
