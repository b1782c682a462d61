"""A Spark DataFrame enters and leaves through Arrow, a batch at a time."""

from __future__ import annotations

import pickle
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import BinaryType, StructField, StructType

from noisefilter.encoding.columns import TRUE_LABEL, check_distinct, check_present
from noisefilter.encoding.vectors import from_dense
from noisefilter.engines.chunk import Chunk, cut, from_bytes, to_bytes
from noisefilter.engines.protocol import Dataset, T
from noisefilter.engines.spark import SparkContainer, SparkDataset, SparkEngine, rdd_of
from noisefilter.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

PACKED = StructType([StructField("packed", BinaryType())])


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
        return to_arrow_type(self.fields[name].dataType)

    def chunks(self, names: Sequence[Hashable]) -> Dataset[Chunk]:
        plain = self.frame.toDF(*_plain_names(len(self.names)))
        placed = plain.withColumn("position", functions.monotonically_increasing_id())
        pack = partial(_pack, self.frame.schema.names)
        packed = map_in_arrow(placed, pack, PACKED).rdd
        if packed.getNumPartitions() > 16 * self.engine.cores:
            # The positions keep the rows' order, whichever partitions Spark puts together.
            few = max(4 * self.engine.cores, packed.getNumPartitions() // 256)
            packed = map_in_arrow(placed.coalesce(few), pack, PACKED).rdd
        return SparkDataset(self.engine, packed.map(lambda row: pickle.loads(row[0])))

    def filter(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> DataFrame:
        return self._rebuild(masks, lambda batch, mask: batch.filter(mask).columns, {})

    def annotate(
        self,
        values: Dataset[tuple[Chunk, Sequence[pa.Array]]],
        record: Any,
        types: Sequence[pa.DataType | Hashable],
    ) -> DataFrame:
        def append(batch: pa.RecordBatch, added: Sequence[pa.Array]) -> list[pa.Array]:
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

    def most_suspect(self, scored: DataFrame, n: int) -> pd.DataFrame:
        import pandas as pd

        rows = scored.dropna(subset="noise_score").orderBy(functions.desc("noise_score")).take(n)
        return pd.DataFrame(rows, columns=scored.columns, dtype=object).astype(
            {"is_noise": bool, "noise_score": float}
        )

    def count_outcomes(
        self, scored: DataFrame, label: Hashable, truth: Hashable
    ) -> tuple[int, int, int]:
        check_present([truth], self.names)
        plain = scored.toDF(*_plain_names(len(scored.columns)))
        flagged, given, true = (
            plain[scored.columns.index(str(name))] for name in ("is_noise", label, truth)
        )
        wrong = given != true
        counts = (functions.count_if(case) for case in (flagged, wrong, flagged & wrong))
        return tuple(plain.agg(*counts).collect()[0])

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
        fields = [*self.fields.values(), *(StructField(*field) for field in added.items())]
        names = _plain_names(len(fields))
        schema = StructType(
            [
                StructField(name, field.dataType, field.nullable, field.metadata)
                for name, field in zip(names, fields, strict=True)
            ]
        )

        batches = rdd_of(pairs).map(
            lambda pair: pa.record_batch(edit(pair[0].batch, pair[1]), names)
        )
        plain = frame_of_batches(self.frame.sparkSession, batches, schema)
        return plain.toDF(*(field.name for field in fields))


def frame_of_batches(
    spark: SparkSession, batches: RDD[pa.RecordBatch], schema: StructType
) -> DataFrame:
    records = batches.map(lambda batch: (to_bytes(batch),))
    return map_in_arrow(spark.createDataFrame(records, PACKED, verifySchema=False), _unpack, schema)


def _plain_names(n: int) -> list[str]:
    """Stand-ins for the user's names, in which Spark would parse dots and backticks."""
    return [f"c{index}" for index in range(n)]


def map_in_arrow(frame: DataFrame, function: Any, schema: StructType) -> DataFrame:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*pandas")  # no pandas is involved here
        return frame.mapInArrow(function, schema)


def _pack(names: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        position = batch["position"].to_numpy()
        rows = pa.record_batch(batch.columns[:-1], names)
        gaps = np.flatnonzero(np.diff(position) != 1) + 1
        for start, stop in pairwise([0, *gaps, len(rows)]):
            for offset, piece in cut(rows[start:stop]):
                chunk = Chunk.packed(int(position[start + offset]), piece)
                yield pa.record_batch([[pickle.dumps(chunk)]], ["packed"])


def _unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield from (from_bytes(packed.as_buffer()) for packed in batch[0])


def _as_vector_if_list(column: pa.Array) -> pa.Array:
    return from_dense(column) if pa.types.is_list(column.type) else column
