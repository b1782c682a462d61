"""A whole noise matrix from one count, for tables too small to test each pair of classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from noisefilter.scoring.model import Pool, evidence_from
from noisefilter.scoring.sample import Opinions

FEWEST_ROWS_A_CLASS, MOST_ROWS_A_CLASS = 30, 300
SURE_SHARE = 0.6
PRIOR_ROWS = 3
# Two classes whose shares of each other's label add up to more may simply overlap.
TWINS = 0.55
FEWEST_OWN_ROWS = 3
LEAST_STRAYED = 0.04


@dataclass(frozen=True)
class Census:
    """The labels of the surer rows of each predicted class."""

    counts: np.ndarray  # predicted × given

    @staticmethod
    def suits(opinions: Opinions) -> bool:
        return FEWEST_ROWS_A_CLASS <= opinions.class_sizes.mean() <= MOST_ROWS_A_CLASS

    @classmethod
    def take(cls, opinions: Opinions, pool: Pool) -> Self:
        truth = pool.probabilities(evidence_from(opinions.proba))
        predicted = truth.argmax(axis=0)
        counts = np.zeros((len(truth), len(truth)))
        for source, sureness in enumerate(truth):
            rows = np.flatnonzero(predicted == source)
            rows = rows[np.argsort(-sureness[rows], kind="stable")][: round(SURE_SHARE * len(rows))]
            counts[source] = np.bincount(opinions.label[rows], opinions.weight[rows], len(truth))
        return cls(counts)

    @property
    def matrix(self) -> np.ndarray:
        """Shares of the counts, drawn a little towards uniform noise."""
        error = 1 - np.trace(self.counts) / self.counts.sum()
        prior = np.full(self.counts.shape, error / (len(self.counts) - 1))
        np.fill_diagonal(prior, 1 - error)
        padded = self.counts + PRIOR_ROWS * prior
        return padded / padded.sum(axis=1, keepdims=True)

    @property
    def n_mixups(self) -> int:
        return int(np.count_nonzero(self.counts)) - len(self.counts)

    def is_telling(self) -> bool:
        """Whether every class has rows of its own, and labels stray to classes well apart."""
        own = self.counts.diagonal()
        share = (self.counts + 0.5) / (self.counts + own[:, None] + 1)
        strayed = self.counts[share + share.T <= TWINS].sum() / self.counts.sum()
        return bool(own.min() >= FEWEST_OWN_ROWS and strayed > LEAST_STRAYED)
