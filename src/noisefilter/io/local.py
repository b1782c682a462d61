"""Read and write one file in memory, with no JVM."""

from __future__ import annotations

import gzip
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from noisefilter.errors import InputError
from noisefilter.io.columns import NamedColumns, ReadOptions
from noisefilter.io.formats import HEAD_BYTES, detect
from noisefilter.io.formats.text import NO_ROWS, NOT_UTF8, TextFormat, as_bytes, in_chunks
from noisefilter.io.locations import LocalLocation, Location
from noisefilter.io.reading import Reader, survey
from noisefilter.io.writing import Writer, is_gzipped


class LocalBackend:
    def __init__(self, path: str) -> None:
        self.source = self.location(path)
        self._schema = pa.schema([])

    def location(self, path: str) -> LocalLocation:
        return LocalLocation(Path(path))

    def _open(self, mode: str, **settings: Any) -> IO:
        opener: Any = gzip.open if is_gzipped(self.source.name) else open
        return opener(self.source.path, mode, **settings)

    def detect(self, request: ReadOptions) -> TextFormat | None:
        with self._open("rb") as stream:
            return detect(stream.read(HEAD_BYTES), request)

    def read(
        self, form: TextFormat | None, request: ReadOptions
    ) -> tuple[pd.DataFrame, NamedColumns, Reader | None]:
        if form is None:
            with pq.ParquetFile(self.source.path) as file:
                roles, reader = NamedColumns.of(request, file.schema_arrow.names), None
                table = file.read()
        else:
            table, reader = self._read_text(form, request)
            roles = reader.roles
        self._schema = table.schema
        frame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
        return frame, roles, reader

    def _read_text(self, form: TextFormat, request: ReadOptions) -> tuple[pa.Table, Reader]:
        try:
            with self._open("rt", encoding="utf-8-sig", newline="") as lines:
                chunks = list(in_chunks(form.records(lines)))
        except UnicodeDecodeError:
            raise InputError(NOT_UTF8) from None
        if not chunks:
            raise InputError(NO_ROWS)
        form = form.settled(lambda look: in_threads(look, chunks))
        cells = pa.concat_tables(in_threads(form.cells, chunks))
        reader = survey(form, request, lambda look: [look(cells)], in_threads)
        records = pa.chunked_array(chunks).cast(pa.large_string())  # together they may pass 2 GB
        return reader.typed(cells, records, in_threads), reader

    def sample(self, rows: pd.DataFrame) -> pa.Table:
        return self._to_arrow(rows.head(100))

    def distinct(self, rows: pd.DataFrame, name: str) -> list:
        return pc.unique(pa.array(rows[name])).to_pylist()

    def write(self, rows: pd.DataFrame, writer: Writer, draft: Location, name: str) -> None:
        table = self._to_arrow(rows)
        if writer.target is None:
            pq.write_table(writer.table(table), str(draft), use_dictionary=_not_floats(table))
            return
        newline = writer.target.newline
        with pa.output_stream(str(draft), "gzip" if is_gzipped(name) else None) as stream:
            if writer.target.header:
                stream.write((writer.target.header + newline).encode())
            for records in writer.records(table):
                stream.write(as_bytes(records, newline))

    def _to_arrow(self, rows: pd.DataFrame) -> pa.Table:
        """With the input's own types and metadata, which tell Spark and pandas how to read it."""
        table = pa.Table.from_pandas(rows, preserve_index=False)
        known = {field.name: field for field in self._schema}
        fields = [known.get(field.name, field) for field in table.schema]
        metadata = dict(self._schema.metadata or {})
        if len(fields) > len(known):  # Spark would not see a column that its schema lacks
            metadata.pop(b"org.apache.spark.sql.parquet.row.metadata", None)
        return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, metadata))


def _not_floats(table: pa.Table) -> list[str]:
    """Floats seldom repeat, and trying a dictionary on them doubles the time of a write."""
    return [field.name for field in table.schema if not pa.types.is_floating(field.type)]


def in_threads(work: Callable, items: Iterable) -> list:
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))
