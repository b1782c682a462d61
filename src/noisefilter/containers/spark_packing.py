"""A DataFrame's columns packed into a few, which is how Spark turns them into Arrow fastest.

Numbers of one type go as one array a row, in about half the time that they take as columns. The
rest go as one struct, since PySpark calls the JVM for each column, and parses its name.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import NumericType, StructType

from noisefilter.data.chunk import Chunk, cut

FEWEST_IN_ARRAY = 4


@dataclass(frozen=True)
class ColumnPacking:
    names: list[str]
    positions: list[list[int]]
    """For each packed column, the positions of its columns among all."""
    builders: list[str]

    @classmethod
    def of(cls, schema: StructType) -> ColumnPacking:
        by_type = defaultdict(list)
        for at, field in enumerate(schema):
            if isinstance(field.dataType, NumericType):
                by_type[field.dataType.simpleString()].append(at)
        arrays = [positions for positions in by_type.values() if len(positions) >= FEWEST_IN_ARRAY]
        rest = sorted(set(range(len(schema))).difference(*arrays))
        structs = [rest] if rest else []
        builders = ["array"] * len(arrays) + ["struct"] * len(structs)
        return cls(schema.names, arrays + structs, builders)

    def select(self, frame: DataFrame, numbered: bool) -> DataFrame:
        """The packed columns, then each row's `position` if `numbered`."""
        plain = [f"c{at}" for at in range(len(self.names))]
        packed = [
            f"{builder}({', '.join(plain[at] for at in positions)}) AS packed{number}"
            for number, (builder, positions) in enumerate(
                zip(self.builders, self.positions, strict=True)
            )
        ]
        position = ["monotonically_increasing_id() AS position"] * numbered
        return frame.toDF(*plain).selectExpr(*packed, *position)

    def chunks(self, batch: pa.RecordBatch) -> Iterator[tuple[int, Chunk]]:
        """Each under the position of its first row. The rows of a stream have none."""
        numbered = "position" in batch.schema.names
        position = batch["position"].to_numpy() if numbered else np.arange(len(batch))
        partition_starts = np.flatnonzero(np.diff(position) != 1) + 1
        for start, stop in pairwise([0, *partition_starts, len(batch)]):
            for offset, piece in cut(batch[start:stop]):
                yield int(position[start + offset]), Chunk.packed(self.unpack(piece))

    def unpack(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The columns as they were."""
        columns: dict[int, pa.Array] = {}
        for positions, column in zip(self.positions, batch.columns, strict=False):
            opened = column.flatten() if pa.types.is_struct(column.type) else _columns_of(column)
            columns.update(zip(positions, opened, strict=True))
        return pa.record_batch([_in_utc(columns[at]) for at in sorted(columns)], self.names)


def _in_utc(column: pa.Array) -> pa.Array:
    """Spark names the session's zone, and Arrow knows none such as GMT+8."""
    is_zoned = pa.types.is_timestamp(column.type) and column.type.tz
    return column.cast(pa.timestamp(column.type.unit, "UTC")) if is_zoned else column


def _columns_of(arrays: pa.Array) -> list[pa.Array]:
    values, n_rows = arrays.flatten(), len(arrays)
    if values.null_count or pa.types.is_decimal(values.type):
        by_column = values.take(np.arange(len(values)).reshape(n_rows, -1).T.ravel())
    else:
        by_column = pa.array(values.to_numpy().reshape(n_rows, -1).T.ravel())
    return [by_column[start : start + n_rows] for start in range(0, len(values), n_rows)]
