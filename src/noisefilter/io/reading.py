"""From the records of a text file to typed columns, in the same way here and on Spark."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError
from noisefilter.io import inference
from noisefilter.io.columns import RECORD, NamedColumns, ReadOptions, plain
from noisefilter.io.formats.text import Scan, TextFormat, with_column
from noisefilter.names import TRUE_LABEL

_MOST_SPELLINGS = 20_000  # past any number of classes that a filter accepts


@dataclass(frozen=True)
class Reader:
    format: TextFormat
    roles: NamedColumns
    kinds: dict[str, str]
    missing: tuple[str, ...]
    spellings: dict[Any, str]  # how the file writes each class
    respellings: dict[str, dict[str, str]]  # by column, for the learners only

    def typed(self, cells: pa.Table, records: pa.Array, each: Callable = map) -> pa.Table:
        columns = each(partial(self.column, cells), cells.column_names)
        return pa.table([*columns, records], [*cells.column_names, RECORD])

    def column(self, cells: pa.Table, name: str) -> pa.Array:
        if name not in self.kinds:
            return cells[name]
        column = inference.convert(cells[name], self.kinds[name], self.missing)
        if usual := self.respellings.get(name):
            respelled = pa.array(usual.values()).take(pc.index_in(column, pa.array(usual)))
            return pc.coalesce(respelled, column)
        return column

    def as_written(self, rows: pa.Table, cells: pa.Table) -> pa.Table:
        """Typed rows, with the spellings of their own cells again."""
        for name in self.respellings:
            rows = with_column(rows, name, inference.convert(cells[name], "text", self.missing))
        return rows

    def parse(self, records: pa.Array) -> pa.Table:
        return self.typed(self.format.cells(records), records)

    def spell(self, labels: pa.Array) -> pa.Array:
        if self.roles.label not in self.kinds:
            return labels
        classes = pa.array(self.spellings, labels.type)
        return pa.array(self.spellings.values(), pa.string()).take(pc.index_in(labels, classes))


def survey(
    form: TextFormat, request: ReadOptions, scan_cells: Scan, each: Callable = map
) -> Reader:
    """Look at every cell, and settle each column's kind. `each` may map in threads."""
    schema = form.cells(pa.array([], pa.string())).schema
    roles = NamedColumns.of(request, schema.names, form.default_label)
    labels = (roles.label, TRUE_LABEL)
    names = [field.name for field in schema if field.type == pa.string()]
    missing = tuple(request.missing)

    def examine(cells: pa.Table) -> tuple[list[inference.CellProfile], list[str]]:
        found = each(lambda n: inference.examine(cells[n], missing, is_label=n in labels), names)
        written = pc.unique(cells[roles.label]) if roles.label in names else pa.array([])
        return list(found), written.drop_null()[:_MOST_SPELLINGS].to_pylist()

    chunks = scan_cells(examine)
    seen = {name: reduce(add, (found[i] for found, _ in chunks)) for i, name in enumerate(names)}
    mark = inference.decimal_mark(list(seen.values()), request)

    def kind_of(name: str) -> str:
        if name == TRUE_LABEL and roles.label in seen:
            name = roles.label  # the two are compared, so they are read alike
        if name in roles.categorical or (name in form.categorical and name not in labels):
            return "text"
        try:
            return inference.decide(name, seen[name], mark, request)
        except InputError:
            if roles.is_feature(name):
                raise
            return "text"

    if TRUE_LABEL in seen and roles.label in seen:
        seen[roles.label] += seen[TRUE_LABEL]
    nameless = f"c{len(schema)}"
    if nameless in seen and not seen[nameless].n_cells:  # left by a separator at each row's end
        roles = replace(roles, exclude=[*roles.exclude, nameless])
    settled = {name: kind_of(name) for name in names}
    written = sorted({cell for _, cells in chunks for cell in cells}, key=lambda c: (len(c), c))
    values = inference.convert(
        pa.array(written, pa.string()), settled.get(roles.label, "text"), missing
    )
    spellings: dict[Any, str] = {}
    for value, cell in zip(values.to_pylist(), written, strict=True):
        if value is not None:
            spellings.setdefault(value, cell)
    if roles.label not in roles.categorical:
        _check_letter_case(roles.label, spellings)
    learnt = (name for name in names if roles.is_feature(name) and name not in roles.categorical)
    respellings = {name: usual for name in learnt if (usual := inference.respellings(seen[name]))}
    return Reader(form, roles, settled, missing, spellings, respellings)


def _check_letter_case(column: str, spellings: dict[Any, str]) -> None:
    """'Cat' beside 'cat' would be filtered as a rare class, but 'AA' and 'Aa' are genotypes."""
    first: dict[str, str] = {}
    for label in spellings:
        is_word = isinstance(label, str) and len(label) > 1
        if is_word and first.setdefault(plain(label), label) != label:
            raise InputError(
                f"The labels {first[plain(label)]!r} and {label!r} differ only in case or encoding."
                f"\nSpell them alike or, if they are two classes, pass --categorical {column!r}."
            )
