"""No class loses more than half of its rows on a vote alone."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np

from noisefilter.pipeline.counts import LIKELY, Counts
from noisefilter.pipeline.judging import Verdicts


@dataclass(frozen=True)
class Protection:
    guarded: np.ndarray
    """By class: the vote wants over half, so a row goes only if it is also likely wrong."""
    spared_rows: np.ndarray
    """A small class keeps half of its rows even then: those with the lowest scores."""
    removed: np.ndarray
    """By class: how many rows go in the end."""

    @classmethod
    def of(cls, counts: Counts, enabled: bool) -> Protection:
        guarded = (2 * counts.voted_out > counts.rows) & enabled
        removed = np.where(guarded, counts.also_likely_wrong, counts.voted_out)
        spared_rows = []
        worst_first = sorted(counts.small_class_suspects, reverse=True)
        for label, suspects in groupby(worst_first, itemgetter(0)):
            if guarded[label]:
                spared = [row for _, _, row in suspects][counts.rows[label] // 2 :]
                removed[label] -= len(spared)
                spared_rows += spared
        return cls(guarded, np.array(spared_rows, np.int64), removed)

    def apply(self, verdicts: Verdicts) -> Verdicts:
        kept = self.guarded[verdicts.label] & ~(verdicts.score > LIKELY)
        kept |= np.isin(verdicts.row, self.spared_rows)
        return verdicts._replace(is_noise=verdicts.is_noise & ~kept)
