"""No class loses more than half of its rows on a vote alone, and none vanishes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from noisefilter.data.checks import Checks
from noisefilter.pipeline.counts import ALWAYS_KEPT, LIKELY, Counts, rank_in_class
from noisefilter.pipeline.judging import Verdicts


@dataclass(frozen=True)
class Protection:
    guarded: np.ndarray
    """By class: the vote wants over half, so a row goes only if it is also likely wrong."""
    spared_rows: np.ndarray
    """The lowest scores of a class that would even then keep too few."""

    @classmethod
    def of(cls, counts: Counts, enabled: bool, checks: Checks) -> Protection:
        guarded, mildest = (2 * counts.flagged > counts.rows) & enabled, counts.mildest
        least = np.minimum((counts.rows + 1) // 2, ALWAYS_KEPT)
        lacking = guarded * (least - (counts.rows - counts.also_likely_wrong))
        spared = mildest.row[rank_in_class(mildest.label) < lacking[mildest.label]]
        return cls(guarded, spared[~checks.holds(spared)])

    def apply(self, verdicts: Verdicts) -> Verdicts:
        kept = self.guarded[verdicts.label] & ~(verdicts.score > LIKELY)
        kept |= np.isin(verdicts.row, self.spared_rows)
        return verdicts._replace(is_noise=verdicts.is_noise & ~kept)
