"""A layer over the noise score, fitted to rows whose true class a person has checked.

It is a logistic regression that starts from the score's own logit. Its inputs are that logit, the
learners' margin against the label, and an offset for each given class, rival class, pair of the
two, and source. The margin finds mistakes that the noise model took for overlap, and the offsets
find those that follow a rule, which the learners have learnt as well.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from noisefilter.storage import stored

SUREST = 0.001
"""No score or probability is taken as nearer to 0 or 1 than this, so that checks can move it."""
SMOOTHING = 0.01
PRIOR_SPREAD = np.array([2.0, 0.5, 1.0])
"""Of the intercept, and of the slopes on the logit and on the margin."""
OFFSET_SPREAD = 0.7
FEWEST_FOR_OFFSET = 3
MOST_OFFSETS = 250
"""Of each kind. They go to the classes, pairs and sources with most checks."""


class Scored(NamedTuple):
    """Rows as the learners and the noise model see them."""

    label: np.ndarray
    proba: np.ndarray
    """Rows × classes: the learners' mean."""
    score: np.ndarray
    suggested: np.ndarray
    source: np.ndarray

    @classmethod
    def of(
        cls,
        evidence: np.ndarray,
        label: np.ndarray,
        judged: tuple[np.ndarray, np.ndarray],
        source: np.ndarray | None,
    ) -> Scored:
        proba = reduce(np.add, evidence.transpose(1, 0, 2)) / np.float32(evidence.shape[1])
        return cls(label, proba, *judged, np.full(len(label), -1) if source is None else source)

    def take(self, rows: np.ndarray) -> Scored:
        return Scored(*(part[rows] for part in self))

    @property
    def support(self) -> np.ndarray:
        """The probability of each row's own label."""
        return self.proba[np.arange(len(self.label)), self.label].astype(float)

    def others(self) -> np.ndarray:
        """The probabilities, with none for the row's own label."""
        others = self.proba + np.float32(SMOOTHING)
        others[np.flatnonzero(self.label >= 0), self.label[self.label >= 0]] = 0
        return others


@stored("Offsets")
@dataclass(frozen=True)
class Offsets:
    keys: np.ndarray
    values: np.ndarray

    def __call__(self, key: np.ndarray) -> np.ndarray:
        return np.append(self.values, 0)[_positions(self.keys, key)]


@stored("Calibration")
@dataclass(frozen=True)
class Calibration:
    """It judges each row by itself, to the same bits in any batch."""

    weights: np.ndarray
    offsets: list[Offsets]
    corrected: np.ndarray
    """The given classes in which checks found a wrong label."""
    affinity: np.ndarray
    """For each of those, and last for any other: how much oftener than the learners expect the
    true class was each class."""

    @classmethod
    def fit(cls, rows: Scored, checked: np.ndarray) -> Calibration:
        """The rows may have been picked by their scores, but not by whether they were wrong."""
        from scipy.sparse import csr_array, hstack

        inputs, groups = _inputs(rows)
        keys = list(map(_well_checked, groups))
        indicators = [csr_array(g[:, None] == k) for g, k in zip(groups, keys, strict=True)]
        design = hstack([csr_array(np.column_stack(inputs)), *indicators], format="csr")
        spread = np.full(design.shape[1], OFFSET_SPREAD)
        spread[: len(inputs)] = PRIOR_SPREAD
        wrong = checked != rows.label
        found = _most_probable(design, inputs[1], wrong, spread)
        weights, *values = np.split(found, np.cumsum([len(inputs), *map(len, keys[:-1])]))
        offsets = list(map(Offsets, keys, values))
        return cls(weights, offsets, *_affinity(rows.take(wrong), checked[wrong]))

    def judge(self, rows: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Each row's noise score and suggested class. Without a label, the score stays NaN."""
        score = self.score(rows)
        return score, np.where(score <= 0.5, rows.label, best_other(rows, self))

    def score(self, rows: Scored) -> np.ndarray:
        inputs, groups = _inputs(rows)
        terms = [
            *map(np.multiply, self.weights, inputs),
            *map(Offsets.__call__, self.offsets, groups),
        ]
        return _sigmoid(reduce(np.add, terms, inputs[1]))


def best_other(rows: Scored, calibration: Calibration | None) -> np.ndarray:
    """Each row's likeliest class, should its label be wrong."""
    others, at = rows.others(), np.arange(len(rows.label))
    keep = rows.suggested != rows.label
    if calibration is None:
        return np.where(keep, rows.suggested, others.argmax(axis=1))
    affinity = calibration.affinity[_positions(calibration.corrected, rows.label)]
    best = (others * affinity).argmax(axis=1)
    # The noise model knows which classes get mixed up, so only the checks may overrule it.
    keep &= affinity[at, rows.suggested] >= affinity[at, best]
    return np.where(keep | (rows.label < 0), rows.suggested, best)


def _inputs(rows: Scored) -> tuple[list[np.ndarray], list[np.ndarray]]:
    others, at = rows.others(), np.arange(len(rows.label))
    rival = others.argmax(axis=1)
    margin = np.log(others[at, rival] / (rows.support + SMOOTHING))
    score = rows.score.clip(SUREST, 1 - SUREST)
    pair = rows.label.astype(np.int64) * others.shape[1] + rival
    inputs = [np.ones(len(at)), np.log(score / (1 - score)), margin]
    return inputs, [rows.label, rival, pair, rows.source]


def _well_checked(group: np.ndarray) -> np.ndarray:
    keys, counts = np.unique(group[group >= 0], return_counts=True)
    most = np.argsort(-counts, kind="stable")[:MOST_OFFSETS]
    return np.sort(keys[most[counts[most] >= FEWEST_FOR_OFFSET]])


def _positions(keys: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Where each key stands among the sorted keys, or else their number."""
    at = np.searchsorted(keys, key)
    return np.where(np.append(keys, -2)[at] == key, at, len(keys))


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit.clip(-30, 30)))


def _most_probable(
    design: Any, start: np.ndarray, wrong: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """Newton's method, for the weights of a logistic regression under a normal prior."""

    def loss(weights: np.ndarray) -> float:
        logit = start + design @ weights
        return (np.logaddexp(0, logit) - wrong * logit).sum() + ((weights / spread) ** 2).sum() / 2

    weights = np.zeros(len(spread))
    for _ in range(50):
        chance = _sigmoid(start + design @ weights)
        gradient = design.T @ (chance - wrong) + weights / spread**2
        curvature = (design.T @ design.multiply((chance * (1 - chance))[:, None])).toarray()
        step = np.linalg.solve(curvature + np.diag(spread**-2), gradient)
        if step @ gradient < 1e-8:
            break
        before = loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights -= step
    # The last bits depend on how many threads solved the equations.
    return weights.round(6)


def _affinity(wrong: Scored, checked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    corrected, given = np.unique(wrong.label, return_inverse=True)
    others = wrong.others()
    seen, expected = np.zeros((2, len(corrected) + 1, others.shape[1]))
    np.add.at(seen, (given, checked), 1)
    np.add.at(expected, given, others / others.sum(axis=1, keepdims=True))
    prior = OFFSET_SPREAD**-2
    by_class = (seen.sum(axis=0) + prior) / (expected.sum(axis=0) + prior)
    return corrected, (by_class * (seen + prior) / (expected * by_class + prior)).astype(np.float32)
