"""Which labels the learners dispute, counted among all rows and among ever surer ones.

Wrong labels fall on easy rows too, and overlap does not. So disputes that noise causes level off
towards the surest rows, while those that overlap causes keep falling.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from noisefilter.scoring.margins import rival_and_margin
from noisefilter.scoring.pool import Pool
from noisefilter.scoring.rows import LabelledRows

# A row counts by this power of its rank in sureness. Under 3, about the surest quarter counts.
ALL, SURE, SURER = 0, 3, 10
# Where even the surest rows are labelled as if at random, the rate stops short of pure chance.
MOST_OF_CHANCE = 0.8


class Ranks(NamedTuple):
    """Where each row starts and ends, from 0 to 1, in its group's order. Ties share a stretch."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, sureness: np.ndarray, group: np.ndarray, weight: np.ndarray) -> Self:
        levels, level = np.unique(2.0 * group + sureness, return_inverse=True)
        at_level, totals = np.bincount(level, weight, len(levels)), np.bincount(group, weight)
        below = (np.cumsum(at_level) - at_level)[level] - (np.cumsum(totals) - totals)[group]
        low = below / totals[group]
        return cls(low, low + np.maximum(at_level[level] / totals[group], 1e-9))

    def raised(self, power: int) -> np.ndarray:
        """The mean of the rank's power over each stretch, scaled to count as so many rows."""
        low, high = self
        scale = (2 * power + 1) / (power + 1) ** 2
        return scale * (high ** (power + 1) - low ** (power + 1)) / (high - low)


@dataclass(frozen=True)
class Disputes:
    rows: LabelledRows
    logits: np.ndarray  # classes × rows
    proba: np.ndarray  # the same as probabilities
    margin: np.ndarray
    pairs: np.ndarray
    """Those that occur, as rival × number of classes + label, in order."""
    pair_of_row: np.ndarray

    @classmethod
    def of(cls, rows: LabelledRows, pool: Pool, proba: np.ndarray) -> Self:
        logits = pool.logits(rows.logs)
        rival, margin = rival_and_margin(logits.copy(), rows.label)
        pairs, pair_of_row = np.unique(rival * rows.n_classes + rows.label, return_inverse=True)
        return cls(rows, logits, proba, margin, pairs, pair_of_row)

    @cached_property
    def rival(self) -> np.ndarray:
        """Of each pair."""
        return self.pairs // self.rows.n_classes

    @cached_property
    def label(self) -> np.ndarray:
        """Of each pair."""
        return self.pairs % self.rows.n_classes

    @cached_property
    def disputed(self) -> np.ndarray:
        return self.margin > 0

    @cached_property
    def predicted(self) -> np.ndarray:
        return np.where(self.disputed, self.rival[self.pair_of_row], self.rows.label)

    @cached_property
    def sureness(self) -> np.ndarray:
        return self.proba.max(axis=0)

    @cached_property
    def rank_in_table(self) -> Ranks:
        return Ranks.of(self.sureness, np.zeros_like(self.predicted), self.rows.weight)

    @cached_property
    def rank_in_class(self) -> Ranks:
        return Ranks.of(self.sureness, self.predicted, self.rows.weight)

    @cached_property
    def sure_rate(self) -> float:
        """The share of disputed labels among the sure rows: the rate, if the noise is uniform."""
        rows, sure = self.rows, self.rank_in_table.raised(SURE)
        rate = (rows.total(sure * self.disputed) + 0.5) / (rows.total(sure) + 1)
        return min(rate, MOST_OF_CHANCE * (1 - 1 / rows.n_classes))

    @property
    def padding(self) -> float:
        """So many rows of uniform noise are added to a class's own sure ones."""
        return self.rows.n_classes / self.sure_rate**0.5

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.pair_of_row, self.rows.weight * values)

    def reversed(self, of_pairs: np.ndarray) -> np.ndarray:
        """For each pair, the figure of that with rival and label swapped, or else 0."""
        return np.append(of_pairs, 0)[self._reverse]

    @cached_property
    def _reverse(self) -> np.ndarray:
        swapped = self.label * self.rows.n_classes + self.rival
        found = self.pairs.searchsorted(swapped)
        return np.where(np.append(self.pairs, -1)[found] == swapped, found, len(self.pairs))

    def counts(self, power: int) -> "Counts":
        weight = self.rank_in_class.raised(power)
        disputed, by_class = weight * self.disputed, self.rows.by_class
        return Counts(
            by_class(self.predicted, weight),
            by_class(self.predicted, disputed),
            by_class(self.rows.label, disputed),
            self.by_pair(disputed),
        )


class Counts(NamedTuple):
    """Of rows, each of which counts by a power of its rank in its predicted class."""

    predicted: np.ndarray  # by class
    leaving: np.ndarray  # of those, the ones under another label
    entering: np.ndarray  # the disputed ones, by label
    in_pair: np.ndarray  # the disputed ones, by pair
