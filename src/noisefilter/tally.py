"""Whole-number counts over all verdicts, which add up alike in any order."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from noisefilter.engines.chunk import CHANGED
from noisefilter.engines.protocol import Dataset
from noisefilter.errors import InputError
from noisefilter.jury import Verdicts
from noisefilter.training_set import TrainingSet

SMALL_CLASS = 50
SCORE_BINS = 20
LIKELY = 0.5


class Tally(NamedTuple):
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

    def merge(self, other: Tally) -> Tally:
        return Tally(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[operator]


def count_verdicts(verdicts: Dataset[Verdicts], data: TrainingSet) -> Tally:
    with data.engine.stage("voting"):
        tally = verdicts.map(partial(_tally, data.class_counts < SMALL_CLASS)).reduce(Tally.merge)
    if tally is None or (tally.rows != data.class_counts).any():
        raise InputError(CHANGED)
    return tally


def _tally(is_small: np.ndarray, verdicts: Verdicts) -> Tally:
    if not (labelled := verdicts.label >= 0).all():
        verdicts = Verdicts(*(part[labelled] for part in verdicts))
    label, score = verdicts.label, verdicts.score
    suspect = verdicts.voted_out & (score > LIKELY)
    listed = np.flatnonzero(suspect & is_small[label])
    said = [*verdicts.predicted.T, label]
    return Tally(
        rows=np.bincount(label, minlength=len(is_small)),
        voted_out=np.bincount(label[verdicts.voted_out], minlength=len(is_small)),
        also_likely_wrong=np.bincount(label[suspect], minlength=len(is_small)),
        score_histogram=np.bincount(
            (score * SCORE_BINS).astype(int).clip(0, SCORE_BINS - 1), minlength=SCORE_BINS
        ),
        agreed=np.array([[np.count_nonzero((a == b) & (a >= 0)) for a in said] for b in said]),
        compared=np.array([[np.count_nonzero((a | b) >= 0) for a in said] for b in said]),
        small_class_suspects=[(label[at], score[at], verdicts.row[at]) for at in listed],
    )
