"""Read and write one file in memory, with no JVM."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.errors import InputError
from noisefilter.io import memory
from noisefilter.io.arrays import NO_RECORDS, decoded, whole, with_column
from noisefilter.io.columns import RECORD, NamedColumns
from noisefilter.io.formats import HEAD_BYTES, detect, parquet
from noisefilter.io.formats.base import NO_ROWS, RecordFormat, in_chunks, is_gzipped, open_file
from noisefilter.io.formats.xlsx import Xlsx, is_workbook
from noisefilter.io.locations import LocalLocation, Location
from noisefilter.io.options import ReadOptions
from noisefilter.io.reading import Reader, infer_reader
from noisefilter.io.spool import Spool
from noisefilter.io.writing import Writer

_MOST_THREADS = 8  # each holds a chunk's cells


class LocalBackend:
    """Rows are an Arrow table, in which RECORD numbers the records of a `Spool`."""

    def __init__(self, path: str, stack: ExitStack, n_threads: int | None = None) -> None:
        self.source = self.locate(path)
        self.skipped = Counter[str]()
        self._stack, self._n_threads = stack, min(n_threads or pa.cpu_count(), _MOST_THREADS)
        self._spool: Spool | None = None
        self._schema = pa.schema([])

    def locate(self, path: str) -> LocalLocation:
        """A path on this machine."""
        return LocalLocation(Path(path))

    def detect(self, options: ReadOptions) -> RecordFormat | None:
        """The input's format, or None for Parquet."""
        if not self.source.path.is_file():
            raise InputError(f"{self.source} is a pipe or a device. Save its rows to a file first.")
        with open_file(self.source.path, "rb") as stream:
            head = stream.read(HEAD_BYTES)
        return Xlsx.of(self.source.path, options) if is_workbook(head) else detect(head, options)

    def read(
        self, form: RecordFormat | None, options: ReadOptions
    ) -> tuple[pa.Table, NamedColumns, Reader | None]:
        """All rows, the columns that the options name, and the reader unless it is Parquet."""
        path = self.source.path
        if form is None:
            memory.check_fits(path.name, parquet.size_in_memory(path))
            table = parquet.read(path)
            self._schema = table.schema
            return table, NamedColumns.of(options, table.column_names), None
        memory.check_fits(path.name, path.stat().st_size)
        self._spool = spool = Spool(self._chunks(form), self._stack)
        if not len(spool):
            raise InputError(NO_ROWS)
        reader = infer_reader(form, options, self._scan_records)
        return self._parse(reader, spool, bool(options.trained_kinds)), reader.columns, reader

    def _chunks(self, form: RecordFormat) -> Iterator[pa.Array]:
        unpacked = 0
        for records in in_chunks(form.load(self.source.path, self.skipped)):
            memory.check_fits(self.source.name, unpacked := unpacked + records.nbytes)
            yield records

    def _scan_records(self, look: Callable[[pa.Array], Any]) -> list:
        spool = self._spool
        assert spool is not None
        with ThreadPoolExecutor(self._n_threads) as pool:
            return list(pool.map(lambda at: look(spool[at]), range(len(spool))))

    def _parse(self, reader: Reader, spool: Spool, is_new_batch: bool) -> pa.Table:
        schema = reader.parse(NO_RECORDS).drop_columns(RECORD).schema
        shrink: dict[Hashable, Callable[[pa.Array], pa.Array]] = {}
        if len(spool) > 1:
            first = reader.parse(spool[0])
            for name in reader.columns.features_in(schema):
                if first[name].type == pa.int64():
                    shrink[name] = memory.narrowed
                elif first[name].type in (pa.string(), pa.float64()) and memory.repeats(
                    first[name]
                ):
                    shrink[name] = memory.coded
            del first
            if not is_new_batch:  # which may lack the class that a filter suggests
                shrink[reader.columns.label] = memory.coded

        def parse(records: pa.Array) -> list[pa.Array]:
            rows = reader.parse(records)
            return [shrink.get(name, whole)(whole(rows[name])) for name in schema.names]

        pieces = zip(*self._scan_records(parse), strict=True)
        fields, columns = zip(*map(memory.joined, pieces, schema), strict=True)
        numbers = pa.array(np.arange(spool.starts[-1], dtype=np.min_scalar_type(-spool.starts[-1])))
        pa.default_memory_pool().release_unused()
        return pa.table(list(columns), pa.schema(fields)).append_column(RECORD, numbers)

    def sample(self, rows: pa.Table) -> pa.Table:
        """The first rows, as a `Writer` takes them."""
        return next(self._pieces(rows[:100]))

    def scan(self, rows: pa.Table, look: Callable[[pa.Table], Any]) -> list:
        """Apply `look` to every chunk of rows, as a `Writer` takes them."""
        return list(map(look, self._pieces(rows)))

    def write(self, rows: pa.Table, writer: Writer, draft: Location, name: str) -> None:
        """Write the output `name` to its draft."""
        path, pieces = Path(str(draft)), self._pieces(rows)
        if writer.target is None:
            parquet.write(map(writer.table, pieces), path)
        else:
            records = chain.from_iterable(map(writer.records, pieces))
            writer.target.save(records, path, compressed=is_gzipped(name))

    def _pieces(self, rows: pa.Table) -> Iterator[pa.Table]:
        """At least one table, with the text of the records in place of their numbers."""
        if self._spool is None:
            yield parquet.with_metadata_of(self._schema, rows)
            return
        numbers = rows[RECORD].to_numpy()
        ends = np.searchsorted(numbers, self._spool.starts)
        for at in np.flatnonzero(np.diff(ends)).tolist() or [0]:
            start, end = ends[at : at + 2]
            records = self._spool[at].take(numbers[start:end] - self._spool.starts[at])
            some = with_column(rows[start:end], RECORD, records)
            yield pa.table(list(map(decoded, some.columns)), some.column_names)
