"""The questions that ferns ask, and the loops over rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy import uint8, uint16

from noisefilter.jit import kernel
from noisefilter.randomness import uniform
from noisefilter.storage import stored

BY_SUBSET = -1


@stored("Questions")
@dataclass(frozen=True)
class Questions:
    feature: np.ndarray
    """Ferns × depth."""
    threshold: np.ndarray
    """The answer is yes for a higher bin, unless this is `BY_SUBSET`."""
    subset: np.ndarray
    """Ferns × depth × bins: 1 for the categories whose answer is yes."""

    @classmethod
    def draw(
        cls, bins: np.ndarray, is_categorical: np.ndarray, n_ferns: int, depth: int, seed: int
    ) -> Questions:
        """Random questions that some rows of `bins` answer with yes and some with no."""
        number = np.arange(n_ferns * depth)
        lowest, highest = bins.min(axis=0), bins.max(axis=0)
        varying = np.flatnonzero((lowest < highest) | (lowest == highest).all())
        feature = varying[(uniform(number, seed, "fern feature") * len(varying)).astype(int)]
        drawn = bins[(uniform(number, seed, "fern row") * len(bins)).astype(int), feature]
        threshold = np.minimum(drawn, highest[feature] - 1.0).clip(0).astype(np.int16)

        subset = np.zeros((len(number), 256), uint8)
        for at in np.flatnonzero(is_categorical[feature]):
            values = np.arange(lowest[feature[at]], int(highest[feature[at]]) + 1)
            luck = uniform(256 * at + values, seed, "fern subset")
            subset[at, values] = (luck > luck.min()) & ((luck > 0.5) | (luck == luck.max()))
            threshold[at] = BY_SUBSET
        shape = n_ferns, depth
        return cls(feature.reshape(shape), threshold.reshape(shape), subset.reshape(*shape, 256))

    def leaves(self, bins: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Members × rows."""
        leaves = np.zeros((len(members), len(bins)), uint16)
        by_feature = np.ascontiguousarray(bins.T)
        _spell_leaves(by_feature, members, self.feature, self.threshold, self.subset, leaves)
        return leaves


@kernel
def _spell_leaves(
    by_feature: np.ndarray, members: np.ndarray,
    feature: np.ndarray, threshold: np.ndarray, subset: np.ndarray, leaves: np.ndarray,
) -> None:  # fmt: skip
    for at, fern in enumerate(members):
        leaf = leaves[at]
        for level in range(feature.shape[1]):
            values, above = by_feature[feature[fern, level]], threshold[fern, level]
            if above == BY_SUBSET:
                for row in range(len(leaf)):
                    leaf[row] = 2 * leaf[row] + subset[fern, level, values[row]]
            else:
                for row in range(len(leaf)):
                    leaf[row] = 2 * leaf[row] + (values[row] > uint8(above))


@kernel
def add_counts(
    leaves: np.ndarray, members: np.ndarray, drawn: np.ndarray,
    fold: np.ndarray, label: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    for at, fern in enumerate(members):
        for row in range(len(label)):
            counts[uint16(fold[row]), fern, leaves[at, row], label[row]] += drawn[at, row]


@kernel
def add_leaf_scores(
    leaves: np.ndarray, members: np.ndarray, judges: np.ndarray, leaf_scores: np.ndarray,
    scores: np.ndarray,
) -> None:  # fmt: skip
    """`judges` is members × rows of 1 or 0: a factor, since a branch would mispredict."""
    for at, fern in enumerate(members):
        of_fern = leaf_scores[fern]
        if scores.shape[1] == 2:  # the commonest case is worth a loop of its own
            for row in range(len(scores)):
                factor, leaf = np.float32(judges[at, row]), leaves[at, row]
                first, second = of_fern[leaf, 0], of_fern[leaf, 1]
                scores[row, 0] += factor * first
                scores[row, 1] += factor * second
            continue
        for row in range(len(scores)):
            factor, leaf = np.float32(judges[at, row]), leaves[at, row]
            for label in range(scores.shape[1]):
                scores[row, label] += factor * of_fern[leaf, label]
