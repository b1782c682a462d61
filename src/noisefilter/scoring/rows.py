"""The sampled rows that the noise is estimated on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from noisefilter.scoring.pool import Pool, fit_pool, log_probabilities

FITTED_CELLS, FEWEST_FITTED_ROWS, MOST_FITTED_ROWS = 150_000, 1_000, 25_000
# Not a small number: noise planted from the same seed would fall on the very rows drawn here.
SEED = 0x5C04E5A3B1E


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
        rows, logs, weight = self._fitted_rows
        return fit_pool(logs, chance.take(rows, axis=1), weight, start)

    @cached_property
    def _fitted_rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Few enough to go over dozens of times. Small classes are kept whole."""
        size = np.clip(FITTED_CELLS // self.n_classes, FEWEST_FITTED_ROWS, MOST_FITTED_ROWS)
        counts = np.bincount(self.label)
        share = np.minimum(1, _cap_for_total(counts, size) / counts[self.label])
        rows = np.flatnonzero(np.random.default_rng(SEED).random(len(share)) < share)
        weight = _effective(self.weight[rows] / share[rows])
        return rows, self.logs.take(rows, axis=2), weight


def _effective(weight: np.ndarray) -> np.ndarray:
    weight = weight.astype(float)
    return weight * (weight.sum() / np.square(weight).sum())


def _cap_for_total(counts: np.ndarray, total: int) -> float:
    """The cap on each count under which they add up to `total`, or to all there is."""
    ordered = np.sort(counts)
    smaller = np.cumsum(ordered) - ordered
    return float(np.max((total - smaller) / np.arange(len(counts), 0, -1)))
