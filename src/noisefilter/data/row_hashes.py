"""A row's encoded features as 64 bits, the same whether they are stored dense or sparse."""

from typing import Any

import numpy as np
from numpy import uint64

from noisefilter.jit import kernel, step


def hash_rows(features: Any, columns: range | None = None) -> np.ndarray:
    """The sum of a term for each of these columns, so that a column's can be taken off again."""
    start, stop = (0, features.shape[1]) if columns is None else (columns.start, columns.stop)
    hashes = np.zeros(features.shape[0], uint64)
    if isinstance(features, np.ndarray):
        by_column = features.strides[0] < features.strides[1]
        flat = _read_only(features.ravel("F" if by_column else "C"))
        _add_dense(flat, features.shape[1], by_column, start, stop, hashes)
    else:
        starts, indices = (
            features.indptr.astype(np.int64),
            features.indices.astype(np.int32, copy=False),
        )
        _add_sparse(_read_only(features.data), indices, starts, start, stop, hashes)
    return hashes


def n_repeated(hashes: np.ndarray) -> int:
    in_order = np.sort(hashes)
    return int(np.count_nonzero(in_order[1:] == in_order[:-1]))


def _read_only(values: np.ndarray) -> np.ndarray:
    view = values.astype(np.float64, copy=False).view()
    view.flags.writeable = False  # Numba would compile once more for read-only input
    return view


@kernel
def _add_dense(
    values: np.ndarray, width: int, by_column: bool, start: int, stop: int, hashes: np.ndarray
) -> None:
    n_rows = len(hashes)
    if by_column:
        for column in range(start, stop):
            of_column = values[column * n_rows :]
            for row in range(n_rows):
                hashes[row] += _term(of_column[row], column)
    else:
        for row in range(n_rows):
            of_row, total = values[row * width + start :], uint64(0)
            for offset in range(stop - start):
                total += _term(of_row[offset], start + offset)
            hashes[row] = total


@kernel
def _add_sparse(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, start: int, stop: int,
    hashes: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(hashes)):
        for at in range(starts[row], starts[row + 1]):
            if start <= columns[at] < stop:
                hashes[row] += _term(values[at], columns[at])


@step
def _term(value: float, column: int) -> Any:
    """Zero for 0.0 and -0.0, and one value for every NaN."""
    bits = np.float64(value + 0.0).view(uint64) if value == value else uint64(1)
    bits = (bits ^ bits >> uint64(32)) * (uint64(2 * column + 1) * uint64(0x9E3779B97F4A7C15))
    return (bits ^ bits >> uint64(29)) * uint64(0xBF58476D1CE4E5B9)
