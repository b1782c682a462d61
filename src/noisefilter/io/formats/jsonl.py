"""JSON Lines: one object a row."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from noisefilter.errors import InputError
from noisefilter.io.formats.text import (
    Scan,
    TextFormat,
    as_bytes,
    as_text,
    excerpt,
    is_number,
    to_json,
)


@dataclass(frozen=True, kw_only=True)
class JsonLines(TextFormat):
    schema: pa.Schema | None = None

    def settled(self, scan: Scan) -> Self:
        schemas = scan(lambda records: self.cells(records).schema)
        try:
            schema = pa.unify_schemas(
                [pa.schema(map(_as_written, schema)) for schema in schemas],
                promote_options="permissive",
            )
        except pa.ArrowException as error:
            raise InputError(f"A key must hold one type of value in every row: {error}") from None
        return replace(self, schema=pa.schema(_as_written(field, pa.string()) for field in schema))

    def cells(self, records: pa.Array) -> pa.Table:
        if self.schema is not None and not len(records):
            return self.schema.empty_table()
        with suppress(pa.ArrowInvalid):
            if len(cells := self._read(records)) == len(records):
                return cells
        try:
            return self._read(pa.array(map(_strict, records.to_pylist()), pa.string()))
        except pa.ArrowInvalid as error:
            cause = str(error).removeprefix("JSON parse error: ").partition(" in row ")[0]
            raise InputError(f"A key must hold one type of value in every row: {cause}.") from None

    def _read(self, records: pa.Array) -> pa.Table:
        text = as_bytes(records)
        return pyarrow.json.read_json(
            text,
            pyarrow.json.ReadOptions(use_threads=False, block_size=text.size + 1),
            pyarrow.json.ParseOptions(explicit_schema=self.schema),
        )

    def render(self, cells: pa.Table) -> pa.Array:
        parts = []
        for i, name in enumerate(cells.column_names):
            parts += [f"{', ' if i else '{'}{to_json(name)}: ", _values(cells[name])]
        return pc.binary_join_element_wise(*parts, "}", "")

    def relabel(self, records: pa.Array, column: str, labels: pa.Array) -> pa.Array:
        pairs = zip(records.to_pylist(), labels.to_pylist(), strict=True)
        return pa.array([to_json(json.loads(r) | {column: v}) for r, v in pairs], pa.string())


def _as_written(field: pa.Field, unknown: pa.DataType | None = None) -> pa.Field:
    """Undo Arrow's guess that a string is a time, and give always-null keys the type `unknown`."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct([_as_written(inner, unknown) for inner in field.type]))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_as_written(field.type.value_field, unknown)))
    if pa.types.is_null(field.type) and unknown is not None:
        return field.with_type(unknown)
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _strict(record: str) -> str:
    """Python writes NaN and Infinity, which are not JSON. They are read as missing."""
    with suppress(ValueError):
        if isinstance(row := json.loads(record, parse_constant=lambda name: None), dict):
            return to_json(row)
    raise InputError(f"JSON Lines has one whole object on each line; got {excerpt(record)}.")


def _values(column: pa.ChunkedArray) -> pa.Array:
    text = as_text(column)
    if pa.types.is_floating(column.type):
        text = pc.if_else(pc.is_nan(column), None, pc.replace_substring(text, "inf", "Infinity"))
    elif not (is_number(column.type) or pa.types.is_nested(column.type) or column.type == "bool"):
        distinct = pc.unique(text)
        quoted = pa.array(map(to_json, distinct.to_pylist()), pa.string())
        text = quoted.take(pc.index_in(text, distinct))
    return text.fill_null("null")
