"""The rows that a noise model is fitted on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from noisefilter.scoring.model import evidence_from

CELLS = 200_000
FEWEST_ROWS, MOST_ROWS = 2_000, 25_000
# Not a small number: noise planted from the same seed would fall on the very rows drawn here.
SEED = 0x5C04E5A3B1E


@dataclass(frozen=True)
class Opinions:
    """What the learners say of some labelled rows."""

    proba: np.ndarray  # rows × learners × classes
    label: np.ndarray
    weight: np.ndarray  # how many rows of the whole table each one stands for

    @property
    def n_classes(self) -> int:
        return self.proba.shape[2]

    @property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.label, self.weight, self.n_classes)


@dataclass(frozen=True)
class Sample:
    """Few enough rows to go over some dozens of times."""

    evidence: np.ndarray
    label: np.ndarray
    weight: np.ndarray  # adds up to the number of unweighted rows that would tell as much

    @classmethod
    def draw(cls, opinions: Opinions) -> Self:
        """Thin the large classes and keep the rare ones whole."""
        label = opinions.label
        size = np.clip(CELLS // opinions.n_classes, FEWEST_ROWS, MOST_ROWS)
        counts = np.bincount(label)
        chance = np.minimum(1, _cap_for_total(counts, size) / counts[label])
        rows = np.flatnonzero(np.random.default_rng(SEED).random(len(label)) < chance)
        weight = opinions.weight[rows] / chance[rows]
        weight *= weight.sum() / np.square(weight).sum()
        return cls(evidence_from(opinions.proba[rows]), label[rows], weight.astype(np.float32))

    def at_label(self, by_class: np.ndarray) -> np.ndarray:
        return by_class[self.label, np.arange(len(self.label))]


def _cap_for_total(counts: np.ndarray, total: int) -> float:
    """The cap on each count under which they add up to `total`, or to all there is."""
    ordered = np.sort(counts)
    smaller = np.cumsum(ordered) - ordered
    return float(np.max((total - smaller) / np.arange(len(counts), 0, -1)))
