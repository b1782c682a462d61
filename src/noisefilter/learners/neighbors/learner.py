"""k nearest neighbours as a learner."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.sampling import SAMPLE_BYTES
from noisefilter.data.training_set import TrainingSet
from noisefilter.errors import InputError, check_count
from noisefilter.learners.base import Learner, Predictor
from noisefilter.learners.neighbors.shards import ShardedNeighbors
from noisefilter.learners.neighbors.tiles import (
    Nearest,
    Points,
    search,
    search_among,
    worth_searching,
)
from noisefilter.learners.neighbors.vote import NeighborVote
from noisefilter.learners.scaling import Scaler
from noisefilter.storage import stored

MAX_EXACT_ROWS = 200_000
"""Above this, the search is by cells unless `exact` is set."""
MAX_BROADCAST_BYTES = 32 << 20
MAX_SEARCHED_NEIGHBORS = 2_000_000
FEWEST_GRADED_NEIGHBORS = 5


@stored("NeighborModel")
@dataclass(frozen=True)
class NeighborModel(NeighborVote, Predictor):
    references: Points

    def predict(self, block: Block) -> np.ndarray:
        nearest = Nearest.none(len(block), self.n_neighbors)
        return self.probabilities(search(self.points(block), self.references, nearest).label)

    def for_training_rows(self, data: TrainingSet) -> Predictor:
        all_pairs = not self.by_fold and len(self.references) == data.n_labelled
        fits = data.n_rows * self.n_neighbors <= MAX_SEARCHED_NEIGHBORS
        at_once = all_pairs and fits and not self.scaler.sparse
        return SearchedNeighbors.of(self, data) if at_once else self


@dataclass(frozen=True)
class SearchedNeighbors(Predictor):
    """All labelled rows, searched among themselves beforehand with half of the products."""

    model: NeighborModel
    labels: np.ndarray
    """Rows × neighbours."""

    @classmethod
    def of(cls, model: NeighborModel, data: TrainingSet) -> SearchedNeighbors:
        engine, k = data.engine, model.n_neighbors
        points = engine.share(model.references)
        n_shares = max(min(engine.cores, SAMPLE_BYTES // (20 * k * data.n_labelled)), 1)
        shares = engine.spread(range(n_shares))
        nearest = shares.map(lambda share: search_among(points.value, k, share, n_shares))
        labels = np.full((data.n_rows, k), -1, np.int16)
        labels[model.references.row] = nearest.reduce(Nearest.merge).label
        engine.release(points)
        return cls(model, labels)

    def predict(self, block: Block) -> np.ndarray:
        proba = self.model.probabilities(self.labels[block.row])
        if (unlabelled := block.label < 0).any():
            proba[unlabelled] = self.model.predict(block[unlabelled])
        return proba


@dataclass(frozen=True)
class NearestNeighbors(Learner):
    """The classes of the nearest rows, by Euclidean distance.

    Args:
        n_neighbors: How many of them vote.
        standardize: Give every feature the same spread. False measures in the data's own units.
        exact: Compare all pairs however many rows there are, at a cost of their square.
        max_samples: Look for neighbours in a sample of this many rows, at a linear cost.
    """

    n_neighbors: int = 1
    standardize: bool = True
    exact: bool = False
    max_samples: int | None = None

    leaves_one_out = True

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors, 1, 1_000)
        if self.max_samples is not None:
            check_count("max_samples", self.max_samples, 2 * self.n_neighbors)

    @property
    def informs_score(self) -> bool:
        return self.n_neighbors >= FEWEST_GRADED_NEIGHBORS

    def fit(self, data: TrainingSet) -> Predictor:
        vote = self._vote(data)
        row_bytes = vote.scaler.row_bytes(data.base_sample.features)
        small = data.n_labelled <= min(MAX_EXACT_ROWS, MAX_BROADCAST_BYTES / row_bytes)
        if small or self.max_samples:
            return self._gather(data, vote)
        exact = self.exact or data.n_labelled <= MAX_EXACT_ROWS or vote.scaler.sparse
        return ShardedNeighbors.build(data, vote, exact)

    def fit_standalone(self, data: TrainingSet) -> Predictor:
        return self._gather(data, self._vote(data))

    def _vote(self, data: TrainingSet) -> NeighborVote:
        n_others = data.n_labelled - -(-data.n_labelled // (data.n_folds or data.n_labelled))
        if n_others < self.n_neighbors:
            raise InputError(
                f"n_neighbors is {self.n_neighbors}, but with {data.n_labelled} labelled rows a "
                f"row has only {n_others} others to look at. Lower it."
            )
        units: Any = "standard" if self.standardize else "common"
        scaler = Scaler.of(data, units)
        if data.n_labelled > MAX_EXACT_ROWS and not (self.exact or data.encoder.sparse):
            scaler = scaler.kept_dense()  # sparse rows would need all pairs compared
        return NeighborVote(scaler, self.n_neighbors, bool(data.n_folds), np.ones(data.n_classes))

    def _gather(self, data: TrainingSet, vote: NeighborVote) -> NeighborModel:
        scaler, by_fold = vote.scaler, vote.by_fold
        n_rows = self.max_samples or data.n_labelled
        sample = data.training_sample(scaler, n_rows, scaler.row_bytes(data.base_sample.features))
        # In a file sorted by some feature, each row would be nearer than the one before it.
        references = Points.of(sample.block[np.argsort(sample.block.unit, kind="stable")], by_fold)
        needed = np.flatnonzero(worth_searching(references, self.n_neighbors))
        if len(needed) < len(references) / 2:
            references = references[needed]
        return NeighborModel(scaler, self.n_neighbors, by_fold, sample.class_weight, references)
