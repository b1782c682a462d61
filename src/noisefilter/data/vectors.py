"""Array and ML vector columns. In Arrow, an ML vector is the struct `VECTOR`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError

VECTOR = pa.struct(
    [
        pa.field("type", pa.int8(), nullable=False),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.field("element", pa.int32(), nullable=False))),
        ("values", pa.list_(pa.field("element", pa.float64(), nullable=False))),
    ]
)
SPARSE, DENSE = 0, 1


def is_vector(column: pa.DataType) -> bool:
    """Whether a column holds ML vectors."""
    return pa.types.is_struct(column) and column.names == VECTOR.names


class Vectors:
    """The stored numbers of a column, whichever way each row holds them."""

    def __init__(self, column: pa.Array) -> None:
        self.missing = column.is_null().to_numpy(False)
        self.sparse = np.zeros(len(column), bool)
        values, size = column, np.zeros(len(column), np.int64)
        if pa.types.is_struct(column.type):
            kind, sizes, self._indices, values = column.flatten()
            self.sparse = kind.fill_null(DENSE).to_numpy() == SPARSE
            size = sizes.fill_null(0).to_numpy()
        self.stored = pc.list_value_length(values).fill_null(0).to_numpy()
        self.lengths = np.where(self.sparse, size, self.stored)[~self.missing]
        self.values = values.flatten().cast(pa.float64(), safe=False).to_numpy(False)

    def to_dense(self, width: int) -> np.ndarray:
        if not (self.sparse.any() or self.missing.any()):
            return self.values.reshape(len(self.stored), width)
        dense = np.zeros((len(self.stored), width))
        dense[np.repeat(np.arange(len(dense)), self.stored), self._columns(width)] = self.values
        dense[self.missing] = np.nan
        return dense

    def to_sparse(self, width: int) -> Any:
        from scipy.sparse import csr_array

        parts = self.values, self._columns(width), _offsets(self.stored)
        matrix = csr_array(parts, shape=(len(self.stored), width), copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix

    def _columns(self, width: int) -> np.ndarray:
        starts = np.repeat(_offsets(self.stored)[:-1], self.stored)
        columns = np.arange(len(self.values), dtype=np.int32) - starts
        if self.sparse.any():
            columns[np.repeat(self.sparse, self.stored)] = self._indices.filter(
                self.sparse
            ).flatten()
        if len(columns) and not 0 <= columns.min() <= columns.max() < width:
            raise InputError(f"A sparse vector of length {width} has an index outside it.")
        return columns


def from_dense(lists: pa.Array) -> pa.Array:
    nothing = (pa.nulls(len(lists), VECTOR[part].type) for part in ("size", "indices"))
    parts = np.full(len(lists), DENSE, np.int8), *nothing, lists.cast(VECTOR["values"].type)
    return pa.StructArray.from_arrays(parts, fields=list(VECTOR), mask=lists.is_null())


def from_matrix(matrix: Any) -> pa.Array:
    n_rows, width = matrix.shape
    if isinstance(matrix, np.ndarray):
        return from_dense(
            pa.ListArray.from_arrays(_offsets(np.full(n_rows, width)), matrix.ravel())
        )
    lengths = np.diff(matrix.indptr)
    return _assemble(np.full(n_rows, width), lengths, matrix.indices, lengths, matrix.data)


def from_objects(rows: Sequence[Any], name: Hashable) -> pa.Array:
    """Lists, NumPy arrays, rows of SciPy matrices and Spark's vectors, in any mix."""
    sizes, n_indices = np.full(len(rows), -1), np.zeros(len(rows), np.int64)
    missing = np.zeros(len(rows), bool)
    indices, values = [np.empty(0, np.int32)], []
    try:
        for at, row in enumerate(rows):
            numbers = getattr(row, "array", row)  # a DenseVector's own
            if type(numbers) not in (np.ndarray, list, tuple):
                if row is None or row is np.nan:
                    missing[at], numbers = True, ()
                elif hasattr(row, "tocsr") or hasattr(row, "indices"):
                    sizes[at], set_columns, numbers = _sparse_parts(row)
                    n_indices[at] = len(set_columns)
                    indices.append(set_columns)
            values.append(numbers)
        n_values = np.fromiter(map(len, values), np.int64, len(values))
        flat = np.concatenate(values, dtype=np.float64, casting="unsafe").reshape(n_values.sum())
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name!r} must hold vectors or flat lists of numbers ({error}). "
            "For strings and dates, use a DataFrame with a column each."
        ) from None
    return _assemble(sizes, n_indices, np.concatenate(indices), n_values, flat, missing)


def _sparse_parts(row: Any) -> tuple[int, np.ndarray, np.ndarray]:
    if hasattr(row, "tocsr"):
        row = row.reshape(1, -1).tocsr()
        return row.shape[1], row.indices, row.data
    return row.size, row.indices, row.values


def _assemble(
    sizes: np.ndarray,
    n_indices: np.ndarray,
    indices: np.ndarray,
    n_values: np.ndarray,
    values: np.ndarray,
    missing: np.ndarray | None = None,
) -> pa.Array:
    """A size of -1 marks a dense row."""
    parts = [
        pa.array(np.where(sizes < 0, DENSE, SPARSE), pa.int8()),
        pa.array(sizes, pa.int32()),
        pa.ListArray.from_arrays(_offsets(n_indices), indices.astype(np.int32), VECTOR[2].type),
        pa.ListArray.from_arrays(_offsets(n_values), values, VECTOR[3].type),
    ]
    mask = None if missing is None else pa.array(missing)
    return pa.StructArray.from_arrays(parts, fields=list(VECTOR), mask=mask)


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
