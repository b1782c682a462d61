"""Arrow batches between a classic DataFrame and an RDD.

Both ways, bytes cross inside the JVM, as a `Dataset[Array[Byte]]`. `DataFrame.rdd` would pickle
them once more, at twice the cost in all.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark import RDD
from pyspark.serializers import CPickleSerializer, NoOpSerializer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import BinaryType, StructType

from noisefilter.arrow_bytes import from_bytes, to_bytes
from noisefilter.engines.frames import FrameDataset, map_in_arrow
from noisefilter.engines.protocol import Dataset, T
from noisefilter.engines.spark import SparkDataset, SparkEngine


def dataset_of(
    engine: SparkEngine,
    frame: DataFrame,
    convert: Callable[[pa.RecordBatch], Iterable[tuple[int, T]]],
) -> SparkDataset[T]:
    """The keys and items that `convert` makes of each batch."""
    return on_rdd(engine, FrameDataset.of(engine, frame, convert))


def on_rdd(engine: SparkEngine, dataset: FrameDataset[T]) -> SparkDataset[T]:
    pickled = dataset.items().map(lambda item: pa.record_batch([[pickle.dumps(item)]], ["packed"]))
    packed = pickled.to_frame(StructType().add("packed", BinaryType()))
    records = getattr(packed._jdf, "as")(_binary_encoder(packed.sparkSession)).javaRDD()
    return SparkDataset(engine, RDD(records, engine.context, CPickleSerializer()))


def frame_of_batches(
    spark: SparkSession, batches: Dataset[pa.RecordBatch], schema: StructType
) -> DataFrame:
    records = SparkEngine(spark.sparkContext).as_rdd(batches.map(to_bytes))
    raw = records._reserialize(NoOpSerializer())._jrdd.rdd()
    packed = spark._jsparkSession.createDataset(raw, _binary_encoder(spark)).toDF()
    return map_in_arrow(DataFrame(packed, spark), _unpack, schema)


def _binary_encoder(spark: Any) -> Any:
    return spark._jvm.org.apache.spark.sql.Encoders.BINARY()


def _unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield from (from_bytes(packed.as_buffer()) for packed in batch[0])
