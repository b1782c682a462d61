"""Between a column of any Arrow type and the few types that the pipeline computes on."""

from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from noisefilter.data.objects import OBJECT, as_feature, object_array


def readable(column: pa.Array | pa.ChunkedArray, as_key: bool) -> pa.Array:
    """The same values in one piece, under a type that all of Arrow's functions take."""
    if isinstance(column, pa.ChunkedArray):
        pieces = column.chunks or [pa.nulls(0, column.type)]
        column = pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces)
    if types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if column.type == pa.uuid():
        column = object_array(column.to_pylist())
    if column.type == OBJECT:
        return column if as_key else as_feature(column)
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    return column if column.type == (kind := common_type(column.type)) else column.cast(kind)


def common_type(kind: pa.DataType) -> pa.DataType:
    """The type itself, or one that holds the same values and has more functions."""
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, common_type(kind.value_type), kind.ordered)
    if types.is_list(kind) or types.is_large_list(kind):
        field = kind.value_field.with_type(common_type(kind.value_type))
        return pa.list_(field) if types.is_list(kind) else pa.large_list(field)
    if types.is_struct(kind):
        return pa.struct([field.with_type(common_type(field.type)) for field in kind])
    return {
        pa.string_view().id: pa.large_string(),
        pa.binary_view().id: pa.large_binary(),
        pa.float16().id: pa.float32(),
    }.get(kind.id, kind)


def typed_like(values: pa.ChunkedArray, given: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo `readable`, for values that were taken from the column `given`."""
    kind = given.type
    if types.is_dictionary(kind):  # under the same categories, in their order
        categories = given.unify_dictionaries().chunk(0).dictionary
        plain = readable(categories, as_key=True)
        unseen = values.cast(plain.type).drop_null().unique()
        unseen = unseen.filter(pc.invert(pc.is_in(unseen, plain)))  # a fitted filter's suggestions
        categories = pa.concat_arrays([categories, unseen.cast(categories.type)])
        plain = pa.concat_arrays([plain, unseen])
        codes = pc.index_in(values.cast(plain.type), plain).cast(kind.index_type)
        from_codes = pa.DictionaryArray.from_arrays
        return pa.chunked_array(
            [from_codes(c, categories, ordered=kind.ordered) for c in codes.chunks]
        )
    if types.is_run_end_encoded(kind):
        return pc.run_end_encode(values.cast(kind.value_type), run_end_type=kind.run_end_type)
    return plain_values(values).cast(kind)


def plain_values(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Objects under Arrow's own type for them, or as text where it has none."""
    if values.type != OBJECT:
        return values
    objects = values.to_pylist()
    if all(value is None or isinstance(value, UUID) for value in objects):
        return pa.chunked_array([pa.array([v and v.bytes for v in objects], pa.uuid())])
    return pa.chunked_array([[None if v is None else str(v) for v in objects]], pa.string())


def keep_rows(column: pa.ChunkedArray, mask: pa.Array) -> pa.ChunkedArray:
    """`column.filter(mask)`, which Arrow lacks for views and runs."""
    try:
        return column.filter(mask)
    except pa.ArrowNotImplementedError:
        edges = np.flatnonzero(np.diff(mask.to_numpy(False), prepend=False, append=False))
        runs = [part for start, stop in edges.reshape(-1, 2) for part in column[start:stop].chunks]
        return pa.chunked_array([pa.concat_arrays(runs)] if runs else [], column.type)
