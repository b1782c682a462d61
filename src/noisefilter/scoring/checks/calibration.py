"""A layer over the noise score, fitted to rows whose true class a person has checked.

It is a logistic regression that starts from the score's own logit. Its inputs are that logit; the
learners' margin against the label; an offset for each given class, rival class, pair of the two,
and source; and the likeness to each checked row. The margin finds mistakes that the noise model
took for overlap. The rest find those that follow a rule, which the learners have learnt as well.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from noisefilter.data.block import Block
from noisefilter.scoring.checks.anchors import Anchors
from noisefilter.scoring.checks.bayesian_logistic import fit_logistic, sigmoid
from noisefilter.storage import stored

SUREST = 0.001
"""No score or probability is taken as nearer to 0 or 1 than this, so that checks can move it."""
SMOOTHING = 0.01
PRIOR_SPREAD = np.array([2.0, 0.5, 1.0])
"""Of the intercept, and of the slopes on the logit and on the margin."""
OFFSET_SPREAD = 0.7
LOCAL_SPREADS = 0.5, 2.0, 4.0
"""Of the logit from one region of a class to another. The checks pick one."""
FEWEST_FOR_OFFSET = 3
MOST_OFFSETS = 100
"""Of each kind. They go to the classes, pairs and sources with most checks."""


class Scored(NamedTuple):
    """Rows as the learners and the noise model see them."""

    label: np.ndarray
    proba: np.ndarray
    """Rows × classes: the learners' mean."""
    score: np.ndarray
    suggested: np.ndarray
    source: np.ndarray
    points: Any
    """The features on one scale, dense or sparse."""

    @classmethod
    def of(
        cls, block: Block, evidence: np.ndarray, judged: tuple[np.ndarray, np.ndarray], points: Any
    ) -> Scored:
        proba = reduce(np.add, evidence.transpose(1, 0, 2)) / np.float32(evidence.shape[1])
        source = np.full(len(block), -1) if block.source is None else block.source
        return cls(block.label, proba, *judged, source, points)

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
    anchors: Anchors
    anchor_weights: np.ndarray
    corrected: np.ndarray
    """The given classes in which checks found a wrong label."""
    affinity: np.ndarray
    """For each of those, and last for any other: how much oftener than the learners expect the
    true class was each class."""

    @classmethod
    def fit(cls, rows: Scored, checked: np.ndarray) -> tuple[Calibration, np.ndarray]:
        """Also gives each row's score as if it had not been checked.

        The rows may have been picked by their scores, but not by whether they were wrong.
        """
        from scipy.linalg import block_diag

        (inputs, groups), wrong = _inputs(rows), checked != rows.label
        keys = list(map(_well_checked, groups))
        indicators = [group[:, None] == key for group, key in zip(groups, keys, strict=True)]
        anchors, chosen = Anchors.among(rows.points, rows.label)
        similarity = anchors.similarity(rows.points, rows.label)
        design = np.column_stack([*inputs, *indicators, similarity])
        spread = np.append(PRIOR_SPREAD, np.full(sum(map(len, keys)), OFFSET_SPREAD))
        among_anchors = similarity[chosen] + 1e-3 * np.eye(len(chosen))  # copies make it singular
        priors = (block_diag(np.diag(spread**-2), among_anchors / s**2) for s in LOCAL_SPREADS)
        trials = (fit_logistic(design, inputs[1], wrong, prior) for prior in priors)
        best = max(trials, key=attrgetter("log_evidence"))
        weights, *values, local = np.split(best.weights, np.cumsum([len(inputs), *map(len, keys)]))
        offsets = list(map(Offsets, keys, values))
        affinity = _affinity(rows.take(wrong), checked[wrong])
        return cls(weights, offsets, anchors, local, *affinity), best.left_out

    def judge(self, rows: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Each row's noise score and suggested class. Without a label, the score stays NaN."""
        score = self.score(rows)
        return score, np.where(score <= 0.5, rows.label, best_other(rows, self))

    def score(self, rows: Scored) -> np.ndarray:
        inputs, groups = _inputs(rows)
        terms = [
            *map(np.multiply, self.weights, inputs),
            *(offsets(group) for offsets, group in zip(self.offsets, groups, strict=True)),
            self.anchors.weighted_sum(rows.points, rows.label, self.anchor_weights),
        ]
        return sigmoid(reduce(np.add, terms, inputs[1]))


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


def _affinity(wrong: Scored, checked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    corrected, given = np.unique(wrong.label, return_inverse=True)
    others = wrong.others()
    seen, expected = np.zeros((2, len(corrected) + 1, others.shape[1]))
    np.add.at(seen, (given, checked), 1)
    np.add.at(expected, given, others / others.sum(axis=1, keepdims=True))
    prior = OFFSET_SPREAD**-2
    by_class = (seen.sum(axis=0) + prior) / (expected.sum(axis=0) + prior)
    return corrected, (by_class * (seen + prior) / (expected * by_class + prior)).astype(np.float32)
