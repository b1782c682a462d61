"""How neighbours become probabilities, wherever they are searched."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from noisefilter.data.block import Block
from noisefilter.learners.base import normalized
from noisefilter.learners.neighbors.tiles import Points
from noisefilter.learners.scaling import Scaler

MAX_ANSWERS_TRIED = 64


@dataclass(frozen=True)
class NeighborVote:
    scaler: Scaler
    n_neighbors: int
    by_fold: bool
    class_weight: np.ndarray

    def points(self, block: Block) -> Points:
        return Points.of(block.with_features(self.scaler(block)), self.by_fold)

    def probabilities(self, labels: np.ndarray) -> np.ndarray:
        """From queries × neighbours, where -1 is a neighbour that was not found."""
        counts = np.zeros((len(labels), len(self.class_weight) + 1), np.float32)
        for label in labels.T:
            counts[np.arange(len(labels)), label] += 1
        return normalized(counts[:, :-1] * self.class_weight)

    def limited_answers(self) -> np.ndarray | None:
        n_classes, k = len(self.class_weight), self.n_neighbors
        if comb(n_classes + k - 1, k) > MAX_ANSWERS_TRIED:
            return None
        return self.probabilities(np.array([*combinations_with_replacement(range(n_classes), k)]))
