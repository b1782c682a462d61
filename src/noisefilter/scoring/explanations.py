"""Two explanations of the disputes by noise: a uniform one, and one that differs by class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from noisefilter.scoring.disputes import SURE, Disputes
from noisefilter.scoring.pool import Pool
from noisefilter.scoring.rows import LabelledRows


@dataclass(frozen=True)
class Explanation:
    """A pool for the true class, fitted to noise that is taken as known."""

    pool: Pool
    truth: np.ndarray  # classes × rows, before the label is seen
    likelihood: np.ndarray  # of each row's label
    wrong: np.ndarray  # the probability that it is wrong

    @classmethod
    def fit(cls, rows: LabelledRows, chance: np.ndarray, start: Pool | None = None) -> Self:
        """`chance` is that of each row's label under each true class."""
        pool = rows.fit_pool(chance, start)
        truth = pool.probabilities(rows.logs)
        likelihood = np.einsum("kn,kn->n", truth, chance)
        return cls(pool, truth, likelihood, 1 - truth[rows.own] * chance[rows.own] / likelihood)


def uniform_chance(rows: LabelledRows, rate: float) -> np.ndarray:
    chance = np.full((rows.n_classes, len(rows.label)), rate / (rows.n_classes - 1), np.float32)
    chance[rows.own] = 1 - rate
    return chance


def chance_by_class(disputes: Disputes) -> np.ndarray:
    """As the sure rows of each class are labelled. No row is counted in its own favour."""
    rows, predicted = disputes.rows, disputes.predicted
    weight = rows.weight * disputes.rank_in_class.raised(SURE)
    confusions = np.zeros((rows.n_classes,) * 2, np.float32)
    np.add.at(confusions, (predicted, rows.label), weight.astype(np.float32))
    counts = confusions.take(rows.label, axis=1)
    counts += np.float32(disputes.padding) * uniform_chance(rows, disputes.sure_rate)
    totals = np.bincount(predicted, weight, rows.n_classes) + disputes.padding
    own = predicted, np.arange(len(predicted))
    left_out = (counts[own] - weight) / (totals[predicted] - weight)
    counts /= totals.astype(np.float32)[:, None]
    counts[own] = left_out
    return counts
