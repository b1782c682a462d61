"""Spark's ML vectors as Arrow holds them, without pyspark."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError
from noisefilter.io.formats.text import offsets_of, whole

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_FIELDS = ["type", "size", "indices", "values"]
_MOST_COLUMNS = 20_000


def is_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and [field.name for field in kind] == _FIELDS


def sparse(size: int, offsets: np.ndarray, indices: np.ndarray, values: pa.Array) -> pa.Array:
    n_rows = len(offsets) - 1
    parts = [
        np.zeros(n_rows, np.int8),
        np.full(n_rows, size, np.int32),
        pa.ListArray.from_arrays(offsets, pa.array(indices, pa.int32())),
        pa.ListArray.from_arrays(offsets, values),
    ]
    return pa.StructArray.from_arrays(parts, _FIELDS)


def size_of(column: pa.ChunkedArray) -> int:
    _, size, _, values = whole(column).flatten()
    return pc.max(pc.coalesce(size, pc.list_value_length(values))).as_py() or 0


def as_matrix(column: pa.ChunkedArray, size: int) -> csr_matrix:
    from scipy.sparse import csr_matrix

    kind, _, indices, values = whole(column).flatten()
    lengths = pc.list_value_length(values).fill_null(0).to_numpy()
    offsets = offsets_of(lengths)
    positions = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    is_sparse = np.repeat(kind.fill_null(1).to_numpy() == 0, lengths)
    positions[is_sparse] = indices.flatten().to_numpy()
    if positions.max(initial=-1) >= size:
        raise InputError("Vectors of different lengths can only be written to .parquet.")
    data = values.flatten().to_numpy(zero_copy_only=False, writable=True)
    return csr_matrix((data, positions, offsets), shape=(len(column), size))


def side_by_side(table: pa.Table) -> csr_matrix:
    """Columns of numbers and vectors as one matrix, without its zeros."""
    from scipy.sparse import csr_matrix, hstack

    blocks = [
        as_matrix(column, size_of(column))
        if is_vector(column.type)
        else csr_matrix(column.cast(pa.float64(), safe=False).to_numpy()[:, None])
        for column in table.columns
    ]
    matrix = hstack(blocks, format="csr")
    matrix.eliminate_zeros()
    return matrix


def spread(table: pa.Table, sizes: dict[str, int]) -> pa.Table:
    """Give every element of the vectors named in `sizes` a column of its own."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name not in sizes:
            columns[name] = column
            continue
        if sizes[name] > _MOST_COLUMNS:
            raise InputError(
                f"The vectors in {name!r} would take {sizes[name]:,} columns. "
                "Write .parquet or .libsvm instead."
            )
        absent = column.is_null().to_numpy()
        for i, values in enumerate(as_matrix(column, sizes[name]).toarray(order="F").T, 1):
            columns[f"{name}_{i}"] = pa.array(values, mask=absent)
    return pa.table(columns)
