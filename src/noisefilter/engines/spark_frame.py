"""A Spark DataFrame enters and leaves through Arrow, a batch at a time."""

from __future__ import annotations

import inspect
import pickle
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.serializers import CPickleSerializer, NoOpSerializer
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type
from pyspark.sql.types import BinaryType, DataType, StructField, StructType

from noisefilter.encoding.columns import check_distinct, check_present
from noisefilter.encoding.vectors import from_dense
from noisefilter.engines.chunk import Chunk, cut, from_bytes, to_bytes
from noisefilter.engines.protocol import Dataset, T
from noisefilter.engines.spark import (
    SparkContainer,
    SparkDataset,
    SparkEngine,
    spare_modules_from_gc,
)
from noisefilter.engines.spark_bundles import Bundles
from noisefilter.errors import InputError
from noisefilter.names import TRUE_LABEL

if TYPE_CHECKING:
    import pandas as pd

TAKES_TIMEZONE = "timezone" in inspect.signature(to_arrow_type).parameters  # not in PySpark 3.5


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
        bundles = Bundles.of(self.frame.schema)
        placed, pack = bundles.select(self.frame), partial(_pack, bundles)
        packed = dataset_of(self.engine, placed, pack)
        if (n_partitions := packed.rdd.getNumPartitions()) > 16 * self.engine.cores:
            # The positions keep the rows' order, whichever partitions Spark puts together.
            few = max(2 * self.engine.cores, min(n_partitions // 256, 16 * self.engine.cores))
            packed = dataset_of(self.engine, placed.coalesce(few), pack)
        return packed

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

    def most_suspect(self, scored: DataFrame, n: int) -> pd.DataFrame:
        import pandas as pd

        rows = (
            scored.where("noise_score IS NOT NULL").orderBy(functions.desc("noise_score")).take(n)
        )
        return pd.DataFrame(rows, columns=scored.columns, dtype=object).astype(
            {"is_noise": bool, "noise_score": float}
        )

    def count_outcomes(
        self, scored: DataFrame, label: Hashable, truth: Hashable
    ) -> tuple[int, int, int]:
        check_present([truth], self.names)
        quoted = (str(name).replace("`", "``") for name in ("is_noise", label, truth))
        flagged, given, true = (functions.col(f"`{name}`") for name in quoted)
        wrong = given != true
        counts = (functions.count_if(case) for case in (flagged, wrong, flagged & wrong))
        return tuple(scored.agg(*counts).collect()[0])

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


def dataset_of(
    engine: SparkEngine, frame: DataFrame, convert: Callable[[pa.RecordBatch], Iterable[T]]
) -> SparkDataset[T]:
    """The items that `convert` makes of each batch.

    Here and on the way back, bytes cross between DataFrame and RDD inside the JVM, as a
    `Dataset[Array[Byte]]`. `DataFrame.rdd` would pickle them once more, at twice the cost in all.
    """

    def pickled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        spare_modules_from_gc()
        for item in chain.from_iterable(map(convert, batches)):
            yield pa.record_batch([[pickle.dumps(item)]], ["packed"])

    packed = _map_in_arrow(frame, pickled, StructType().add("packed", BinaryType()))
    records = getattr(packed._jdf, "as")(_binary_encoder(frame.sparkSession)).javaRDD()
    return SparkDataset(engine, RDD(records, engine.context, CPickleSerializer()))


def frame_of_batches(
    spark: SparkSession, batches: Dataset[pa.RecordBatch], schema: StructType
) -> DataFrame:
    records = SparkEngine(spark.sparkContext).as_rdd(batches.map(to_bytes))
    raw = records._reserialize(NoOpSerializer())._jrdd.rdd()
    packed = spark._jsparkSession.createDataset(raw, _binary_encoder(spark)).toDF()
    return _map_in_arrow(DataFrame(packed, spark), _unpack, schema)


def _binary_encoder(spark: Any) -> Any:
    return spark._jvm.org.apache.spark.sql.Encoders.BINARY()


def arrow_type(spark_type: DataType) -> pa.DataType:
    zone: dict[str, Any] = {"timezone": "UTC"} if TAKES_TIMEZONE else {}
    return to_arrow_type(spark_type, **zone)


def _map_in_arrow(frame: DataFrame, function: Any, schema: StructType) -> DataFrame:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*pandas")  # no pandas is involved here
        return frame.mapInArrow(function, schema)


def _pack(bundles: Bundles, batch: pa.RecordBatch) -> Iterator[Chunk]:
    position = batch["position"].to_numpy()
    partition_starts = np.flatnonzero(np.diff(position) != 1) + 1
    for start, stop in pairwise([0, *partition_starts, len(batch)]):
        for offset, piece in cut(batch[start:stop]):
            yield Chunk.packed(int(position[start + offset]), bundles.open(piece))


def _unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    spare_modules_from_gc()
    for batch in batches:
        yield from (from_bytes(packed.as_buffer()) for packed in batch[0])


def _as_vector_if_list(column: pa.Array) -> pa.Array:
    return from_dense(column) if pa.types.is_list(column.type) else column
