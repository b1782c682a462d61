"""From filtered rows to the content of an output file, in the same way here and on Spark."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.data.vectors import is_vector
from noisefilter.io.arrays import NO_RECORDS, as_text, is_number, side_by_side, whole, with_column
from noisefilter.io.columns import RECORD
from noisefilter.io.formats import vectors
from noisefilter.io.formats.base import RecordFormat, Scan
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.formats.libsvm import Libsvm
from noisefilter.io.inference import MOST_CATEGORIES
from noisefilter.io.reading import MOST_CLASSES, Reader
from noisefilter.names import TRUE_LABEL

_CLASS_COLUMNS = (TRUE_LABEL, "suggested_label")
_ROWS_AT_A_TIME = 20_000
_CELLS_AT_A_TIME = 2_000_000


@dataclass(frozen=True)
class Writer:
    """Turns rows of one shape into one output. None stands for Parquet, as reader or target."""

    reader: Reader | None
    target: RecordFormat | None
    label: str
    relabeled: bool
    added: tuple[str, ...] = ()
    """The columns that the input's records lack."""
    keeps_records: bool = False
    """The output is in the input's own format, so records are edited and not written anew."""
    vector_sizes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        sample: pa.Table,
        scan: Scan,
        *,
        reader: Reader | None,
        target: RecordFormat | None,
        label: str,
        relabeled: bool = False,
    ) -> Writer:
        """A writer for rows like `sample`. `scan` looks at them all."""
        own = reader.parse(NO_RECORDS).column_names if reader else sample.column_names
        added = tuple(name for name in sample.column_names if name not in own)
        keeps_records = reader is not None and target is reader.format
        writer = cls(reader, target, label, relabeled, added, keeps_records)
        if target is None or (keeps_records and not added):
            return writer
        if not (keeps_records or isinstance(target, Libsvm)):
            table = writer.table(sample)
            names = (column.name for column in table.schema if is_vector(column.type))
            writer = replace(writer, vector_sizes={n: vectors.size_of(table[n]) for n in names})

        def distinct() -> dict[str, list[str]]:
            return writer._categories(scan)

        if keeps_records:
            target = target.widened(writer._added(sample[:0]).schema, distinct)
        else:
            if isinstance(target, Libsvm) and (ours := {*_CLASS_COLUMNS} & {*sample.column_names}):
                target.widened(sample.select(sorted(ours)).schema, distinct)
            target = target.describing(writer.table(sample[:0]).schema, label, distinct)
            if reader and writer._keeps_cells and not (reader.format.header or added):
                target = replace(target, header="")
        return replace(writer, target=target)

    def table(self, rows: pa.Table) -> pa.Table:
        """The output's columns."""
        if reader := self.reader:
            cells = reader.format.cells(_records(rows))
            columns = cells
            if not self._keeps_cells:
                columns = pa.table({n: reader.for_output(cells, n) for n in cells.column_names})
            if self.relabeled:
                own = columns[self.label]
                new = self._labels(rows[self.label]).cast(own.type)
                labels = pc.if_else(self._changed(cells, rows), new, own)
                columns = with_column(columns, self.label, labels)
            rows = side_by_side(columns, self._added(rows))
        return vectors.spread(rows, self.vector_sizes) if self.vector_sizes else rows

    def records(self, rows: pa.Table) -> Iterator[pa.Array]:
        """The output's records, a bounded number at a time."""
        assert self.target is not None
        width = rows.num_columns + sum(self.vector_sizes.values())
        step = max(1, min(_ROWS_AT_A_TIME, _CELLS_AT_A_TIME // width))
        for start in range(0, len(rows), step):
            some = rows.slice(start, step)
            yield whole(
                self._edited(some) if self.keeps_records else self.target.render(self.table(some))
            )

    def _edited(self, rows: pa.Table) -> pa.Array:
        assert self.reader is not None
        records, form = _records(rows), self.reader.format
        if self.relabeled and (changed := self._changed(form.cells(records), rows)).true_count:
            labels = whole(self._labels(rows[self.label].filter(changed)))
            edited = form.relabel(records.filter(changed), self.label, labels)
            records = pc.replace_with_mask(records, changed, whole(edited))
        return form.append(records, self._added(rows)) if self.added else records

    @property
    def _keeps_cells(self) -> bool:
        """Between CSV and TSV, no cell needs a type."""
        source = self.reader and self.reader.format
        return isinstance(source, Delimited) and isinstance(self.target, Delimited)

    def _added(self, rows: pa.Table) -> pa.Table:
        return pa.table(
            {n: self._labels(rows[n]) if n in _CLASS_COLUMNS else rows[n] for n in self.added}
        )

    def _labels(self, labels: pa.Array) -> pa.Array:
        """Classes in the file's own spelling, wherever the output holds them as strings."""
        assert self.reader is not None
        form = self.reader.format
        if form.has_types:
            is_spelt = self.label in form.stored_as_text
        else:
            is_spelt = self.keeps_records or self._keeps_cells
        return self.reader.spell(labels) if is_spelt else labels

    def _changed(self, cells: pa.Table, rows: pa.Table) -> pa.Array:
        assert self.reader is not None
        before, after = self.reader.typed(cells, self.label), rows[self.label]
        return whole(pc.coalesce(pc.not_equal(before, after), pc.is_valid(after)))

    def _categories(self, scan: Scan) -> dict[str, list[str]]:
        """The values of the labels, and of the other plain columns that have few."""

        def most(name: str) -> int:
            return MOST_CLASSES if name in (self.label, *_CLASS_COLUMNS) else MOST_CATEGORIES

        def look(rows: pa.Table) -> dict[str, list[str]]:
            table = self._added(rows) if self.keeps_records else self.table(rows)
            return {
                name: pc.unique(as_text(column)).drop_null()[: most(name) + 1].to_pylist()
                for name, column in zip(table.column_names, table.columns, strict=True)
                if most(name) == MOST_CLASSES
                or not (is_number(column.type) or pa.types.is_nested(column.type))
            }

        found: dict[str, set[str]] = {}
        for chunk in scan(look):
            for name, values in chunk.items():
                found.setdefault(name, set()).update(values)
        return {name: sorted(values) for name, values in found.items() if len(values) <= most(name)}


def _records(rows: pa.Table) -> pa.Array:
    return whole(rows[RECORD]).cast(pa.string()) if len(rows) else NO_RECORDS
