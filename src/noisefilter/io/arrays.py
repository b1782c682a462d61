"""Small conversions of Arrow columns that every format needs."""

from __future__ import annotations

import json
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

NO_RECORDS = pa.array([], pa.string())


def as_bytes(records: pa.Array, newline: str = "\n") -> pa.Buffer:
    """The records end to end. Arrow already stores strings that way."""
    lines = whole(pc.binary_join_element_wise(records, "", newline))
    n_bytes = pc.sum(pc.binary_length(lines)).as_py()
    return lines.buffers()[2][:n_bytes] if n_bytes else pa.py_buffer(b"")


def as_text(column: pa.Array) -> pa.Array:
    """Any column as strings, with nested values as JSON and bytes as hexadecimal."""
    column = decoded(column)
    if pa.types.is_nested(column.type):
        show = to_json
    elif "binary" in str(column.type) or isinstance(column.type, pa.BaseExtensionType):
        show = _spelt
    else:
        return column.cast(pa.string())
    return pa.array([v if v is None else show(v) for v in column.to_pylist()], pa.string())


def decoded(column: pa.Array) -> pa.Array:
    """The values themselves, where a column holds their codes."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def to_json(value: object) -> str:
    """JSON, with strings for the values that it has no type for."""
    return json.dumps(value, ensure_ascii=False, default=_json_value)


def _json_value(value: object) -> object:
    is_whole = isinstance(value, Decimal) and value.as_tuple().exponent == 0
    return int(str(value)) if is_whole else _spelt(value)


def _spelt(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def is_number(column: pa.DataType) -> bool:
    """Integers, floats and decimals."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return any(test(column) for test in tests)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column in one piece."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def with_column(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    """The table with the column `name` replaced."""
    return table.set_column(table.schema.get_field_index(name), name, column)


def side_by_side(left: pa.Table, right: pa.Table) -> pa.Table:
    """The columns of both tables."""
    return pa.table(left.columns + right.columns, left.column_names + right.column_names)


def without(cells: pa.Array, values: Sequence[str]) -> pa.Array:
    """The cells, with nulls in place of these values."""
    return pc.if_else(pc.is_in(cells, pa.array(values, pa.string())), None, cells)
