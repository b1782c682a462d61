"""A DataFrame of a classic session, whose rows are kept in an RDD while a filter trains.

Jobs on an RDD start sooner than queries do, and a DataFrame's cache is dropped as soon as its
table is written to.
"""

from typing import cast

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from noisefilter.containers.spark_frame import SparkFrame
from noisefilter.data.chunk import Chunk
from noisefilter.engines.frames import FrameDataset
from noisefilter.engines.protocol import Dataset
from noisefilter.engines.spark import SparkEngine
from noisefilter.engines.spark_arrow import frame_of_batches, on_rdd


class ClassicFrame(SparkFrame):
    engine: SparkEngine

    def __init__(self, frame: DataFrame) -> None:
        super().__init__(frame, SparkEngine(frame.sparkSession.sparkContext))

    def cached(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        if not self.is_streaming:
            chunks = on_rdd(self.engine, cast(FrameDataset[Chunk], chunks))
        return super().cached(chunks)

    def _frame_of(self, batches: Dataset[pa.RecordBatch], schema: StructType) -> DataFrame:
        if isinstance(batches, FrameDataset):
            return batches.to_frame(schema)
        return frame_of_batches(self.frame.sparkSession, batches, schema)
