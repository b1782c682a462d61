"""What every kind of container does: rows in, rows out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import Roles, Schema
from noisefilter.data.numbering import NumberedRows, RowCount, count_rows
from noisefilter.engines.protocol import Dataset, Engine

if TYPE_CHECKING:
    import pandas as pd


class Container(Schema, ABC):
    """The user's data: it is cut into Arrow chunks, and comes back as the same kind of thing."""

    engine: Engine
    has_index: bool = False
    """Whether the index that `to_pandas` gives names the rows."""
    is_streaming: bool = False
    """Whether rows keep coming, so that they can be mapped but never counted."""
    key_columns: Collection[Hashable] = ()
    """Those whose values are told apart but never measured, such as labels and groups."""

    def zipWithIndex(self, roles: Roles) -> NumberedRows:
        """Read the rows once, keep them, and number them."""
        with self.engine.stage("reading the rows"):
            cached = self.keyed(self.cached(self.chunks(roles.columns)))
            count = count_rows(cached, roles)
            engine, cached = self.repartition(cached, count)
        offsets = engine.share(count.offsets)
        return NumberedRows(engine, roles, count.survey, count.n_rows, cached, offsets)

    @abstractmethod
    def chunks(self, names: Sequence[Hashable]) -> Dataset[Chunk]:
        """The rows in order, with at least these columns, each under `str(name)`."""

    def cached(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        """The same chunks, kept where reading them again would cost much or give other rows."""
        return chunks.cache()

    def keyed(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        """The same chunks, under keys that sort them into the input's order."""
        return chunks

    def repartition(self, chunks: Dataset[Chunk], count: RowCount) -> tuple[Engine, Dataset[Chunk]]:
        """The chunks, moved to where they are best worked on."""
        return self.engine, chunks

    @abstractmethod
    def column_reader(self, name: Hashable) -> Callable[[Chunk], pa.Array]:
        """Gives any column's values for a numbered chunk, whichever columns the chunk holds."""

    @abstractmethod
    def filter(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> Any:
        """The rows whose mask is true, untouched."""

    @abstractmethod
    def to_pandas(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> pd.DataFrame:
        """The few rows whose mask is true, on the driver and in the input's order."""

    @abstractmethod
    def annotate(
        self,
        values: Dataset[tuple[Chunk, list[pa.Array]]],
        record: Any,
        types: Sequence[pa.DataType | Hashable],
    ) -> Any:
        """Every row, plus the fields of the named tuple class `record`.

        In `types`, the name of a column stands for that column's own type.
        """

    @abstractmethod
    def relabel(
        self, labels: Dataset[tuple[Chunk, pa.Array]], label: Hashable, keep_true_label: bool
    ) -> Any:
        """Every row, under its new label where that is not null."""
