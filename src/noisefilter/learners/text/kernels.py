"""Linear models over the rows of a CSR matrix. Weights are columns × classes, in float32."""

import numpy as np
from numpy import float32, uintp

from noisefilter.jit import kernel, step

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A CSR matrix's `indptr`, `indices` and `data`."""
MANY_CLASSES = 16
"""From here on, a loop over the classes is long enough to gain from vector instructions."""


@step
def _add_scores(matrix: Rows, row: int, weights: np.ndarray, scores: np.ndarray) -> None:
    starts, columns, values = matrix
    stored, last = range(uintp(starts[row]), uintp(starts[row + 1])), len(scores) - 1
    if len(scores) >= MANY_CLASSES:
        for at in stored:
            column, value = uintp(columns[at]), values[at]
            for label in range(len(scores)):
                scores[label] += value * weights[column, label]
        return
    for first in range(0, len(scores), 3):  # three sums at a time, which stay in registers
        a, b, c = uintp(first), uintp(min(first + 1, last)), uintp(min(first + 2, last))
        sum_a, sum_b, sum_c = scores[a], scores[b], scores[c]
        for at in stored:
            column, value = uintp(columns[at]), values[at]
            sum_a += value * weights[column, a]
            sum_b += value * weights[column, b]
            sum_c += value * weights[column, c]
        scores[a], scores[b], scores[c] = sum_a, sum_b, sum_c


@step
def _move_weights(matrix: Rows, row: int, weights: np.ndarray, changes: np.ndarray) -> None:
    starts, columns, values = matrix
    stored = range(uintp(starts[row]), uintp(starts[row + 1]))
    if len(changes) >= MANY_CLASSES:
        for at in stored:
            column, value = uintp(columns[at]), values[at]
            for label in range(len(changes)):
                weights[column, label] += value * changes[label]
        return
    for label in range(len(changes)):
        change = changes[label]
        for at in stored:
            weights[uintp(columns[at]), label] += values[at] * change


@kernel
def add_scores(matrix: Rows, fold: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    """Add to the scores of the first rows those of the weights for each one's fold."""
    for row in range(len(scores)):
        _add_scores(matrix, row, weights[fold[row]], scores[row])


@kernel
def measure_columns(matrix: Rows, n_rows: np.ndarray, squares: np.ndarray) -> None:
    """Add up how many rows set each column, and the squares of their values."""
    _, columns, values = matrix
    for at in range(len(columns)):
        n_rows[uintp(columns[at])] += 1
        squares[uintp(columns[at])] += values[at] ** 2


@kernel
def select(matrix: Rows, rows: np.ndarray, position: np.ndarray, kept: Rows) -> None:
    """Copy the rows, with each column at its new position, unless that is -1."""
    (starts, columns, values), (kept_starts, kept_columns, kept_values) = matrix, kept
    n_kept = uintp(0)
    for kept_row, row in enumerate(rows):
        for at in range(uintp(starts[row]), uintp(starts[row + 1])):
            kept_columns[n_kept], kept_values[n_kept] = position[uintp(columns[at])], values[at]
            n_kept += uintp(kept_columns[n_kept] >= 0)
        kept_starts[kept_row + 1] = n_kept


@kernel
def sum_by_class(matrix: Rows, rows: np.ndarray, label: np.ndarray, sums: np.ndarray) -> None:
    """Add each of the rows to the sums of its class."""
    starts, columns, values = matrix
    for row in rows:
        for at in range(uintp(starts[row]), uintp(starts[row + 1])):
            sums[uintp(columns[at]), uintp(label[row])] += values[at]


@kernel
def descend(
    matrix: Rows, order: np.ndarray, label: np.ndarray, log_prior: np.ndarray, doubt: np.ndarray,
    rate: float, weights: np.ndarray, scores: np.ndarray,
) -> None:  # fmt: skip
    """Stochastic gradient descent on -log(softmax + doubt), at a rate that falls to nothing.

    `doubt` is each label's chance of being given by mistake. A row whose label the model finds
    far less likely than that hardly moves the weights.
    """
    n_classes = len(scores)
    for turn in range(len(order)):
        row = order[turn]
        own = label[row]
        for other in range(n_classes):
            scores[other] = log_prior[other]
        _add_scores(matrix, row, weights, scores)

        highest, total = scores[0], float32(0)
        for other in range(n_classes):
            highest = max(highest, scores[other])
        for other in range(n_classes):
            # Smaller numbers would turn subnormal, and slow, in the products below.
            scores[other] = np.exp(max(scores[other] - highest, float32(-20)))
            total += scores[other]
        belief = scores[own] / (scores[own] + total * doubt[own])
        size = float32(rate * (1 - turn / len(order)) * belief / total)
        scores[own] -= total
        for other in range(n_classes):
            scores[other] *= -size
        _move_weights(matrix, row, weights, scores)
