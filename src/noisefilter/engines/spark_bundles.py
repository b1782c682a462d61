"""A DataFrame's columns in a few bundles, which is how Spark turns them into Arrow fastest.

Numbers of one type go as one array a row, in about half the time that they take as columns. The
rest go as one struct, since PySpark calls the JVM for each column, and parses its name.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import NumericType, StructType

FEWEST_IN_ARRAY = 4


@dataclass(frozen=True)
class Bundles:
    names: list[str]
    places: list[list[int]]
    """For each bundle, the places of its columns among all."""
    builders: list[str]

    @classmethod
    def of(cls, schema: StructType) -> Bundles:
        by_type = defaultdict(list)
        for place, field in enumerate(schema):
            if isinstance(field.dataType, NumericType):
                by_type[field.dataType.simpleString()].append(place)
        arrays = [places for places in by_type.values() if len(places) >= FEWEST_IN_ARRAY]
        rest = sorted(set(range(len(schema))).difference(*arrays))
        structs = [rest] if rest else []
        builders = ["array"] * len(arrays) + ["struct"] * len(structs)
        return cls(schema.names, arrays + structs, builders)

    def select(self, frame: DataFrame) -> DataFrame:
        """The bundles, then each row's `position`."""
        plain = [f"c{place}" for place in range(len(self.names))]
        bundles = [
            f"{builder}({', '.join(plain[place] for place in places)}) AS bundle{number}"
            for number, (builder, places) in enumerate(zip(self.builders, self.places, strict=True))
        ]
        return frame.toDF(*plain).selectExpr(*bundles, "monotonically_increasing_id() AS position")

    def open(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The columns as they were."""
        columns: dict[int, pa.Array] = {}
        for places, bundle in zip(self.places, batch.columns, strict=False):
            opened = bundle.flatten() if pa.types.is_struct(bundle.type) else _columns_of(bundle)
            columns.update(zip(places, opened, strict=True))
        return pa.record_batch([columns[place] for place in sorted(columns)], self.names)


def _columns_of(arrays: pa.Array) -> list[pa.Array]:
    values, n_rows = arrays.flatten(), len(arrays)
    by_column = values.take(np.arange(len(values), dtype=np.int32).reshape(n_rows, -1).T.ravel())
    return [by_column[start : start + n_rows] for start in range(0, len(values), n_rows)]
