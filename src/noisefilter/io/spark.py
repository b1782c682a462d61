"""Read and write on Spark, classic or over Spark Connect."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from noisefilter.data.vectors import is_vector
from noisefilter.engines.spark_types import arrow_type
from noisefilter.errors import InputError
from noisefilter.io.columns import NamedColumns
from noisefilter.io.connect import ServerLocation
from noisefilter.io.formats import extension, xlsx
from noisefilter.io.formats.base import RecordFormat, is_gzipped
from noisefilter.io.hadoop import HadoopLocation
from noisefilter.io.locations import LocalLocation, Location, is_uri
from noisefilter.io.options import ReadOptions
from noisefilter.io.reading import Reader
from noisefilter.io.spark_reading import SparkInput
from noisefilter.io.spark_rows import Tables, gather, map_tables
from noisefilter.io.spark_session import SHARED_PATHS
from noisefilter.io.writing import Writer


class SparkBackend:
    """Rows are a DataFrame, in which RECORD holds the text of the records."""

    def __init__(self, spark: SparkSession, path: str, *, is_remote: bool) -> None:
        self._spark, self._is_remote = spark, is_remote
        self.source = self.locate(path)
        self.skipped = Counter[str]()

    def locate(self, path: str) -> Location:
        """A path as Spark understands it. A Connect server must see this machine's paths too."""
        if self._is_remote:
            return (
                ServerLocation.of(self._spark, path) if is_uri(path) else LocalLocation(Path(path))
            )
        location = HadoopLocation.of(self._spark, path)
        local = location.local_path()
        return LocalLocation(local) if local else location

    def detect(self, options: ReadOptions) -> RecordFormat | None:
        """The input's format, or None for Parquet."""
        self._input = SparkInput(self._spark, self.source)
        return self._input.detect(options)

    def read(
        self, form: RecordFormat | None, options: ReadOptions
    ) -> tuple[DataFrame, NamedColumns, Reader | None]:
        """All rows, the columns that the options name, and the reader unless it is Parquet."""
        self._describe(f"read {self.source.name}")
        if form is None:
            rows = self._input.parquet()
            return rows, NamedColumns.of(options, rows.columns), None
        rows, reader = self._input.text(form, options, self.skipped)
        return rows, reader.columns, reader

    def sample(self, rows: DataFrame) -> pa.Table:
        """Some rows where the sizes of vectors are needed, and otherwise just the columns."""
        empty = pa.schema(arrow_type(rows.schema)).empty_table()
        has_vectors = any(map(is_vector, empty.schema.types))
        return pa.concat_tables((has_vectors and gather(rows.limit(100), list)) or [empty])

    def scan(self, rows: DataFrame, look: Callable[[pa.Table], Any]) -> list:
        """Apply `look` to every chunk of rows."""
        return gather(rows, lambda tables: map(look, tables))

    def write(self, rows: DataFrame, writer: Writer, draft: Location, name: str) -> None:
        """A folder of parts where the input is one, and otherwise a single file."""
        self._describe(f"write {name}")
        if isinstance(writer.target, xlsx.Xlsx):
            self._write_workbook(rows, writer, writer.target, draft)
            return
        if not draft.can_move:
            self._write_parts(rows, writer, draft, name)
            return
        staging, is_single = draft.parent(), not self.source.is_dir()
        assert staging is not None
        folder = staging.child("parts") if is_single else draft
        self._write_parts(rows.coalesce(1) if is_single else rows, writer, folder, name)
        parts = folder.children() if folder.exists() else []
        if not any(part.name.startswith("part-") for part in parts):
            raise InputError(f"Spark wrote {name} on another machine's disk. {SHARED_PATHS}")
        for part in parts:
            if part.name.startswith("."):  # a checksum, which would not follow its file
                part.move_to(staging.child(part.name))
            elif part.name.startswith("part-") and is_single:
                part.move_to(draft)
            elif part.name.startswith("part-") and writer.target is not None:
                part.move_to(folder.child(part.name.replace(".txt", extension(name))))

    def _write_parts(self, rows: DataFrame, writer: Writer, folder: Location, name: str) -> None:
        target = writer.target
        if target is None:
            if writer.reader is not None:
                schema = writer.table(self.sample(rows)[:0]).schema
                rows = map_tables(rows, lambda tables: map(writer.table, tables), schema)
            rows.write.parquet(folder.address())
            return

        def render(tables: Tables) -> Tables:
            header = [pa.array([target.header])] if target.header else []
            for records in chain(header, chain.from_iterable(map(writer.records, tables))):
                if target.encoding != "utf-8":
                    records = pa.array(text.encode(target.encoding) for text in records.to_pylist())
                yield pa.table({"value": records.cast(pa.binary())})

        lines = map_tables(rows, render, pa.schema({"value": pa.binary()}))
        lines.select(lines["value"].cast("string")).write.text(
            folder.address(),
            compression="gzip" if is_gzipped(name) else "none",
            lineSep=target.newline,
        )

    def _write_workbook(
        self, rows: DataFrame, writer: Writer, target: xlsx.Xlsx, draft: Location
    ) -> None:
        if not isinstance(draft, LocalLocation) or rows.count() >= xlsx.MOST_ROWS:
            raise InputError(
                f".xlsx is written on this machine, and holds {xlsx.MOST_ROWS:,} rows. "
                "Write .parquet or .csv instead."
            )
        chunks = self.scan(rows, lambda table: list(writer.records(table)))
        target.save(chain.from_iterable(chunks), Path(str(draft)))

    def _describe(self, job: str) -> None:
        if not self._is_remote:
            self._spark.sparkContext.setJobDescription(f"noisefilter: {job}")
