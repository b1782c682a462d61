"""Whole-number counts over all verdicts, which add up alike in any order."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np

from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import CHANGED, Dataset
from noisefilter.errors import InputError
from noisefilter.pipeline.judging import Verdicts

ALWAYS_KEPT = 25
"""A protected class keeps this many rows, or half of them if that is fewer."""
SCORE_BINS = 20
SCORE_STEPS = 1 << 20
LIKELY = 0.5
MAX_COUNTED_UNITS = 250_000
"""Copies are counted exactly up to this many rows, and beyond that on a sample of the units."""
LABEL_BITS = np.uint64(16)


class Counts(NamedTuple):
    n_rows: int
    n_unknown: int
    """Rows under a label that the filter was not fitted on."""
    n_no_evidence: int
    """Rows that stayed because nothing could speak against their label."""
    n_disputed: int
    score_sum: int
    """In `SCORE_STEPS`."""
    score_histogram: np.ndarray
    rows: np.ndarray
    flagged: np.ndarray
    also_likely_wrong: np.ndarray
    """These three are by class."""
    agreed: np.ndarray
    compared: np.ndarray
    """These two are by pair of voters, with the given label as one more voter, the last."""
    source_rows: np.ndarray
    source_flagged: np.ndarray
    source_score_sum: np.ndarray
    confusions: Counter[int]
    """Flagged rows, by suggested class × number of classes + label."""
    units: list[tuple[np.ndarray, np.ndarray]]
    """For each block, its sampled units with a label in their last bits, and the rows of each."""
    mildest: Verdicts
    """Of each class, the lowest scores among the rows that are flagged and likely wrong."""

    def merge(self, other: Counts) -> Counts:
        sums: Any = map(add, self[:-1], other[:-1])
        return Counts(*sums, _mildest(Verdicts.concatenate([self.mildest, other.mildest])))  # type: ignore[call-arg]

    def copies(self) -> tuple[int, int]:
        """How many rows repeat an earlier one, and how many have a copy under another label."""
        keys, sizes = map(np.concatenate, zip(*self.units, strict=True))
        labelled, of_entry = np.unique(keys, return_inverse=True)
        _, of_key, n_labels = np.unique(labelled >> LABEL_BITS, False, True, True)
        scale = self.rows.sum() / max(sizes.sum(), 1)
        conflicting = sizes[n_labels[of_key][of_entry] > 1].sum()
        return round(scale * (sizes.sum() - len(n_labels))), round(scale * conflicting)


@dataclass(frozen=True)
class VerdictCounter:
    n_classes: int
    n_sources: int
    unit_share: float

    def count(self, verdicts: Verdicts) -> Counts:
        n_rows, is_labelled = len(verdicts.row), verdicts.label >= 0
        n_unknown = int(np.count_nonzero(verdicts.is_noise & ~is_labelled))
        if not is_labelled.all():
            verdicts = verdicts.take(is_labelled)
        label, score, source = verdicts.label, verdicts.score, verdicts.source + 1
        steps = (score * SCORE_STEPS).astype(np.int64)
        pairs = (verdicts.suggested.astype(int) * self.n_classes + label)[verdicts.is_noise]
        suspect = verdicts.is_noise & (score > LIKELY)
        said = [*verdicts.predicted.T, label]
        sampled = verdicts.unit >> np.uint64(11) < self.unit_share * 2**53
        units = verdicts.unit[sampled] >> LABEL_BITS << LABEL_BITS | label[sampled].astype(
            np.uint64
        )
        return Counts(
            n_rows=n_rows,
            n_unknown=n_unknown,
            n_no_evidence=int(verdicts.no_evidence.sum()),
            n_disputed=int(verdicts.disputed.sum()),
            score_sum=int(steps.sum()),
            score_histogram=np.bincount(
                (score * SCORE_BINS).astype(int).clip(0, SCORE_BINS - 1), minlength=SCORE_BINS
            ),
            rows=np.bincount(label, minlength=self.n_classes),
            flagged=np.bincount(label[verdicts.is_noise], minlength=self.n_classes),
            also_likely_wrong=np.bincount(label[suspect], minlength=self.n_classes),
            agreed=np.array([[np.count_nonzero((a == b) & (a >= 0)) for a in said] for b in said]),
            compared=np.array([[np.count_nonzero((a | b) >= 0) for a in said] for b in said]),
            source_rows=np.bincount(source, minlength=self.n_sources + 1)[1:],
            source_flagged=np.bincount(source[verdicts.is_noise], minlength=self.n_sources + 1)[1:],
            source_score_sum=np.bincount(source, steps, self.n_sources + 1)[1:].astype(np.int64),
            confusions=Counter(pairs.tolist()),
            units=[np.unique(units, return_counts=True)],
            mildest=_mildest(verdicts.take(np.flatnonzero(suspect))),
        )


def count_verdicts(verdicts: Dataset[Verdicts], data: TrainingSet) -> Counts:
    sources, has_copies = data.row_encoder.sources, data.row_encoder.copies is not None
    n_sources = 0 if sources is None else sources.count
    counter = VerdictCounter(
        data.n_classes, n_sources, has_copies * MAX_COUNTED_UNITS / data.n_labelled
    )
    with data.engine.stage("voting"):
        counts = verdicts.map(counter.count).reduce(Counts.merge)
    if counts is None or (data.rows.checks.value.recount(counts.rows) != data.class_counts).any():
        raise InputError(CHANGED)
    return counts


def rank_in_class(sorted_labels: np.ndarray) -> np.ndarray:
    return np.arange(len(sorted_labels)) - np.searchsorted(sorted_labels, sorted_labels)


def _mildest(suspects: Verdicts) -> Verdicts:
    order = np.lexsort((suspects.row, suspects.score, suspects.label))
    return suspects.take(order[rank_in_class(suspects.label[order]) < ALWAYS_KEPT])
