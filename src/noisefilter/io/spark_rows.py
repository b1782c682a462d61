"""Run this package's Arrow code over the rows of a Spark DataFrame."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from noisefilter.errors import InputError

Tables = Iterator[pa.Table]


def map_tables(
    rows: DataFrame, work: Callable[[Tables], Iterable[pa.Table]], schema: pa.Schema
) -> DataFrame:
    """`mapInArrow`, which by itself fails on names with a dot or a backtick."""
    names = rows.columns

    def on_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in work(pa.table(batch).rename_columns(names) for batch in batches):
            yield from table.combine_chunks().to_batches()

    renamed = rows.toDF(*(f"c{i}" for i in range(len(names))))
    return renamed.mapInArrow(on_batches, from_arrow_schema(schema, prefer_timestamp_ntz=True))


def gather(rows: DataFrame, work: Callable[[Tables], Iterable[Any]]) -> list:
    """What `work` makes of each partition. Errors come back as values, and so without a trace."""

    def packed(tables: Tables) -> Tables:
        try:
            found = list(work(tables))
        except InputError as error:
            found = [error]
            for _ in tables:  # Spark expects its input to be read to the end
                pass
        yield pa.table({"value": [pickle.dumps(found)]})

    partitions = map_tables(rows, packed, pa.schema({"value": pa.binary()})).collect()
    found = [value for row in partitions for value in pickle.loads(row[0])]
    for value in found:
        if isinstance(value, InputError):
            raise value
    return found


def quoted(name: str) -> str:
    """A column's name as Spark's parser takes it."""
    return "`" + name.replace("`", "``") + "`"
