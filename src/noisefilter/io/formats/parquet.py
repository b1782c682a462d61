"""Parquet files on this machine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"


def size_in_memory(path: Path) -> int:
    """About how many bytes the file's columns take once they are read."""
    about = pq.read_metadata(path)
    groups = map(about.row_group, range(about.num_row_groups))
    columns = (group.column(i) for group in groups for i in range(about.num_columns))
    widths = {"BOOLEAN": 0, "INT64": 8, "INT96": 8, "DOUBLE": 8}
    return sum(
        max(column.total_uncompressed_size, column.num_values * widths.get(column.physical_type, 4))
        for column in columns
    )


def read(path: Path) -> pa.Table:
    """Spark's INT96 timestamps are instants, and as nanoseconds they would end in 2262."""
    with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        table = file.read()
        is_int96 = [column.physical_type == "INT96" for column in file.schema]
    if not any(is_int96):
        return table
    leaves = iter(is_int96)
    for at, field in enumerate(table.schema):
        instants = _as_instants(field, leaves)
        if instants == field:
            continue
        column = table[at].cast(instants.type)
        if pa.types.is_timestamp(field.type):
            column = _finest(column, pq.ParquetFile(path).read([field.name])[0])
        table = table.set_column(at, field.with_type(column.type), column)
    return table


def _as_instants(field: pa.Field, is_int96: Iterator[bool]) -> pa.Field:
    column = field.type
    if isinstance(column, pa.BaseExtensionType):
        _as_instants(field.with_type(column.storage_type), is_int96)
    elif pa.types.is_nested(column):
        inner = [_as_instants(column.field(i), is_int96) for i in range(column.num_fields)]
        if inner == [column.field(i) for i in range(column.num_fields)]:
            return field
        if pa.types.is_map(column):
            return field.with_type(pa.map_(*inner[0].type))
        return field.with_type(pa.struct(inner) if pa.types.is_struct(column) else pa.list_(*inner))
    elif next(is_int96):
        return field.with_type(pa.timestamp("us", column.tz or "UTC"))
    return field


def _finest(microseconds: pa.ChunkedArray, nanoseconds: pa.ChunkedArray) -> pa.ChunkedArray:
    """The nanoseconds if they say more and none has overflowed. Impala and Hive write such."""
    coarse, fine = (column.cast(pa.int64()) for column in (microseconds, nanoseconds))
    in_range = pc.all(pc.less(pc.abs(coarse), 2**63 // 1000)).as_py()
    if in_range and pc.any(pc.not_equal(pc.multiply(coarse, 1000), fine)).as_py():
        return fine.cast(pa.timestamp("ns", microseconds.type.tz))
    return microseconds


def with_metadata_of(source: pa.Schema, rows: pa.Table) -> pa.Table:
    """With the input's own fields and metadata, which tell Spark and pandas how to read it."""
    known = {field.name: field for field in source}
    fields = [known.get(field.name, field) for field in rows.schema]
    metadata = dict(source.metadata or {})
    if len(fields) > len(known):  # Spark would not see a column that its schema lacks
        metadata.pop(_SPARK_SCHEMA, None)
    return pa.Table.from_arrays(rows.columns, schema=pa.schema(fields, metadata))


def write(tables: Iterable[pa.Table], path: Path) -> None:
    """Write one or more tables of one schema as a file."""
    first = next(tables := iter(tables))
    # Floats seldom repeat, and trying a dictionary on them doubles the time of a write.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(path, first.schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
