"""Whole-number counts over all verdicts, which add up alike in any order."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import CHANGED, Dataset
from noisefilter.errors import InputError
from noisefilter.pipeline.judging import Verdicts

SMALL_CLASS = 50
SCORE_BINS = 20
LIKELY = 0.5


class Counts(NamedTuple):
    rows: np.ndarray
    voted_out: np.ndarray
    also_likely_wrong: np.ndarray
    """These three are by class."""
    score_histogram: np.ndarray
    agreed: np.ndarray
    compared: np.ndarray
    """These two are by pair of voters, with the given label as one more voter, the last."""
    small_class_suspects: list[tuple[int, float, int]]
    """(class, score, row) for what is voted out and likely wrong in the small classes."""

    def merge(self, other: Counts) -> Counts:
        return Counts(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[operator]


def count_verdicts(verdicts: Dataset[Verdicts], data: TrainingSet) -> Counts:
    with data.engine.stage("voting"):
        counts = verdicts.map(partial(_count, data.class_counts < SMALL_CLASS)).reduce(Counts.merge)
    if counts is None or (counts.rows != data.class_counts).any():
        raise InputError(CHANGED)
    return counts


def _count(is_small: np.ndarray, verdicts: Verdicts) -> Counts:
    if not (labelled := verdicts.label >= 0).all():
        verdicts = verdicts.take(labelled)
    label, score = verdicts.label, verdicts.score
    suspect = verdicts.is_noise & (score > LIKELY)
    listed = np.flatnonzero(suspect & is_small[label])
    said = [*verdicts.predicted.T, label]
    return Counts(
        rows=np.bincount(label, minlength=len(is_small)),
        voted_out=np.bincount(label[verdicts.is_noise], minlength=len(is_small)),
        also_likely_wrong=np.bincount(label[suspect], minlength=len(is_small)),
        score_histogram=np.bincount(
            (score * SCORE_BINS).astype(int).clip(0, SCORE_BINS - 1), minlength=SCORE_BINS
        ),
        agreed=np.array([[np.count_nonzero((a == b) & (a >= 0)) for a in said] for b in said]),
        compared=np.array([[np.count_nonzero((a | b) >= 0) for a in said] for b in said]),
        small_class_suspects=[(label[at], score[at], verdicts.row[at]) for at in listed],
    )
