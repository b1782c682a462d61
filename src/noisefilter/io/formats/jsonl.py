"""JSON Lines: one object a row."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from noisefilter.display import shorten
from noisefilter.errors import InputError
from noisefilter.io.arrays import as_bytes, as_text, decoded, is_number, to_json
from noisefilter.io.formats.base import RecordFormat, Scan

_PAST_INT64 = r"[:,\[]\s*-?(9\d{18}|\d{20,})\s*[,}\]]"  # Arrow would round them to floats
_LARGE_INTEGER = pa.decimal128(38, 0)
_PUNCTUATION = re.compile(r"\s*[{:,]\s*")

Types = dict[str, pa.DataType | None]
"""The type of each key's values, or None where no one type holds them all."""


@dataclass(frozen=True, kw_only=True)
class JsonLines(RecordFormat):
    """Each key is a column. One with values of several types is read as text, as in CSV."""

    has_types = True

    schema: pa.Schema | None = None
    spelt_out: frozenset[str] = frozenset()
    """Keys whose values Arrow can read only as strings."""

    def settled(self, scan: Scan) -> Self:
        """With every key of the file, and its type."""
        types: Types = {}
        for found in scan(_types_in):
            types |= {key: _common(types.get(key, pa.null()), new) for key, new in found.items()}
        schema = pa.schema(
            _as_written(pa.field(key, pa.string() if found is None else found), pa.string())
            for key, found in types.items()
        )
        return replace(
            self,
            schema=schema,
            spelt_out=frozenset(key for key in types if types[key] in (None, _LARGE_INTEGER)),
            stored_as_text=frozenset(field.name for field in schema if field.type == pa.string()),
        )

    def cells(self, records: pa.Array) -> pa.Table:
        """A column for each key of the file."""
        assert self.schema is not None
        if not len(records):
            return self.schema.empty_table()
        if not self.spelt_out:
            with suppress(pa.ArrowInvalid):
                return _read(records, self.schema)
        rows = list(map(_parse, records.to_pylist()))
        for row in rows:
            for key in self.spelt_out & row.keys():
                row[key] = row[key] if isinstance(row[key], str | None) else to_json(row[key])
        return _read(pa.array(map(to_json, rows), pa.string()), self.schema)

    def render(self, cells: pa.Table) -> pa.Array:
        """Every object has every key."""
        return pc.binary_join_element_wise("{", _members(cells), "}", "")

    def relabel(self, records: pa.Array, column: str, labels: pa.Array) -> pa.Array:
        """The other values stay as they are spelt."""
        edited = []
        for record, label in zip(records.to_pylist(), _values(labels).to_pylist(), strict=True):
            if spans := [span for key, span in _value_spans(record) if key == column]:
                edited.append(record[: spans[-1][0]] + label + record[spans[-1][1] :])
            else:
                alone = pa.table({column: labels[len(edited) :][:1]})
                edited.append(self.append(pa.array([record]), alone)[0].as_py())
        return pa.array(edited, pa.string())

    def append(self, records: pa.Array, added: pa.Table) -> pa.Array:
        """The objects' own values stay as they are spelt."""
        unclosed = pc.replace_substring_regex(records, r"\s*}\s*$", "")
        comma = pc.if_else(pc.ends_with(unclosed, "{"), "", ", ")
        return pc.binary_join_element_wise(unclosed, comma, _members(added), "}", "")


def _read(records: pa.Array, schema: pa.Schema | None = None) -> pa.Table:
    # Arrow's reader takes objects wherever they stand, and crashes on a first line of null.
    if not pc.all(pc.match_substring_regex(records, r"^\s*{.*}\s*$")).as_py():
        raise pa.ArrowInvalid
    text = as_bytes(records)
    table = pyarrow.json.read_json(
        text,
        pyarrow.json.ReadOptions(use_threads=False, block_size=text.size + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema),
    )
    if len(table) != len(records):
        raise pa.ArrowInvalid
    return table


def _parse(record: str) -> dict[str, Any]:
    """Half an emoji, as programs write where they cut a text, is read as a question mark."""
    with suppress(ValueError, RecursionError):
        row = json.loads(record)
        if "\\ud" in record.lower():
            row = json.loads(to_json(row).encode(errors="replace"))
        if isinstance(row, dict):
            return row
    raise InputError(f"JSON Lines has one whole object on each line; got {shorten(record)!r}.")


def _types_in(records: pa.Array) -> Types:
    if not pc.any(pc.match_substring_regex(records, _PAST_INT64)).as_py():
        with suppress(pa.ArrowInvalid):
            return {field.name: _as_written(field).type for field in _read(records).schema}
    columns: dict[str, list] = {}
    for row in map(_parse, records.to_pylist()):
        for key, value in row.items():
            columns.setdefault(key, []).append(value)
    return {key: _type_of(values) for key, values in columns.items()}


def _type_of(values: list) -> pa.DataType | None:
    with suppress(pa.ArrowException, TypeError, OverflowError):
        found = pa.array(values).type
        # Python's True passes for a number, and JSON's does not.
        _read(pa.array([to_json({"": value}) for value in values]), pa.schema({"": found}))
        return found
    are_integers = all(v is None or (type(v) is int and abs(v) < 10**38) for v in values)
    return _LARGE_INTEGER if are_integers else None


def _common(one: pa.DataType | None, other: pa.DataType | None) -> pa.DataType | None:
    if one is None or other is None:
        return None
    if _LARGE_INTEGER in (one, other):
        return _LARGE_INTEGER if {one, other} <= {_LARGE_INTEGER, pa.int64(), pa.null()} else None
    with suppress(pa.ArrowException):
        both = [pa.schema({"": found}) for found in (one, other)]
        return pa.unify_schemas(both, promote_options="permissive").types[0]
    return None


def _as_written(field: pa.Field, unknown: pa.DataType | None = None) -> pa.Field:
    """Undo Arrow's guess that a string is a time, and give always-null keys the type `unknown`."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct([_as_written(inner, unknown) for inner in field.type]))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_as_written(field.type.value_field, unknown)))
    if pa.types.is_null(field.type) and unknown is not None:
        return field.with_type(unknown)
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _value_spans(record: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each key of an object, and where its value lies."""
    decoder, at, key = json.JSONDecoder(), 0, ""
    while (gap := _PUNCTUATION.match(record, at)) and record[gap.end()] != "}":
        found, at = decoder.raw_decode(record, gap.end())
        if ":" in gap[0]:
            yield key, (gap.end(), at)
        else:
            key = found


def _members(cells: pa.Table) -> pa.Array:
    pairs = (
        pc.binary_join_element_wise(to_json(name), _values(column), ": ")
        for name, column in zip(cells.column_names, cells.columns, strict=True)
    )
    return pc.binary_join_element_wise(*pairs, ", ")


def _values(column: pa.Array) -> pa.Array:
    column = decoded(column)
    text = as_text(column)
    if pa.types.is_floating(column.type):
        text = pc.replace_substring_regex(
            text, r"^-?\d+$", r"\0.0"
        )  # or they come back as integers
        text = pc.if_else(pc.is_nan(column), None, pc.replace_substring(text, "inf", "Infinity"))
    elif not (is_number(column.type) or pa.types.is_nested(column.type) or column.type == "bool"):
        distinct = pc.unique(text)
        quoted = pa.array(map(to_json, distinct.to_pylist()), pa.string())
        text = quoted.take(pc.index_in(text, distinct))
    return text.fill_null("null")
