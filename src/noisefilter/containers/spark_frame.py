"""A Spark DataFrame enters and leaves through Arrow, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StringType, StructField, StructType

from noisefilter.arrow_bytes import from_bytes, to_bytes
from noisefilter.containers.spark import SparkContainer, collect_rows
from noisefilter.containers.spark_packing import ColumnPacking
from noisefilter.containers.spark_values import python_value
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import check_distinct, check_present
from noisefilter.data.hashing import key_texts
from noisefilter.data.objects import OBJECT
from noisefilter.data.vectors import from_dense
from noisefilter.engines.cluster import ClusterEngine
from noisefilter.engines.frames import NEEDS_ALL_ROWS, FrameDataset
from noisefilter.engines.protocol import Dataset, T
from noisefilter.engines.spark_types import arrow_type, cast, with_stand_ins
from noisefilter.errors import InputError
from noisefilter.names import TRUE_LABEL

if TYPE_CHECKING:
    import pandas as pd

MAX_PARTITIONS_A_CORE = 16


class SparkFrame(SparkContainer):
    """On Spark's public API alone. Until rows are cached, all steps fuse into one `mapInArrow`."""

    def __init__(self, frame: DataFrame, engine: ClusterEngine) -> None:
        self.engine, self.schema, self.is_streaming = engine, frame.schema, frame.isStreaming
        self.names = list(self.schema.names)
        check_distinct(self.names)
        self.crossing = with_stand_ins(self.schema)
        self.frame = cast(frame, self.schema, self.crossing)
        self.position: dict[Hashable, int] = {name: at for at, name in enumerate(self.names)}

    def column_type(self, name: Hashable) -> pa.DataType:
        return arrow_type(self.crossing[self.position[name]].dataType)

    def chunks(self, names: Sequence[Hashable]) -> Dataset[Chunk]:
        packing = ColumnPacking.of(self.crossing)
        selected = packing.select(self.frame, numbered=not self.is_streaming)
        if not self.is_streaming:
            # This merges nothing unless there are more. Asking how many would run the query.
            selected = selected.coalesce(MAX_PARTITIONS_A_CORE * self.engine.cores)
        return FrameDataset.of(self.engine, selected, packing.chunks)

    def cached(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        if self.is_streaming:
            raise InputError(NEEDS_ALL_ROWS)
        return chunks.cache()

    def column_reader(self, name: Hashable) -> Callable[[Chunk], pa.Array]:
        check_present([name], self.names)
        return lambda chunk: chunk.batch[name]

    def to_pandas(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> pd.DataFrame:
        import pandas as pd

        taken = collect_rows(masks, lambda chunk, mask: [to_bytes(chunk.batch.filter(mask))])
        kinds = [field.dataType for field in self.crossing]
        rows = [
            list(map(python_value, row, kinds))
            for batch in map(from_bytes, taken)
            for row in zip(*batch.columns, strict=True)
        ]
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
            return [*batch.columns, *map(_for_spark, added)]

        fields = zip(record._fields, map(self._spark_type, types), strict=True)
        return self._rebuild(values, append, dict(fields))

    def relabel(
        self, labels: Dataset[tuple[Chunk, pa.Array]], label: Hashable, keep_true_label: bool
    ) -> DataFrame:
        at = self.position[label]

        def replace(batch: pa.RecordBatch, new: pa.Array) -> list[pa.Array]:
            columns = batch.columns
            given = columns[at]
            columns[at] = pc.coalesce(new.cast(given.type), given)
            return [*columns, given] if keep_true_label else columns

        added = {TRUE_LABEL: self._spark_type(label)} if keep_true_label else {}
        return self._rebuild(labels, replace, added)

    def _spark_type(self, kind: pa.DataType | Hashable) -> Any:
        if not isinstance(kind, pa.DataType):
            return self.schema[self.position[kind]].dataType
        if pa.types.is_list(kind):
            from pyspark.ml.linalg import VectorUDT

            return VectorUDT()
        return StringType() if kind == OBJECT else from_arrow_type(kind)

    def _rebuild(
        self,
        pairs: Dataset[tuple[Chunk, T]],
        edit: Callable[[pa.RecordBatch, T], list[pa.Array]],
        added: dict[str, Any],
    ) -> DataFrame:
        schema = StructType([*self.schema, *(StructField(*new) for new in added.items())])
        crossing = with_stand_ins(schema)
        names = schema.names
        batches = pairs.map(lambda pair: pa.record_batch(edit(pair[0].batch, pair[1]), names))
        self.engine.gave_rows = True
        return cast(self._frame_of(batches, crossing), crossing, schema)

    def _frame_of(self, batches: Dataset[pa.RecordBatch], schema: StructType) -> DataFrame:
        if not isinstance(batches, FrameDataset):  # so few that the driver has them
            packed = batches.map(to_bytes).collect()
            n_partitions = min(len(packed), self.engine.cores)
            spread = FrameDataset.spread(self.engine, self.frame.sparkSession, packed, n_partitions)
            batches = spread.map(from_bytes)
        return batches.to_frame(schema)


def _for_spark(column: pa.Array) -> pa.Array:
    if column.type == OBJECT:
        return key_texts(column.to_pylist()).cast(pa.string())
    return from_dense(column) if pa.types.is_list(column.type) else column
