"""From filtered rows to the content of an output file, in the same way here and on Spark."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError
from noisefilter.io.columns import RECORD
from noisefilter.io.formats import vectors
from noisefilter.io.formats.arff import Arff
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.formats.jsonl import JsonLines
from noisefilter.io.formats.libsvm import Libsvm
from noisefilter.io.formats.text import TextFormat, whole, with_column
from noisefilter.io.reading import Reader
from noisefilter.names import TRUE_LABEL

_FORMATS: dict[str, TextFormat | None] = {
    ".parquet": None,
    ".csv": Delimited(),
    ".tsv": Delimited(separator="\t"),
    ".jsonl": JsonLines(),
    ".ndjson": JsonLines(),
    ".json": JsonLines(),
    ".libsvm": Libsvm(),
    ".svm": Libsvm(),
    ".arff": Arff(),
    ".dat": Arff(),
}
_ROWS_AT_A_TIME = 20_000
_CELLS_AT_A_TIME = 2_000_000


def is_gzipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def extension(path: str) -> str:
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix


def output_format(path: str, input_path: str, source: TextFormat | None) -> TextFormat | None:
    """The format that `path` asks for, None being Parquet. It is `source` wherever that fits."""
    suffix = extension(path)
    if suffix == extension(input_path) and (suffix != ".parquet" or source is None):
        target = source
    elif suffix in _FORMATS:
        target = _FORMATS[suffix]
    else:
        raise InputError(
            f"The extension of {path} names no format. Use the input's, or one of "
            f"{', '.join(_FORMATS)}."
        )
    if target is None and is_gzipped(path):
        raise InputError(f"Parquet is compressed already. Leave .gz off {path}.")
    separators = {getattr(form, "separator", None) for form in (source, target)}
    return source if type(source) is type(target) and len(separators) == 1 else target


@dataclass(frozen=True)
class Writer:
    reader: Reader | None  # None for Parquet input
    target: TextFormat | None
    relabeled: bool
    added: tuple[str, ...] = ()
    vector_sizes: tuple[tuple[str, int], ...] = ()

    @classmethod
    def of(
        cls,
        sample: pa.Table,
        distinct: Callable[[str], list],
        *,
        reader: Reader | None,
        target: TextFormat | None,
        label: str,
        relabeled: bool,
    ) -> Writer:
        """A writer for rows like `sample`. `distinct` lists the values in a column of them all."""
        own = reader.parse(pa.array([], pa.string())).column_names if reader else []
        added = tuple(name for name in sample.column_names if reader and name not in own)
        writer = cls(reader, target, relabeled, added)
        if target is None or writer.keeps_records:
            return writer
        if isinstance(target, Libsvm):
            if added:
                raise InputError(f"LIBSVM has no location for {added[0]}. Write .parquet or .csv.")
            return replace(writer, target=Libsvm(default_label=label))
        sizes = tuple(
            (field.name, vectors.size_of(sample[field.name]))
            for field in sample.schema
            if vectors.is_vector(field.type)
        )
        writer = replace(writer, vector_sizes=sizes)
        schema = writer.table(sample[:0]).schema
        if isinstance(target, Arff):
            variants = reader.respellings if reader else {}
            target = Arff.describing(
                schema, label, lambda name: [*distinct(name), *variants.get(name, ())]
            )
        elif isinstance(target, Delimited):
            source = reader.format if reader else None
            nameless = isinstance(source, Delimited) and not source.header and not added
            target = replace(target, names=tuple(schema.names))
            mark = "\ufeff" if target.header.startswith("\ufeff") else ""
            target = replace(target, header="" if nameless else mark + target.header_line())
        return replace(writer, target=target)

    @property
    def keeps_records(self) -> bool:
        return self.reader is not None and self.target == self.reader.format and not self.added

    def table(self, rows: pa.Table) -> pa.Table:
        """The output's columns: as written where the output can hold that, else as typed."""
        reader = self.reader
        if reader and (
            isinstance(reader.format, JsonLines)
            or (isinstance(reader.format, Delimited) and type(self.target) is Delimited)
        ):
            cells = _cells(reader, rows)
            if self.relabeled:
                label = reader.roles.label
                new = reader.spell(rows[label]).cast(cells[label].type)
                changed = _changed(reader, cells, rows)
                cells = with_column(cells, label, pc.if_else(changed, new, cells[label]))
            for name in self.added:
                is_class = name in (TRUE_LABEL, "suggested_label")
                cells = cells.append_column(
                    name, reader.spell(rows[name]) if is_class else rows[name]
                )
            rows = cells
        elif reader:
            if reader.respellings:
                rows = reader.as_written(rows, _cells(reader, rows))
            rows = rows.drop_columns([RECORD])
        return vectors.spread(rows, dict(self.vector_sizes)) if self.vector_sizes else rows

    def records(self, rows: pa.Table) -> Iterator[pa.Array]:
        assert self.target is not None
        width = rows.num_columns + sum(size for _, size in self.vector_sizes)
        step = max(1, min(_ROWS_AT_A_TIME, _CELLS_AT_A_TIME // width))
        if self.keeps_records and not self.relabeled:
            rows = rows.select([RECORD])
        for start in range(0, len(rows), step):
            some = rows.slice(start, step)
            yield whole(
                self._kept(some) if self.keeps_records else self.target.render(self.table(some))
            )

    def _kept(self, rows: pa.Table) -> pa.Array:
        assert self.reader is not None
        records, form, label = _records(rows), self.reader.format, self.reader.roles.label
        if not self.relabeled:
            return records
        changed = _changed(self.reader, form.cells(records), rows)
        if not changed.true_count:
            return records
        labels = whole(self.reader.spell(rows[label].filter(changed)))
        edited = form.relabel(records.filter(changed), label, labels)
        return pc.replace_with_mask(records, changed, whole(edited))


def _records(rows: pa.Table) -> pa.Array:
    # Concatenating starts a slice's offsets at 0, so that they fit 32 bits.
    return pa.concat_arrays(rows[RECORD].chunks or [pa.array([], pa.string())]).cast(pa.string())


def _cells(reader: Reader, rows: pa.Table) -> pa.Table:
    starts = range(0, len(rows) or 1, _ROWS_AT_A_TIME)
    return pa.concat_tables(
        reader.format.cells(_records(rows.slice(at, _ROWS_AT_A_TIME))) for at in starts
    )


def _changed(reader: Reader, cells: pa.Table, rows: pa.Table) -> pa.Array:
    label = reader.roles.label
    return whole(pc.not_equal(reader.column(cells, label), rows[label]).fill_null(False))
