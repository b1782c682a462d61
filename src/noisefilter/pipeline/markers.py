"""Features that tell only where the labels are unreliable, such as a time, a batch or an annotator.

Learners that read such a marker learn to be unsure in the bad rows, and then doubt none of them.
It is told from an honest feature by a swap: the bad rows are given the good rows' values. After
that a marker leaves the predictions as right as before, and labels disputed in both directions.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from noisefilter.data.features.time import TimeFeature
from noisefilter.data.leaks import levels, scalar_columns
from noisefilter.pipeline.fitting import OutOfFold
from noisefilter.randomness import scramble

MAX_LEVELS, N_RANGES = 256, 40
MIN_EXCESS = 0.15
"""How much more often the labels of a level must be disputed, for it to count as bad."""
MAX_FEATURES_TRIED, MAX_SWAPS, SWAPPED_ROWS = 64, 4, 1_000
MIN_MOVED = 0.02
"""The share of predictions that a swap must change, for a possible source to be worth a note."""
SOURCE_WORDS = r"annotat|label+e[rd]|rater|worker|review|coder|source|batch|vendor|site|operator"


class Markers(NamedTuple):
    found: list[str]
    """The one that marks the bad rows most sharply comes first."""
    possible: list[str]
    """They look like sources, but the labels may as well really change with them."""


class BadRows(NamedTuple):
    strength: float
    feature: str
    mask: np.ndarray


def find_markers(out_of_fold: OutOfFold) -> Markers:
    table = _Predicted.of(out_of_fold)
    data, found, possible = out_of_fold.data, [], []
    if len(data.encoder.features) < 2:
        return Markers([], [])
    columns = scalar_columns(data.base_sample, data.encoder)
    features = [feature for feature in data.encoder.features if feature.name in columns]
    times = [feature.name for feature in features if isinstance(feature, TimeFeature)]
    named = [name for name in columns if re.search(SOURCE_WORDS, name, re.IGNORECASE)]
    likely = [*times, *named, *(feature.name for feature in features if feature.n_codes)]
    suspects = (
        table.bad_rows(name, columns[name][table.rows], name in likely)
        for name in list(dict.fromkeys([*likely, *columns]))[:MAX_FEATURES_TRIED]
    )
    ranked = sorted(filter(None, suspects), key=lambda bad: -bad.strength)
    for bad in ranked[:MAX_SWAPS]:
        # A batch and a time may mark the same rows, and each would stand in for the other.
        names = [other.feature for other in ranked if _overlap(bad.mask, other.mask) > 0.5]
        if bad.feature not in found and table.only_marks(names, bad.mask):
            found += [name for name in names if name not in found]
    for name in list(dict.fromkeys(named + times))[:MAX_SWAPS]:
        if name not in found and (name in [bad.feature for bad in ranked] or table.moves(name)):
            possible.append(name)
    if data.rows.roles.named or len(found) == len(data.encoder.features):
        return Markers([], found + possible)
    return Markers(found, possible)


@dataclass(frozen=True)
class _Predicted:
    """The rows of the base sample whose out-of-fold predictions are known."""

    out_of_fold: OutOfFold
    rows: np.ndarray
    label: np.ndarray
    proba: np.ndarray

    @classmethod
    def of(cls, out_of_fold: OutOfFold) -> _Predicted:
        known = out_of_fold.sample.block
        _, rows, at = np.intersect1d(out_of_fold.data.base_sample.row, known.row, True, True)
        return cls(out_of_fold, rows, known.label[at], known.features[at].mean(axis=1))

    @cached_property
    def disputed(self) -> np.ndarray:
        return self.proba.argmax(axis=1) != self.label

    def bad_rows(self, name: str, values: np.ndarray, likely: bool) -> BadRows | None:
        """The levels at which the labels are disputed far more often than elsewhere.

        A plain number is less `likely` to be a marker, and must show more.
        """
        runs_on = likely or (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
        first = np.unique(values[:1_000])
        if not runs_on and (
            len(first) > min(MAX_LEVELS, len(values) / 20) or (first % 1 > 0).any()
        ):
            return None  # a measurement
        level, is_discrete = levels(values, min(MAX_LEVELS, max(len(values) // 10, 2)))
        level = level if is_discrete else level * N_RANGES // (level.max() + 1)
        n_rows, n_disputed = np.bincount(level), np.bincount(level, self.disputed).astype(int)
        elsewhere = (n_disputed.sum() - n_disputed + 1) / (len(level) - n_rows + 2)
        by_chance = bdtrc(n_disputed - 1, n_rows, elsewhere) * len(n_rows)
        mask = (
            (n_disputed > (elsewhere + MIN_EXCESS) * n_rows)
            & (by_chance < (0.01 if likely else 1e-5))
        )[level]
        if not 20 <= mask.sum() <= len(mask) - 20:
            return None
        guessing = 1 - np.bincount(self.label[~mask]).max() / (~mask).sum()
        if self.disputed[~mask].mean() >= 0.8 * guessing:
            return None  # no labels are shown to be reliable
        return BadRows(abs(np.corrcoef(mask, self.disputed)[0, 1]), name, mask)

    def only_marks(self, names: list[str], mask: np.ndarray) -> bool:
        bad = _spread(np.flatnonzero(mask))
        proba = self._swapped(names, bad, np.flatnonzero(~mask))
        predicted = proba.argmax(axis=1)
        disputed, usual = predicted != self.label[bad], self.disputed[~mask].mean()
        lost = disputed.astype(int) - self.disputed[bad]
        if lost.mean() > 0.02 + 2 * lost.std() / len(bad) ** 0.5:
            return False
        # A border that moves costs only rows near it, and an effect pulls only one way.
        sure = proba.max(axis=1) >= np.median(self.proba[~mask].max(axis=1))
        if sure.mean() < 0.2:  # of ordinary rows, half would be
            return False
        commonest = np.argsort(-np.bincount(predicted, minlength=2))[:2]
        parts = [sure, *(predicted == label for label in commonest)]
        return all(
            part.sum() >= 5 and disputed[part].mean() > usual + MIN_EXCESS / 2 for part in parts
        )

    def moves(self, name: str) -> bool:
        everyone = np.arange(len(self.rows))
        some = _spread(everyone)
        swapped = self._swapped([name], some, everyone).argmax(axis=1) != self.label[some]
        return bool(swapped.mean() - self.disputed[some].mean() > MIN_MOVED)

    def _swapped(self, names: list[str], rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        data = self.out_of_fold.data
        donors = donors[scramble(rows, data.seed, "swap") % np.uint64(len(donors))]
        columns = data.base_columns.take(self.rows[rows])
        for name in names:
            values = data.base_columns[name].take(self.rows[donors])
            columns = columns.set_column(columns.schema.get_field_index(name), name, values)
        block = data.base_sample[self.rows[rows]].with_features(data.encoder.encode(columns))
        return self.out_of_fold.ensemble.value.evidence(block).mean(axis=1)


def _spread(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // SWAPPED_ROWS]


def _overlap(left: np.ndarray, right: np.ndarray) -> float:
    return float((left & right).sum() / (left | right).sum())
