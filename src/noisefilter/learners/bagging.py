"""Bootstrap samples that need no storage, and what bagged ensembles have in common.

How often a member draws a row is a Poisson count, made from the member's key and the row's
unit. Any task can therefore tell which rows are out of bag.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import uint64

from noisefilter.data.block import Block
from noisefilter.data.folds import Folds
from noisefilter.jit import kernel
from noisefilter.learners.base import Predictor
from noisefilter.learners.binning import Binner
from noisefilter.randomness import scramble
from noisefilter.storage import stored

LEVEL_BITS = 12
MAX_MEAN_DRAWS = 20_000
MAX_MASK_CELLS = 1 << 22


@stored("Bags")
@dataclass(frozen=True)
class Bags:
    keys: np.ndarray
    """An odd 64-bit number for each member."""
    draws: np.ndarray
    """Classes × levels: the quantiles of the number of times that a row is drawn."""

    @classmethod
    def of(cls, n_members: int, mean_draws: np.ndarray, seed: int, purpose: str) -> Bags:
        keys = scramble(np.arange(n_members), seed, purpose) | uint64(1)
        means, of_class = np.unique(mean_draws.clip(1e-9, MAX_MEAN_DRAWS), return_inverse=True)
        quantiles = np.stack([_poisson_quantiles(mean) for mean in means])
        unlabelled = np.zeros_like(quantiles[:1])
        return cls(keys, np.concatenate([quantiles[of_class], unlabelled]))

    def counts(self, members: np.ndarray, unit: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Members × rows."""
        counts = np.empty((len(members), len(unit)), np.uint16)
        table = np.minimum(label, 0) if self._draws_classes_alike else label  # one stays cached
        _count_draws(self.keys[members], unit, table, self.draws, counts)
        return counts

    @cached_property
    def _draws_classes_alike(self) -> bool:
        return bool((self.draws[:-1] == self.draws[0]).all())


@dataclass(frozen=True)
class BaggedEnsemble(Predictor):
    binner: Binner
    bags: Bags
    judges: np.ndarray
    """Folds × members: who never saw the fold. Without folds, one row that is all false."""
    grouped: bool

    @abstractmethod
    def add_scores(
        self, bins: np.ndarray, fold: int, members: np.ndarray, seen: np.ndarray, scores: np.ndarray
    ) -> None:
        """Add the members' class scores, except where `seen` (members × rows) is not zero."""

    @abstractmethod
    def probabilities(self, scores: np.ndarray, n_judges: np.ndarray) -> np.ndarray: ...

    @property
    def n_classes(self) -> int:
        return len(self.bags.draws) - 1

    def predict(self, block: Block) -> np.ndarray:
        return self.predict_binned(self.binned(block))[0]

    def binned(self, block: Block) -> Block:
        return block.with_features(self.binner(block))

    def predict_binned(self, binned: Block) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and how many members judged each row."""
        scores = np.zeros((len(binned), self.n_classes), np.float32)
        n_judges = np.zeros(len(binned), np.int32)
        for fold, rows in binned.folds():
            scores[rows], n_judges[rows] = self._judge(binned[rows], fold)
        return self.probabilities(scores, n_judges), n_judges

    def seen(self, block: Block, members: np.ndarray) -> np.ndarray:
        """Members × rows: not zero where the member trained on the row's unit."""
        label = block.label
        if self.grouped:  # the group may be in the bag through a row of any class
            most_drawn = self.bags.draws.sum(axis=1).argmax()
            label = np.where(label < 0, label, most_drawn).astype(np.int32)
        return self.bags.counts(members, block.unit, label)

    def _judge(self, binned: Block, fold: int) -> tuple[np.ndarray, np.ndarray]:
        out_of_bag = not self.judges[fold].any()
        members = np.flatnonzero(self.judges[fold] | out_of_bag)
        scores = np.zeros((len(binned), self.n_classes), np.float32)
        n_judges = np.full(len(binned), len(members), np.int32)
        for some in batches(members, len(binned)):
            if out_of_bag:
                seen = self.seen(binned, some)
                n_judges -= (seen != 0).sum(axis=0, dtype=np.int32)
            else:
                seen = np.zeros((len(some), len(binned)), np.uint16)
            self.add_scores(binned.features, fold, some, seen, scores)
        return scores, n_judges


def with_bag_units(block: Block, folds: Folds) -> Block:
    """Where folds hold a group out, bags take single rows: of few groups a bag might hold none."""
    return replace(block, unit=scramble(block.row, folds.seed, "unit")) if folds.n_folds else block


def batches(members: np.ndarray, n_rows: int) -> list[np.ndarray]:
    """Few enough members at a time that members × rows stays small."""
    size = max(MAX_MASK_CELLS // max(n_rows, 1), 1)
    return [members[start : start + size] for start in range(0, len(members), size)]


def _poisson_quantiles(mean: float) -> np.ndarray:
    count = np.arange(1, int(mean + 8 * mean**0.5) + 10)
    log_mass = np.concatenate([[0], np.cumsum(np.log(mean / count))]) - mean
    levels = (np.arange(1 << LEVEL_BITS) + 0.5) / (1 << LEVEL_BITS)
    return np.searchsorted(np.cumsum(np.exp(log_mass)), levels).astype(np.uint16)


@kernel
def _count_draws(
    keys: np.ndarray, unit: np.ndarray, label: np.ndarray, draws: np.ndarray, counts: np.ndarray
) -> None:
    for member in range(len(keys)):
        key = keys[member]
        for row in range(len(unit)):
            counts[member, row] = draws[label[row], (unit[row] * key) >> uint64(64 - LEVEL_BITS)]
