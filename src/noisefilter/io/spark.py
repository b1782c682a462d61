"""Read and write on Spark. Text is parsed and rendered by the code that the local path uses."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from noisefilter.engines.spark_arrow import arrow_type
from noisefilter.errors import InputError
from noisefilter.io.columns import NamedColumns, ReadOptions
from noisefilter.io.formats import HEAD_BYTES, detect
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.formats.text import NO_ROWS, NOT_UTF8, TextFormat, in_chunks
from noisefilter.io.formats.vectors import is_vector
from noisefilter.io.hadoop import HadoopLocation
from noisefilter.io.locations import LocalLocation, Location
from noisefilter.io.reading import Reader, survey
from noisefilter.io.writing import Writer, extension, is_gzipped

Batches = Iterator[pa.RecordBatch]


class SparkBackend:
    def __init__(self, spark: SparkSession, path: str) -> None:
        self.spark = spark
        self.source = self.location(path)
        self._root = HadoopLocation.of(spark, path)
        self._parts: list[HadoopLocation] = []
        spark.conf.set("spark.sql.session.timeZone", "UTC")

    def location(self, path: str) -> Location:
        location = HadoopLocation.of(self.spark, path)
        local = location.local_path()
        return LocalLocation(local) if local else location

    def detect(self, request: ReadOptions) -> TextFormat | None:
        self._parts = list(self._root.parts())
        first = next((part for part in self._parts if part.head(1)), None)
        form = detect(first.head(HEAD_BYTES) if first else b"", request)
        if isinstance(form, Delimited) and form.header:
            expected = form.header.lstrip("\ufeff").encode().splitlines()
            reach = len(form.header.encode()) + 65_536
            for part in self._parts:
                head = part.head(reach).removeprefix("\ufeff".encode())
                if head and not set(expected) <= set(head.splitlines()):
                    raise InputError(f"{part} does not have the same header as {first}.")
        return form

    def read(
        self, form: TextFormat | None, request: ReadOptions
    ) -> tuple[DataFrame, NamedColumns, Reader | None]:
        self.spark.sparkContext.setJobDescription(f"noisefilter: read {self._root.name}")
        if form is None:
            rows = self._in_order(self.spark.read.parquet(self._pattern(), mergeSchema=True))
            return rows, NamedColumns.of(request, rows.columns), None
        return self._read_text(form, request)

    def _read_text(
        self, form: TextFormat, request: ReadOptions
    ) -> tuple[DataFrame, NamedColumns, Reader]:
        lines = self._lines(form)
        form = form.settled(lambda look: _scan(lines, form, look))
        reader = survey(
            form, request, lambda look: _scan(lines, form, lambda r: look(form.cells(r)))
        )

        def parse(batches: Batches) -> Batches:
            for records in _records(batches, reader.format):
                yield from reader.parse(records).combine_chunks().to_batches()

        schema = reader.parse(pa.array([], pa.string())).schema
        rows = lines.mapInArrow(parse, from_arrow_schema(schema, prefer_timestamp_ntz=True))
        return rows, reader.roles, reader

    def _pattern(self) -> str:
        return re.sub(r"[][{}*?\\]", r"\\\g<0>", str(self._root))

    def _lines(self, form: TextFormat) -> DataFrame:
        def load() -> DataFrame:
            options = {"lineSep": form.newline[-1], "recursiveFileLookup": "true"}
            return self.spark.read.options(**options).text(self._pattern())

        if isinstance(form, Delimited):
            quotes = F.length("value") - F.length(F.replace("value", F.lit('"')))
            if not load().filter(F.contains("value", F.lit('"')) & (quotes % 2 == 1)).isEmpty():
                # A quoted cell may span lines, and a split must not fall inside it.
                for setting in ("maxPartitionBytes", "openCostInBytes"):
                    self.spark.conf.set(f"spark.sql.files.{setting}", "1p")
        return self._in_order(load()).select(F.col("value").cast("binary"))

    def _in_order(self, rows: DataFrame) -> DataFrame:
        """Spark lists parts by size. Order them by name, as if they were one file."""
        if len(self._parts) == 1:
            return rows
        keys = {
            "__file__": F.col("_metadata.file_path"),
            "__block__": F.col("_metadata.file_block_start"),
            "__row__": F.monotonically_increasing_id(),
        }
        keyed = rows.select("*", *(key.alias(name) for name, key in keys.items()))
        blocks = keyed.repartitionByRange(rows.rdd.getNumPartitions() or 1, "__file__", "__block__")
        return blocks.sortWithinPartitions(*keys).drop(*keys)

    def sample(self, rows: DataFrame) -> pa.Table:
        """Some rows where the sizes of vectors are needed, and otherwise just the columns."""
        empty = _empty(rows)
        if not any(map(is_vector, empty.schema.types)):
            return empty

        def pack(batches: Batches) -> Batches:
            yield _packed([pa.Table.from_batches([batch]) for batch in batches])

        found = _unpacked(_map(rows.limit(100), pack, "value binary"))
        return pa.concat_tables(found) if found else empty

    def distinct(self, rows: DataFrame, name: str) -> list:
        column = "`" + name.replace("`", "``") + "`"
        return [row[0] for row in rows.select(column).distinct().collect()]

    def write(self, rows: DataFrame, writer: Writer, draft: Location, name: str) -> None:
        """A folder of parts where the input is one, and otherwise a single file."""
        self.spark.sparkContext.setJobDescription(f"noisefilter: write {name}")
        single = not self.source.is_dir()
        folder = draft.sibling("parts") if single else draft
        rows = rows.coalesce(1) if single else rows
        if writer.target is None:
            self._as_table(rows, writer).write.parquet(folder.address())
        else:
            _as_lines(rows, writer, writer.target.header).write.text(
                folder.address(),
                compression="gzip" if is_gzipped(name) else "none",
                lineSep=writer.target.newline,
            )
        for part in folder.children():
            if part.name.startswith("."):  # a checksum, which would not follow its file
                part.move_to(draft.sibling(part.name))
            elif part.name.startswith("part-") and single:
                part.move_to(draft)
            elif part.name.startswith("part-") and writer.target is not None:
                part.move_to(part.sibling(part.name.replace(".txt", extension(name))))

    def _as_table(self, rows: DataFrame, writer: Writer) -> DataFrame:
        if writer.reader is None:
            return rows

        def convert(batches: Batches) -> Batches:
            for batch in batches:
                yield from writer.table(pa.table(batch)).combine_chunks().to_batches()

        schema = writer.table(_empty(rows)).schema
        return _map(rows, convert, from_arrow_schema(schema, prefer_timestamp_ntz=True))


def _map(rows: DataFrame, work: Callable[[Batches], Batches], schema: Any) -> DataFrame:
    """`mapInArrow`, which by itself fails on names with a dot or a backtick."""
    names = rows.columns

    def renamed(batches: Batches) -> Batches:
        return work(batch.rename_columns(names) for batch in batches)

    return rows.toDF(*(f"c{i}" for i in range(len(names)))).mapInArrow(renamed, schema)


def _empty(rows: DataFrame) -> pa.Table:
    return pa.schema(arrow_type(rows.schema)).empty_table()


def _as_lines(rows: DataFrame, writer: Writer, header: str) -> DataFrame:
    def render(batches: Batches) -> Batches:
        if header:
            yield pa.record_batch({"value": [header]})
        for batch in batches:
            for records in writer.records(pa.table(batch)):
                yield pa.record_batch({"value": records})

    return _map(rows, render, "value string")


def _records(batches: Batches, form: TextFormat) -> Iterator[pa.Array]:
    end = form.newline[-1]
    lines = (line.decode() + end for batch in batches for line in batch[0].to_pylist())
    return in_chunks(form.records(lines))


def _scan(lines: DataFrame, form: TextFormat, look: Callable[[pa.Array], Any]) -> list:
    """Apply `look` to every chunk. Errors come back as values, and so without a JVM trace."""

    def scan(batches: Batches) -> Batches:
        try:
            yield _packed([look(records) for records in _records(batches, form)])
        except (InputError, UnicodeDecodeError) as error:
            yield _packed([error if isinstance(error, InputError) else InputError(NOT_UTF8)])
            for _ in batches:  # Spark expects its input to be read to the end
                pass

    found = _unpacked(lines.mapInArrow(scan, "value binary"))
    for value in found or [InputError(NO_ROWS)]:
        if isinstance(value, InputError):
            raise value
    return found


def _packed(values: list) -> pa.RecordBatch:
    return pa.record_batch({"value": [pickle.dumps(values)]})


def _unpacked(rows: DataFrame) -> list:
    return [value for row in rows.collect() for value in pickle.loads(row[0])]
