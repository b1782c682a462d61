"""Spark's ML vectors in formats that have only numbers."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from noisefilter.data.vectors import Vectors, is_vector
from noisefilter.errors import InputError
from noisefilter.io.arrays import whole

_MOST_COLUMNS = 20_000


def size_of(column: pa.ChunkedArray) -> int:
    """The length of the longest vector."""
    return int(Vectors(whole(column)).lengths.max(initial=0))


def as_matrix(table: pa.Table, name: str, size: int = 0) -> Any:
    """A column of numbers or vectors as a CSR matrix. A missing number is NaN."""
    from scipy.sparse import csr_array

    column = whole(table[name])
    if is_vector(column.type):
        return Vectors(column).to_sparse(size or size_of(column))
    try:
        return csr_array(column.cast(pa.float64()).to_numpy(zero_copy_only=False)[:, None])
    except pa.ArrowInvalid:
        raise InputError(
            f"The integers in {name!r} are too large for LIBSVM. Write .parquet or .csv instead."
        ) from None


def spread(table: pa.Table, sizes: dict[str, int]) -> pa.Table:
    """Give every element of the vectors named in `sizes` a column of its own."""
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name not in sizes:
            columns.append((name, column))
            continue
        if sizes[name] > _MOST_COLUMNS:
            raise InputError(
                f"The vectors in {name!r} would take {sizes[name]:,} columns. "
                "Write .parquet or .libsvm instead."
            )
        vectors = Vectors(whole(column))
        if (vectors.lengths != sizes[name]).any():
            raise InputError("Vectors of different lengths can only be written to .parquet.")
        for i, values in enumerate(vectors.to_dense(sizes[name]).T, 1):
            columns.append((f"{name}_{i}", pa.array(values, mask=vectors.missing)))
    return pa.table([column for _, column in columns], [name for name, _ in columns])
