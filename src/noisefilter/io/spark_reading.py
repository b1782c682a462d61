"""Read a file or a folder of parts on Spark, with the parsers that are used in memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from noisefilter.errors import InputError
from noisefilter.io.arrays import NO_RECORDS
from noisefilter.io.folders import data_files, partition_types
from noisefilter.io.formats import HEAD_BYTES, detect, split_lines
from noisefilter.io.formats.base import (
    BYTE_ORDER_MARK,
    NO_ROWS,
    RecordFormat,
    Skipped,
    decoding,
    in_chunks,
)
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.formats.xlsx import is_workbook
from noisefilter.io.locations import Location, as_pattern
from noisefilter.io.options import ReadOptions
from noisefilter.io.reading import Reader, infer_reader
from noisefilter.io.spark_rows import Tables, gather, map_tables, quoted
from noisefilter.io.spark_session import configure

_BYTES_A_TASK = 64 << 20
_FEWEST_TASKS = 8
# In SQL, since PySpark's functions serve either classic sessions or Connect's in one process.
_MAY_RUN_ON = """contains(value, '"') AND (
    (length(value) - length(replace(value, '"'))) % 2 = 1 OR contains(value, r'\\"'))"""


class SparkInput:
    """The files of one input."""

    def __init__(self, spark: SparkSession, source: Location) -> None:
        self._spark, self._source, self._files = spark, source, data_files(source)
        self._partitions = partition_types(source, self._files) if source.is_dir() else {}
        self._pattern = as_pattern(source)

    def detect(self, options: ReadOptions) -> RecordFormat | None:
        """The format of the first file, which the others must share."""
        first = next((file for file in self._files if file.head(1)), None)
        head = first.head(HEAD_BYTES) if first else b""
        if is_workbook(head):
            raise InputError("Spark cannot read .xlsx. Give one file, and local paths only.")
        form = detect(head, options)
        if form and "\n".encode(form.encoding) != b"\n":
            raise InputError(f"Spark cannot find the lines of {form.encoding}. Save it as UTF-8.")
        if form and (form.header or form.n_title_lines):
            for file in self._files[1:]:
                if not _starts_alike(file, form):
                    raise InputError(f"{file} does not have the same header as {first}.")
        return form

    def parquet(self) -> DataFrame:
        """The rows of Parquet files."""
        rows = self._in_order(self._spark.read.parquet(self._pattern, mergeSchema=True))
        types = {name: to for name, to in self._partitions.items() if name in rows.columns}
        return rows.withColumns({name: rows[quoted(name)].cast(to) for name, to in types.items()})

    def text(
        self, form: RecordFormat, options: ReadOptions, skipped: Skipped
    ) -> tuple[DataFrame, Reader]:
        """The rows of text files, with the values of partition folders as their last cells."""
        lines = self._lines(form)
        partitions = pa.schema(dict.fromkeys(lines.columns[3:], pa.string()))
        records = partial(_records, form)

        def scan(look: Callable[[pa.Array], Any]) -> list:
            def look_at_partition(tables: Tables) -> list[tuple[list, Skipped]]:
                counts = Counter[str]()
                return [(list(map(look, records(tables, counts))), counts)]

            found = gather(lines, look_at_partition)
            skipped.clear()
            skipped.update(sum((counts for _, counts in found), Counter()))
            if not (results := [result for chunks, _ in found for result in chunks]):
                raise InputError(NO_ROWS)
            return results

        widened = form
        if partitions.names:
            widened = replace(form.widened(partitions, dict), extra_columns=tuple(partitions.names))
        reader = infer_reader(widened, options, scan)
        schema = reader.parse(NO_RECORDS).schema
        rows = map_tables(lines, lambda t: map(reader.parse, records(t, Counter())), schema)
        return rows, reader

    def _lines(self, form: RecordFormat) -> DataFrame:
        """Each line, its file's hash, whether its split is the file's first, and its partitions."""

        def load() -> DataFrame:
            return self._spark.read.text(
                self._pattern, lineSep=form.newline[-1], recursiveFileLookup=not self._partitions
            )

        if isinstance(form, Delimited) and not load().filter(_MAY_RUN_ON).isEmpty():
            # A quoted cell may span lines, and a split must not fall inside it.
            whole_files = {"files.maxPartitionBytes": "1p", "files.openCostInBytes": "1p"}
            if not configure(self._spark, whole_files):
                raise InputError(
                    "This server could cut the input inside a quoted cell. Use Parquet."
                )
        lines = load()
        own = getattr(form, "names", ())
        return self._in_order(
            lines,
            "binary(value) AS value",
            "xxhash64(_metadata.file_path) AS __file__",
            "_metadata.file_block_start = 0 AS __is_start__",
            *(quoted(name) for name in lines.columns[1:] if name not in own),
        )

    def _in_order(self, rows: DataFrame, *columns: str) -> DataFrame:
        """Spark lists parts by size. Order them by name, as if they were one file."""
        columns = columns or ("*",)
        if len(self._files) == 1:
            return rows.selectExpr(*columns)
        keys = {
            "__path__": "_metadata.file_path",
            "__block__": "_metadata.file_block_start",
            "__row__": "monotonically_increasing_id()",
        }
        keyed = rows.selectExpr(*columns, *(f"{key} AS {name}" for name, key in keys.items()))
        n_bytes = sum(file.size() for file in self._files)
        n_tasks = max(min(len(self._files), _FEWEST_TASKS), n_bytes // _BYTES_A_TASK)
        blocks = keyed.repartitionByRange(n_tasks, "__path__", "__block__")
        return blocks.sortWithinPartitions(*keys).drop(*keys)


def _starts_alike(file: Location, form: RecordFormat) -> bool:
    head = file.head(4 * len(form.header) + 65_536).decode(form.encoding, "replace")
    lines = split_lines(head.removeprefix(BYTE_ORDER_MARK), form.newline)[form.n_title_lines :]
    header = [line.rstrip("\r\n") for line in lines[: len(form.header_lines)]]
    # Without a header, nothing would show whether the first lines are a title here too.
    return not head or (bool(form.header) and header == form.header_lines)


def _records(form: RecordFormat, tables: Tables, skipped: Skipped) -> Iterator[pa.Array]:
    """The records of one partition, which holds splits of one or more files."""
    for (_, is_start, *values), runs in groupby(_runs(form, tables), itemgetter(0)):
        lines = chain.from_iterable(lines for _, lines in runs)
        below = form.below_header(lines, skipped) if is_start[1] else lines
        for records in in_chunks(form.records(below, skipped)):
            added = {name: pa.repeat(pa.scalar(v, pa.string()), len(records)) for name, v in values}
            yield form.append(records, pa.table(added)) if added else records


def _runs(form: RecordFormat, tables: Tables) -> Iterator[tuple[tuple, list[str]]]:
    """Lines that follow each other in one file, after the other columns of `_lines`."""
    end = form.newline[-1]
    for table in filter(len, tables):
        changes = np.diff(table[1].to_numpy()).astype(bool) | np.diff(table[2].to_numpy())
        for start, stop in pairwise([0, *np.flatnonzero(changes) + 1, len(table)]):
            key = tuple(table.drop_columns("value")[start : start + 1].to_pylist()[0].items())
            with decoding(form.encoding):
                lines = [v.decode(form.encoding) + end for v in table[0][start:stop].to_pylist()]
            yield key, lines
