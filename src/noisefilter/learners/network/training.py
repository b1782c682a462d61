"""Trains one network by AdamW, in a single kernel so that folds train side by side in threads.

The last unit of the input and of each hidden layer is always 1, so its weights are the biases.
"""

from __future__ import annotations

from itertools import pairwise
from math import gcd
from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401 (Numba multiplies in SciPy's BLAS, to be loaded before it is limited)
from numpy import float32, uintp

from noisefilter.engines.local import one_blas_thread
from noisefilter.jit import kernel_with_blas, step
from noisefilter.learners.network.inputs import Inputs, fill_tables, to_parameter_gradient
from noisefilter.randomness import uniform

Arrays = tuple[np.ndarray, ...]

N_HIDDEN_LAYERS = 3
BATCH_ROWS = 256
LEARNING_RATE, TABLE_RATE = 0.025, 0.06
WEIGHT_DECAY = 0.1
WARM_UP_STEPS = 10
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99
GOLDEN_SECTION = 0.6180339887


class Workspace(NamedTuple):
    batch: np.ndarray
    """The positions of the batch's rows."""
    tables: np.ndarray
    sums: np.ndarray
    values: Arrays
    """Rows × units, for the input, each hidden layer and the output."""
    slopes: Arrays
    """The gradient of the loss by those."""
    parameters: Arrays
    """Of the tables, then each layer's weights."""
    gradients: Arrays
    moments: Arrays
    """Two running means for each parameter: of its gradient, and of the square."""


def train_network(
    inputs: Inputs, bins: np.ndarray, label: np.ndarray, log_prior: np.ndarray,
    width: int, n_steps: int, seed: int,
) -> tuple[np.ndarray, list[np.ndarray]]:  # fmt: skip
    """The tables, and each layer's weights."""
    work = new_workspace(inputs, log_prior, width, seed)
    # Steps of a golden section spread each batch over the whole table, however that is sorted.
    stride = int(GOLDEN_SECTION * len(label))
    while gcd(stride, len(label)) != 1:
        stride += 1
    with one_blas_thread():
        _train(inputs, bins, label, stride, n_steps, work)
    return work.tables, list(work.parameters[1:])


def new_workspace(inputs: Inputs, log_prior: np.ndarray, width: int, seed: int) -> Workspace:
    """Curves start as normal scores, embeddings at zero, and the output near the prior."""
    sizes = [len(inputs.column) + 1, *[width] * N_HIDDEN_LAYERS, len(log_prior)]
    parameters = [np.ones_like(inputs.unit) * inputs.is_curve]
    for layer, (n_in, n_out) in enumerate(pairwise(sizes)):
        drawn = uniform(np.arange(n_in * n_out), seed, f"layer {layer}").reshape(n_in, n_out)
        parameters.append(((2 * drawn - 1) * (3 / n_in) ** 0.5).astype(float32))
    parameters[-1] *= 0.1
    parameters[-1][-1] = log_prior
    return Workspace(
        batch=np.zeros(BATCH_ROWS, np.int64),
        tables=np.empty_like(inputs.unit),
        sums=np.empty_like(inputs.is_curve),
        values=tuple(np.ones((BATCH_ROWS, size), float32) for size in sizes),
        slopes=tuple(np.empty((BATCH_ROWS, size), float32) for size in sizes),
        parameters=tuple(parameters),
        gradients=tuple(map(np.empty_like, parameters)),
        moments=tuple(np.zeros((2, part.size), float32) for part in parameters),
    )


@kernel_with_blas
def _train(
    inputs: Inputs, bins: np.ndarray, label: np.ndarray, stride: int, n_steps: int, work: Workspace
) -> None:
    row = 0
    for done in range(n_steps):
        for at in range(len(work.batch)):
            work.batch[at] = row = row + stride - len(label) * (row + stride >= len(label))
        fill_tables(inputs, work.parameters[0], work.sums, work.tables)
        _look_up(inputs.column, work.tables, bins, work.batch, work.values[0])
        for layer in range(1, len(work.values)):
            np.dot(work.values[layer - 1], work.parameters[layer], work.values[layer])
            if layer <= N_HIDDEN_LAYERS:
                _rectify(work.values[layer])

        _slopes_of_log_loss(work.values[-1], label, work.batch, work.slopes[-1])
        for layer in range(len(work.values) - 1, 0, -1):
            np.dot(work.values[layer - 1].T, work.slopes[layer], work.gradients[layer])
            np.dot(work.slopes[layer], work.parameters[layer].T, work.slopes[layer - 1])
            if layer > 1:
                _keep_active(work.values[layer - 1], work.slopes[layer - 1])
        _add_by_bin(inputs.column, work.slopes[0], bins, work.batch, work.gradients[0])
        to_parameter_gradient(inputs, work.sums, work.gradients[0])

        pace = min(1 - done / n_steps, (done + 1) / WARM_UP_STEPS)
        for at in range(len(work.parameters)):
            rate = pace * (LEARNING_RATE if at else TABLE_RATE)
            _adam(work.gradients[at], work.moments[at], rate, done + 1, work.parameters[at])
    fill_tables(inputs, work.parameters[0], work.sums, work.tables)


@step
def _look_up(
    column: np.ndarray, tables: np.ndarray, bins: np.ndarray, batch: np.ndarray, values: np.ndarray
) -> None:
    for at in range(len(batch)):
        row = uintp(batch[at])
        for unit in range(len(column)):
            values[at, unit] = tables[bins[row, uintp(column[unit])], unit]


@step
def _add_by_bin(
    column: np.ndarray, slopes: np.ndarray, bins: np.ndarray, batch: np.ndarray, sums: np.ndarray
) -> None:
    for cell in range(len(sums)):
        for unit in range(len(column)):
            sums[cell, unit] = 0
    for at in range(len(batch)):
        row = uintp(batch[at])
        for unit in range(len(column)):
            sums[bins[row, uintp(column[unit])], unit] += slopes[at, unit]


@step
def _rectify(values: np.ndarray) -> None:
    for at in range(len(values)):
        for unit in range(values.shape[1]):
            values[at, unit] = values[at, unit] if values[at, unit] > 0 else float32(0)
        values[at, -1] = 1


@step
def _keep_active(values: np.ndarray, slopes: np.ndarray) -> None:
    for at in range(len(values)):
        for unit in range(values.shape[1]):
            slopes[at, unit] *= float32(values[at, unit] > 0)
        slopes[at, -1] = 0


@step
def _slopes_of_log_loss(
    scores: np.ndarray, label: np.ndarray, batch: np.ndarray, slopes: np.ndarray
) -> None:
    for at in range(len(batch)):
        highest, total = scores[at, 0], float32(0)
        for one in range(scores.shape[1]):
            highest = max(highest, scores[at, one])
        for one in range(scores.shape[1]):
            slopes[at, one] = np.exp(max(scores[at, one] - highest, float32(-20)))
            total += slopes[at, one]
        for one in range(scores.shape[1]):
            slopes[at, one] /= total
        slopes[at, label[batch[at]]] -= 1


@step
def _adam(
    gradient: np.ndarray, moments: np.ndarray, rate: float, n_done: int, parameters: np.ndarray
) -> None:
    move = float32(rate * np.sqrt(1 - SQUARES_MOMENTUM**n_done))
    kept = float32(1 - rate * WEIGHT_DECAY)
    slopes, values = gradient.flat, parameters.flat
    for at in range(gradient.size):
        slope = slopes[at] + float32(1e-15)  # a mean that fades to zero turns subnormal, and slow
        mean = moments[0, at] + float32(1 - MOMENTUM) * (slope - moments[0, at])
        square = moments[1, at] + float32(1 - SQUARES_MOMENTUM) * (slope * slope - moments[1, at])
        moments[0, at], moments[1, at] = mean, square
        values[at] = kept * values[at] - move * mean / (np.sqrt(square) + float32(1e-4))
