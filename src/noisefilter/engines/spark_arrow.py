"""Arrow batches between a Spark DataFrame and a dataset."""

from __future__ import annotations

import inspect
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark import RDD
from pyspark.serializers import CPickleSerializer, NoOpSerializer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import BinaryType, DataType, StructType

from noisefilter.arrow_bytes import from_bytes, to_bytes
from noisefilter.engines.protocol import Dataset, T
from noisefilter.engines.spark import SparkDataset, SparkEngine, spare_modules_from_gc

TAKES_TIMEZONE = "timezone" in inspect.signature(to_arrow_type).parameters  # not in PySpark 3.5


def dataset_of(
    engine: SparkEngine,
    frame: DataFrame,
    convert: Callable[[pa.RecordBatch], Iterable[tuple[int, T]]],
) -> SparkDataset[T]:
    """The keys and items that `convert` makes of each batch.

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


def _unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    spare_modules_from_gc()
    for batch in batches:
        yield from (from_bytes(packed.as_buffer()) for packed in batch[0])
