"""From the records of a file to typed columns, in the same way here and on Spark."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError
from noisefilter.io import inference
from noisefilter.io.arrays import NO_RECORDS, as_text, without
from noisefilter.io.cell_types import NO_CATEGORY
from noisefilter.io.columns import RECORD, NamedColumns, plain
from noisefilter.io.formats.base import RecordFormat, Scan
from noisefilter.io.inference import CellProfile, Conversion
from noisefilter.io.options import ReadOptions
from noisefilter.names import TRUE_LABEL

MOST_CLASSES = 20_000  # more than any filter accepts


@dataclass(frozen=True)
class Reader:
    """All that is needed to read any records of one file."""

    format: RecordFormat
    columns: NamedColumns
    conversions: dict[str, Conversion]
    """For the columns of strings."""
    missing: tuple[str, ...]
    spellings: dict[Any, str]
    """How the file writes each class."""

    def parse(self, records: pa.Array) -> pa.Table:
        """The typed columns that learners get, and the records beside them."""
        cells = self.format.for_learners(self.format.cells(records))
        typed = [self.typed(cells, name) for name in cells.column_names]
        return pa.table([*typed, records], [*cells.column_names, RECORD])

    def typed(self, cells: pa.Table, name: str) -> pa.Array:
        """One column as learners get it."""
        convert = self.conversions.get(name)
        return convert(cells[name], self.missing) if convert else cells[name]

    def for_output(self, cells: pa.Table, name: str) -> pa.Array:
        """One column for a format with types, with the units and spellings that learners lose."""
        column, convert = cells[name], self.conversions.get(name)
        if convert is None or name in self.format.stored_as_text:
            return column
        if not (convert.has_unit or convert.cell_type in ("category", "text")):
            return convert(column, self.missing)
        if self.format.padded:
            column = pc.utf8_trim_whitespace(column)
        return without(column, [*(NO_CATEGORY * (convert.cell_type != "text")), *self.missing])

    def spell(self, labels: pa.Array) -> pa.Array:
        """Classes as strings, the way that the file writes them."""
        classes = pa.array(self.spellings, labels.type)
        spelt = pa.array(self.spellings.values(), pa.string()).take(pc.index_in(labels, classes))
        return pc.coalesce(spelt, as_text(labels))


def infer_reader(form: RecordFormat, options: ReadOptions, scan: Scan) -> Reader:
    """Look at every record, and settle how each column is read."""
    form = form.settled(scan)
    schema = form.cells(NO_RECORDS).schema
    if RECORD in schema.names:
        raise InputError(f"The name {RECORD} is taken. Rename that column.")
    columns = NamedColumns.of(options, schema.names, form.default_label, form.extra_columns)
    strings = [field.name for field in schema if field.type == pa.string()]
    labels = [name for name in strings if name in (columns.label, TRUE_LABEL, columns.checked)]
    keys = {*labels, columns.group, columns.source}
    missing = tuple(options.missing)

    def look(records: pa.Array) -> tuple[list[CellProfile], list[str]]:
        cells = form.cells(records)
        profiles = [inference.profile(cells[n], missing, is_label=n in keys) for n in strings]
        classes = pc.unique(cells[columns.label]) if columns.label in labels else NO_RECORDS
        return profiles, classes.drop_null()[:MOST_CLASSES].to_pylist()

    chunks = scan(look)
    seen = {name: reduce(add, (found[i] for found, _ in chunks)) for i, name in enumerate(strings)}
    if columns.label in labels:  # they are compared, so they are read alike
        seen |= dict.fromkeys(labels, reduce(add, (seen[name] for name in labels)))
    # Left by a separator at the end of each row, or by a gap in a sheet.
    nameless = {f"c{position}" for position in range(1, len(schema) + 1)}
    unused = [name for name in strings if name in nameless and not seen[name].n_cells]
    unused += form.not_features
    if columns.features is None:
        unused = [name for name in unused if name not in (*keys, *columns.text)]
        columns = replace(columns, exclude=[*columns.exclude, *unused])

    features = set(options.trained_kinds or columns.features_in(schema))
    conversions = _conversions(form, options, columns, seen, features, keys)
    if columns.label not in labels:
        return Reader(form, columns, conversions, missing, {})
    written = sorted({cell for _, cells in chunks for cell in cells}, key=lambda c: (len(c), c))
    convert = replace(conversions[columns.label], respellings=_composed(written))
    conversions |= dict.fromkeys(labels, convert)
    values = convert(pa.array(written, pa.string()), missing).to_pylist()
    spellings = dict(zip(reversed(values), reversed(written), strict=True))
    spellings.pop(None, None)
    if columns.label not in (*columns.categorical, *form.declared_text):
        _check_letter_case(columns.label, sorted(spellings))
    return Reader(form, columns, conversions, missing, spellings)


def _conversions(
    form: RecordFormat,
    options: ReadOptions,
    columns: NamedColumns,
    seen: dict[str, CellProfile],
    features: set,
    keys: set,
) -> dict[str, Conversion]:
    options = replace(options, decimal=options.decimal or inference.decimal_mark([*seen.values()]))

    trained = {**(options.trained_kinds or {}), columns.label: options.trained_label_kind}

    def conversion(name: str) -> Conversion:
        is_declared, kind = name in form.declared_text, trained.get(name)
        if kind in ("number", "time") and not seen[name].n_cells:
            return Conversion("integer" if kind == "number" else "time")
        if kind == "text" or name in columns.text or (is_declared and name not in keys):
            return Conversion("text")
        as_written = Conversion("text" if is_declared else "category")
        if name in columns.categorical:
            return as_written
        if kind == "category" and name not in keys:
            return inference.as_categories(seen[name])
        if kind == "category":
            return as_written
        try:
            found = inference.decide(name, seen[name], options)
        except InputError:
            if name in features:
                raise
            return as_written
        return as_written if name in keys and found.cell_type in ("category", "text") else found

    return {name: conversion(name) for name in seen}


def _composed(labels: list[str]) -> dict[str, str]:
    """An accent is one character or two by the system that saved it, and the class is the same."""
    trimmed = {label.strip() for label in labels}
    composed = {label: unicodedata.normalize("NFC", label) for label in trimmed}
    return {label: to for label, to in composed.items() if to != label and to in trimmed}


def _check_letter_case(column: str, classes: list[Any]) -> None:
    """'Cat' beside 'cat' would be filtered as a rare class, but 'A' and 'a' may be two letters."""
    first: dict[str, str] = {}
    for label in classes:
        is_word = isinstance(label, str) and len(label) > 1
        if is_word and first.setdefault(plain(label), label) != label:
            raise InputError(
                f"The labels {first[plain(label)]!r} and {label!r} differ only in case or encoding."
                f"\nSpell them alike or, if they are two classes, pass --categorical {column!r}."
            )
