"""Multinomial naive Bayes, as weights that are zero wherever a class never had an n-gram."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from noisefilter.learners.text.kernels import Rows, sum_by_class

SMOOTHING = 0.1
"""What is added to the summed weight of an n-gram in a class of average size."""


def fit_dense(matrix: Rows, rows: np.ndarray, label: np.ndarray, weights: np.ndarray) -> None:
    """Fill in `weights`, which are zeros of columns × classes, from these rows."""
    sum_by_class(matrix, rows, label, weights)
    weights *= _scales(weights.sum(axis=0, dtype=float))
    np.log(np.add(weights, 1, out=weights), out=weights)


def fit_sparse(matrix: Any, rows: np.ndarray, label: np.ndarray, n_classes: int, limit: int) -> Any:
    """The same weights as a CSR matrix, or about the `limit` largest of them."""
    members = np.ones(len(rows), np.float32), (label[rows], rows.astype(np.int32))
    sums = (csr_array(members, shape=(n_classes, matrix.shape[0])) @ matrix).T.tocsr()
    sums.data = np.log1p(sums.data * _scales(sums.sum(axis=0, dtype=float))[sums.indices])
    if sums.nnz > limit:
        sums.data[sums.data <= np.partition(sums.data, -limit - 1)[-limit - 1]] = 0
        sums.eliminate_zeros()
    return sums.copy()  # which frees the room of those that went


def _scales(class_totals: np.ndarray) -> np.ndarray:
    return ((class_totals.mean() + 1) / (class_totals + 1) / SMOOTHING).astype(np.float32)
