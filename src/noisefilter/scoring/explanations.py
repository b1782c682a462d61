"""Three explanations of the labels: no noise, uniform noise, and noise that differs by class.

Wrong labels fall on easy rows too, and overlap does not. So both kinds of noise are read from the
rows that the learners are surest of.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csc_array

from noisefilter.scoring.pool import Pool, fit_pool, log_probabilities

FITTED_CELLS, FEWEST_FITTED_ROWS, MOST_FITTED_ROWS = 150_000, 1_000, 25_000
# Not a small number: noise planted from the same seed would fall on the very rows drawn here.
SEED = 0x5C04E5A3B1E
# Where even the surest rows are labelled as if at random, the rate stops short of pure chance.
MOST_OF_CHANCE = 0.8


@dataclass(frozen=True)
class LabelledRows:
    """What the learners say of some rows that have a label."""

    logs: np.ndarray  # learners × classes × rows
    label: np.ndarray
    weight: np.ndarray  # adds up to the number of unweighted rows that would tell as much

    @classmethod
    def of(cls, proba: np.ndarray, label: np.ndarray, weight: np.ndarray) -> Self:
        return cls(log_probabilities(proba), label.astype(np.intp), _effective(weight))

    @property
    def n_classes(self) -> int:
        return self.logs.shape[1]

    @cached_property
    def own(self) -> tuple[np.ndarray, np.ndarray]:
        """Picks each row's label from an array of classes × rows."""
        return self.label, np.arange(len(self.label))

    def total(self, values: np.ndarray | float = 1) -> float:
        return float((self.weight * values).sum())

    def by_class(self, classes: np.ndarray, values: np.ndarray | float = 1) -> np.ndarray:
        return np.bincount(classes, self.weight * values, self.n_classes)

    def fit_pool(self, chance: np.ndarray, start: Pool | None = None) -> Pool:
        """On few enough rows to go over dozens of times. Small classes are kept whole."""
        size = np.clip(FITTED_CELLS // self.n_classes, FEWEST_FITTED_ROWS, MOST_FITTED_ROWS)
        counts = np.bincount(self.label)
        share = np.minimum(1, _cap_for_total(counts, size) / counts[self.label])
        rows = np.flatnonzero(np.random.default_rng(SEED).random(len(share)) < share)
        weight = _effective(self.weight[rows] / share[rows])
        return fit_pool(self.logs.take(rows, axis=2), chance.take(rows, axis=1), weight, start)


@dataclass(frozen=True)
class Explanation:
    """A pool for the true class, fitted to noise that is taken as known."""

    pool: Pool
    truth: np.ndarray  # classes × rows, before the label is seen
    likelihood: np.ndarray  # of each row's label
    wrong: np.ndarray  # the probability that it is wrong

    @classmethod
    def fit(cls, rows: LabelledRows, chance: np.ndarray, start: Pool | None = None) -> Self:
        pool = rows.fit_pool(chance, start)
        truth = pool.probabilities(rows.logs)
        likelihood = np.einsum("kn,kn->n", truth, chance)
        return cls(pool, truth, likelihood, 1 - truth[rows.own] * chance[rows.own] / likelihood)


@dataclass(frozen=True)
class SureCounts:
    """Predicted classes against labels, in which a row counts for more the surer it is."""

    predicted: np.ndarray
    weight: np.ndarray  # by row
    counts: csc_array  # predicted × label
    rate: float  # the share of disputed labels among the surest rows of all

    @classmethod
    def of(cls, rows: LabelledRows, clean: Explanation) -> Self:
        top = clean.truth.max(axis=0)
        predicted = np.where(clean.truth[rows.own] == top, rows.label, clean.truth.argmax(axis=0))
        weight = sure_weight(top, predicted, rows.weight)
        counts = csc_array((weight, (predicted, rows.label)), shape=(rows.n_classes,) * 2)
        overall = sure_weight(top, np.zeros_like(predicted), rows.weight)
        rate = (overall[predicted != rows.label].sum() + 0.5) / (overall.sum() + 1)
        return cls(predicted, weight, counts, min(rate, MOST_OF_CHANCE * (1 - 1 / rows.n_classes)))

    @cached_property
    def totals(self) -> np.ndarray:
        return np.asarray(self.counts.sum(axis=1))

    @property
    def prior_rows(self) -> float:
        """So many rows of uniform noise are added to each class's own."""
        return len(self.totals) / self.rate**0.5

    def uniform(self, same: np.ndarray) -> np.ndarray:
        """The chance of a label under uniform noise, given whether it is the true class."""
        each_other = self.rate / (len(self.totals) - 1)
        return np.where(same, np.float32(1 - self.rate), np.float32(each_other))

    def chance(self, true: np.ndarray, label: np.ndarray) -> np.ndarray:
        """The chance of a label under noise that differs by class."""
        count = self.counts[true, label] + self.prior_rows * self.uniform(true == label)
        return count / (self.totals[true] + self.prior_rows)

    def left_out_chance(self, label: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """The same for each row's label and every class. No row is counted in its own favour."""
        counts = self.counts.astype(np.float32).toarray(order="C").take(label, axis=1)
        counts += np.float32(self.prior_rows) * uniform
        totals, own = self.totals + self.prior_rows, (self.predicted, np.arange(len(label)))
        left_out = (counts[own] - self.weight) / (totals[self.predicted] - self.weight)
        counts /= totals.astype(np.float32)[:, None]
        counts[own] = left_out
        return counts


@dataclass(frozen=True)
class Explanations:
    """The three, and the counts from which the noise was read."""

    sure: SureCounts
    clean: Explanation
    uniform: Explanation
    by_class: Explanation

    @classmethod
    def fit(cls, rows: LabelledRows) -> Self:
        is_label = np.arange(rows.n_classes)[:, None] == rows.label
        # A trace of noise, so that one label which all learners rule out cannot sway the pool.
        clean = Explanation.fit(rows, is_label + np.float32(1e-4 / rows.n_classes))
        sure = SureCounts.of(rows, clean)
        # Noise blurs the labels, so the true class is sharper than they are.
        start, uniform = Pool(1.5 * clean.pool.weights, clean.pool.bias), sure.uniform(is_label)
        return cls(
            sure,
            clean,
            Explanation.fit(rows, uniform, start),
            Explanation.fit(rows, sure.left_out_chance(rows.label, uniform), start),
        )


def sure_weight(
    sureness: np.ndarray, group: np.ndarray, weight: np.ndarray, power: int = 3
) -> np.ndarray:
    """Weights that grow with a power of a row's rank in its group, up to 2. Ties share one."""
    levels, level = np.unique(2.0 * group + sureness, return_inverse=True)
    at_level, totals = np.bincount(level, weight, len(levels)), np.bincount(group, weight)
    below = (np.cumsum(at_level) - at_level)[level] - (np.cumsum(totals) - totals)[group]
    low = below / totals[group]
    high = low + np.maximum(at_level[level] / totals[group], 1e-9)
    return 2 * weight * (high ** (power + 1) - low ** (power + 1)) / ((power + 1) * (high - low))


def _effective(weight: np.ndarray) -> np.ndarray:
    weight = weight.astype(float)
    return weight * (weight.sum() / np.square(weight).sum())


def _cap_for_total(counts: np.ndarray, total: int) -> float:
    """The cap on each count under which they add up to `total`, or to all there is."""
    ordered = np.sort(counts)
    smaller = np.cumsum(ordered) - ordered
    return float(np.max((total - smaller) / np.arange(len(counts), 0, -1)))
