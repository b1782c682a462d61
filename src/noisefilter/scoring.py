"""The probability that a label is wrong, from out-of-fold probabilities."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class NoiseModel:
    """How true classes turn into given labels."""

    matrix: np.ndarray
    noise_rate: float
    overlap: bool

    def judge(self, proba: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's noise score and suggested class. The label -1 stands for none."""
        rows, labelled = np.arange(len(label)), label >= 0
        joint = (proba.mean(axis=1, dtype=np.float64) + 0.01) ** 3
        joint[labelled] *= self.matrix.T[label[labelled]]
        given = joint[rows, label]
        score = np.where(labelled, 1 - given / joint.sum(axis=1), np.nan)
        stays = labelled & (given >= joint.max(axis=1))
        return score, np.where(stays, label, joint.argmax(axis=1)).astype(np.int32)


def fit_noise_model(proba: np.ndarray, label: np.ndarray, weight: np.ndarray) -> NoiseModel:
    """Read a uniform noise rate from the rows that the learners are surest of."""
    mean, n_classes = proba.mean(axis=1), proba.shape[2]
    sure = mean.max(axis=1) >= np.quantile(mean.max(axis=1), 0.8)
    error = float(np.average(mean[sure].argmax(axis=1) != label[sure], weights=weight[sure]))
    overlap = error > 0.3
    rate = 0.0 if overlap else error
    matrix = np.full((n_classes, n_classes), rate / (n_classes - 1))
    np.fill_diagonal(matrix, 1 - rate)
    return NoiseModel(matrix, rate, overlap)
