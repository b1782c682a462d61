"""The rows that are most like a given one, among those of the base sample."""

from __future__ import annotations

import numpy as np

from noisefilter.data.block import Block, as_dense
from noisefilter.data.training_set import TrainingSet
from noisefilter.learners.scaling import Scaler

N_SIMILAR = 3
ROWS_AT_ONCE = 128


def similar_rows(data: TrainingSet, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Their numbers and their classes, each as rows × `N_SIMILAR` with the nearest first."""
    scale, sample = Scaler.of(data, "standard"), data.base_sample
    references = scale(sample)
    lengths = (references * references).sum(axis=1)
    n_similar, nearest = min(N_SIMILAR, len(sample) - 1), []
    for piece in block.pieces(ROWS_AT_ONCE):
        # The squared distance, but for the row's own length, which changes no order.
        distance = lengths - 2 * as_dense(references @ scale(piece).T).T
        distance[piece.row[:, None] == sample.row] = np.inf
        for _ in range(n_similar):
            nearest.append(at := distance.argmin(axis=1))
            distance[np.arange(len(at)), at] = np.inf
    found = np.column_stack([np.concatenate(nearest[k::n_similar]) for k in range(n_similar)])
    return sample.row[found], sample.label[found]
