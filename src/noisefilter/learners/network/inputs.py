"""The network's inputs: each reads one binned column through a table of 256 learnt values.

A number's table is a curve, learnt as the rise from each bin to the next, so that it can be flat
for a useless feature and steep at a threshold. A category's tables are an embedding.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from noisefilter.jit import step

EMBEDDING_WIDTH = 6
LOGIT_TO_NORMAL = 0.6


class Inputs(NamedTuple):
    column: np.ndarray
    is_curve: np.ndarray
    """1 or 0."""
    unit: np.ndarray
    """Bins × inputs: what a parameter of 1 adds. A curve of those gives normal scores."""
    share: np.ndarray
    """Bins × inputs: the share of the rows, by which a curve is centred."""


def plan_inputs(bins: np.ndarray, n_bins: np.ndarray, categorical: Collection[int]) -> Inputs:
    """From a sample of binned rows. A number with gaps gets a second input that marks them."""
    n_cells = int(n_bins.max())
    nothing, planned = np.zeros(n_cells), []
    for column, n in enumerate(n_bins.tolist()):
        if column in categorical:
            planned += [(column, 0, nothing + 1, nothing)] * min(n, EMBEDDING_WIDTH)
            continue
        counts = np.bincount(bins[:, column], minlength=n_cells)
        if counts[0]:
            planned.append((column, 0, np.arange(n_cells) == 0, nothing))
        share = np.append(0, counts[1:]) / max(counts[1:].sum(), 1)
        rank = (share.cumsum() - share / 2).clip(1e-3, 1 - 1e-3)
        rise = np.diff(LOGIT_TO_NORMAL * np.log(rank / (1 - rank)))
        planned.append((column, 1, np.append([0, 0], rise[1:]), share))
    columns, *rest = zip(*planned, strict=True)
    return Inputs(np.array(columns), *(np.array(part, np.float32).T.copy() for part in rest))


@step
def fill_tables(
    inputs: Inputs, parameters: np.ndarray, mean: np.ndarray, tables: np.ndarray
) -> None:
    """Bin 0, for a missing number, gets the curve's mean."""
    for at in range(len(mean)):
        tables[0, at], mean[at] = inputs.unit[0, at] * parameters[0, at], 0
    for cell in range(1, len(tables)):
        for at in range(len(mean)):
            below = inputs.is_curve[at] * tables[cell - 1, at]
            tables[cell, at] = below + inputs.unit[cell, at] * parameters[cell, at]
            mean[at] += inputs.share[cell, at] * tables[cell, at]
    for cell in range(1, len(tables)):
        for at in range(len(mean)):
            tables[cell, at] -= mean[at]


@step
def to_parameter_gradient(inputs: Inputs, total: np.ndarray, gradient: np.ndarray) -> None:
    """Turn the gradient by the tables, in place, into that by the parameters of `fill_tables`."""
    for at in range(len(total)):
        total[at] = 0
    for cell in range(1, len(gradient)):
        for at in range(len(total)):
            total[at] += gradient[cell, at]
    for cell in range(len(gradient)):
        for at in range(len(total)):
            gradient[cell, at] -= inputs.share[cell, at] * total[at]
    for at in range(len(total)):
        total[at] = 0
    for cell in range(len(gradient) - 1, -1, -1):
        for at in range(len(total)):
            total[at] = inputs.is_curve[at] * total[at] + gradient[cell, at]
            gradient[cell, at] = inputs.unit[cell, at] * total[at]
