"""The user's own out-of-fold probabilities, in the place of a learner."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from noisefilter.data.block import Block, as_dense
from noisefilter.data.training_set import TrainingSet
from noisefilter.display import listed
from noisefilter.errors import InputError
from noisefilter.learners.base import Learner, Predictor, normalized
from noisefilter.storage import stored

TOLERANCE = 0.02
"""For the sum of a row, which may have been rounded on its way through a file."""


@stored("GivenProbabilities")
@dataclass(frozen=True)
class GivenProbabilities(Learner, Predictor):
    """The features are the probabilities."""

    @property
    def name(self) -> str:
        return "probabilities"

    def fit(self, data: TrainingSet) -> Predictor:
        labels = data.classes.to_pylist()
        if data.encoder.width != len(labels):
            raise InputError(
                f"probabilities has {data.encoder.width:,} numbers a row, and there are "
                f"{len(labels):,} classes. Give one for each, in this order: {listed(labels)}."
            )
        _check_order(self.predict(data.base_sample), data.base_sample.label, labels)
        return self

    def predict(self, block: Block) -> np.ndarray:
        proba = np.array(as_dense(block.features), order="C")
        proba[(block.label < 0) & np.isnan(proba).any(axis=1)] = 1 / proba.shape[1]
        total = np.einsum("ij->i", proba)
        if len(bad := np.flatnonzero(~(abs(total - 1) <= TOLERANCE) | (proba < 0).any(axis=1))):
            raise InputError(
                "Each row's probabilities must be at least 0 and sum to 1, but one row has "
                f"{listed(proba[bad[0]].round(4).tolist(), 10)}, which sum to {total[bad[0]]:.4g}. "
                "Turn scores or logits into probabilities first."
            )
        return normalized(proba)


def _check_order(proba: np.ndarray, label: np.ndarray, labels: list[object]) -> None:
    """Refuse columns that would agree with the labels far better in another order."""
    n_classes = len(labels)
    cells = np.bincount(proba.argmax(axis=1) * n_classes + label, minlength=n_classes**2)
    counts = cells.reshape(n_classes, n_classes)
    columns, likely = linear_sum_assignment(counts + 0.1 * np.eye(n_classes), maximize=True)
    moved = columns != likely
    now, then = counts.diagonal()[moved].sum(), counts[columns, likely][moved].sum()
    of_moved = counts[:, moved].sum()
    if then > 1.5 * now + 4 * np.sqrt(now + then) and then > 0.4 * of_moved:
        raise InputError(
            f"The probabilities must follow the labels' sorted order: {listed(labels)}. They seem "
            f"to be in this one: {listed([labels[at] for at in likely])}. Reorder them."
        )
