"""A Spark DataFrame enters and leaves through Arrow, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from noisefilter.arrow_bytes import from_bytes, to_bytes
from noisefilter.containers.spark import SparkContainer, collect_rows
from noisefilter.containers.spark_packing import ColumnPacking
from noisefilter.data.chunk import Chunk, cut
from noisefilter.data.columns import check_distinct, check_present
from noisefilter.data.vectors import from_dense
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Dataset, T
from noisefilter.engines.spark import (
    SparkEngine,
)
from noisefilter.engines.spark_arrow import arrow_type, dataset_of, frame_of_batches
from noisefilter.errors import InputError
from noisefilter.names import TRUE_LABEL

if TYPE_CHECKING:
    import pandas as pd


class SparkFrame(SparkContainer):
    def __init__(self, frame: DataFrame) -> None:
        if frame.isStreaming:
            raise InputError(
                "This is a streaming DataFrame, and a filter needs all rows at once. "
                "Call it on each batch inside foreachBatch."
            )
        self.frame = frame
        self.engine = SparkEngine(frame.sparkSession.sparkContext)
        self.names = list(frame.schema.names)
        check_distinct(self.names)
        self.fields: dict[Hashable, StructField] = {field.name: field for field in frame.schema}

    def column_type(self, name: Hashable) -> pa.DataType:
        return arrow_type(self.fields[name].dataType)

    def chunks(self, names: Sequence[Hashable]) -> Dataset[Chunk]:
        packing = ColumnPacking.of(self.frame.schema)
        selected, pack = packing.select(self.frame), partial(_pack, packing)
        packed = dataset_of(self.engine, selected, pack)
        if (n_partitions := packed.rdd.getNumPartitions()) > 16 * self.engine.cores:
            # The positions keep the rows' order, whichever partitions Spark puts together.
            few = max(2 * self.engine.cores, min(n_partitions // 256, 16 * self.engine.cores))
            packed = dataset_of(self.engine, selected.coalesce(few), pack)
        return packed

    def column_reader(self, name: Hashable) -> Callable[[Chunk], pa.Array]:
        check_present([name], self.names)
        return lambda chunk: chunk.batch[name]

    def to_pandas(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> pd.DataFrame:
        import pandas as pd

        taken = collect_rows(masks, lambda chunk, mask: [to_bytes(chunk.batch.filter(mask))])
        batches = LocalEngine().spread(list(map(from_bytes, taken)))
        rows = []
        if taken:  # through Spark, which knows the Python values of its own types
            rows = frame_of_batches(self.frame.sparkSession, batches, self.frame.schema).collect()
        return pd.DataFrame(rows, columns=self.names, dtype=object)

    def filter(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> DataFrame:
        return self._rebuild(masks, lambda batch, mask: batch.filter(mask).columns, {})

    def annotate(
        self,
        values: Dataset[tuple[Chunk, list[pa.Array]]],
        record: Any,
        types: Sequence[pa.DataType | Hashable],
    ) -> DataFrame:
        def append(batch: pa.RecordBatch, added: list[pa.Array]) -> list[pa.Array]:
            return [*batch.columns, *map(_as_vector_if_list, added)]

        fields = zip(record._fields, map(self._spark_type, types), strict=True)
        return self._rebuild(values, append, dict(fields))

    def relabel(
        self, labels: Dataset[tuple[Chunk, pa.Array]], label: Hashable, keep_true_label: bool
    ) -> DataFrame:
        at = self.names.index(label)

        def replace(batch: pa.RecordBatch, new: pa.Array) -> list[pa.Array]:
            columns = batch.columns
            given = columns[at]
            columns[at] = pc.coalesce(new.cast(given.type), given)
            return [*columns, given] if keep_true_label else columns

        added = {TRUE_LABEL: self._spark_type(label)} if keep_true_label else {}
        return self._rebuild(labels, replace, added)

    def _spark_type(self, kind: pa.DataType | Hashable) -> Any:
        if not isinstance(kind, pa.DataType):
            return self.fields[kind].dataType
        if pa.types.is_list(kind):
            from pyspark.ml.linalg import VectorUDT

            return VectorUDT()
        return from_arrow_type(kind)

    def _rebuild(
        self,
        pairs: Dataset[tuple[Chunk, T]],
        edit: Callable[[pa.RecordBatch, T], list[pa.Array]],
        added: dict[str, Any],
    ) -> DataFrame:
        schema = StructType([*self.fields.values(), *(StructField(*new) for new in added.items())])
        names = schema.names
        batches = pairs.map(lambda pair: pa.record_batch(edit(pair[0].batch, pair[1]), names))
        return frame_of_batches(self.frame.sparkSession, batches, schema)


def _pack(packing: ColumnPacking, batch: pa.RecordBatch) -> Iterator[tuple[int, Chunk]]:
    """Each chunk's key is the position of its first row."""
    position = batch["position"].to_numpy()
    partition_starts = np.flatnonzero(np.diff(position) != 1) + 1
    for start, stop in pairwise([0, *partition_starts, len(batch)]):
        for offset, piece in cut(batch[start:stop]):
            yield int(position[start + offset]), Chunk.packed(packing.unpack(piece))


def _as_vector_if_list(column: pa.Array) -> pa.Array:
    return from_dense(column) if pa.types.is_list(column.type) else column
