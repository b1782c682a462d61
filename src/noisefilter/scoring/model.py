"""A fitted noise model, and Bayes' rule on it.

Arrays here are classes × rows, so that NumPy's inner loops run over the long axis.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

# A learner's zero means "not seen here", not "impossible".
SMOOTHING = 0.01


def evidence_from(proba: np.ndarray) -> np.ndarray:
    """Log probabilities, as learners × classes × rows."""
    evidence = np.add(proba.transpose(1, 2, 0), SMOOTHING, dtype=np.float32, order="C")
    return np.log(evidence, out=evidence)


def batches(proba: np.ndarray) -> Iterator[slice]:
    """Runs of rows small enough to stay in the processor's cache."""
    size = max(256, 2**16 // proba.shape[2])
    return (slice(start, start + size) for start in range(0, len(proba), size))


@dataclass(frozen=True)
class Pool:
    """The learners' joint opinion of the true class: a softmax of their weighted evidence."""

    trust: np.ndarray  # one a learner
    bias: np.ndarray  # one a class

    def logits(self, evidence: np.ndarray) -> np.ndarray:
        logits = evidence[0] * np.float32(self.trust[0])
        for trust, opinion in zip(self.trust[1:], evidence[1:], strict=True):
            logits += opinion * np.float32(trust)
        logits += self.bias.astype(np.float32)[:, None]
        return logits

    def odds(self, evidence: np.ndarray) -> np.ndarray:
        """Each class's probability over that of the row's likeliest class."""
        logits = self.logits(evidence)
        logits -= logits.max(axis=0)
        # Smaller numbers would turn subnormal, and slow, in the products that follow.
        return np.exp(np.maximum(logits, -50, out=logits), out=logits)

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        odds = self.odds(evidence)
        odds /= odds.sum(axis=0)
        return odds


@dataclass(frozen=True)
class NoiseModel:
    """How true classes turn into given labels."""

    pool: Pool
    matrix: np.ndarray
    """P(given label | true class), a true class a row."""
    noise_rate: float
    """The estimated share of wrong labels."""
    overlap: bool
    """Whether the classes overlap so much that noise cannot be told from that."""
    source_rates: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The estimated share of wrong labels, by source."""

    def judge(
        self, proba: np.ndarray, label: np.ndarray, source: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's noise score and suggested class. The label -1 stands for none."""
        score, suggested = np.empty(len(label)), np.empty(len(label), np.int32)
        for rows in batches(proba):
            score[rows], suggested[rows] = self._judge_batch(proba[rows], label[rows])
        return score, suggested

    def _judge_batch(self, proba: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unlabelled = label < 0
        chance_of_label = self.matrix.take(label, axis=1)
        chance_of_label[:, unlabelled] = 1
        joint = self.pool.odds(evidence_from(proba)) * chance_of_label

        own = np.maximum(label, 0) * len(label) + np.arange(len(label))
        right = joint.take(own)
        disputed = np.flatnonzero((joint.max(axis=0) > right) | unlabelled)
        suggested = label.copy()
        suggested[disputed] = joint.take(disputed, axis=1).argmax(axis=0)

        joint.put(own, 0)
        wrong = reduce(np.add, joint)  # `sum` would add a lone row's classes in another order
        return np.where(unlabelled, np.nan, wrong / (wrong + right)), suggested
