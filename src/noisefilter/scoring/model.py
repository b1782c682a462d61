"""A fitted noise model, which judges each row by itself."""

from dataclasses import dataclass

import numpy as np

from noisefilter.scoring.curves import Curves
from noisefilter.scoring.margins import Margins, rival_and_margin, uniform_logit
from noisefilter.scoring.pool import Pool, log_probabilities
from noisefilter.storage import stored

BATCH_CELLS = 1 << 15  # few enough to stay in the processor's cache
LEAST_SCORE = 1e-12
UNSEEN_DISPUTE = 0.8  # the most that a row scores for being far past its label's widest margin


@stored("NoiseModel")
@dataclass(frozen=True)
class NoiseModel:
    """How likely each label is to be wrong, given the learners' probabilities."""

    label_pool: Pool
    truth_pool: Pool
    uniform_rate: float
    """The noise under which `truth_pool` gives the true class."""
    pairs: np.ndarray
    """The pairs of rival and label that have curves of their own."""
    curves: np.ndarray
    """The fields of `Curves`: for these pairs, then for any other rival of each label."""
    widest_margins: np.ndarray
    """By label, among the rows kept. A new row past these is doubted, whatever noise was seen."""
    source_odds: np.ndarray
    """By source, a factor on the odds of a wrong label."""
    matrix: np.ndarray
    """P(given label | true class), a true class a row."""
    noise_rate: float
    """The share of wrong labels for which there is evidence."""
    overlap: bool
    """Whether many disputed labels are kept, since overlap or chance would explain them too."""
    source_rates: np.ndarray
    """The estimated share of wrong labels, by source."""

    def judge(
        self, proba: np.ndarray, label: np.ndarray, source: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's noise score and suggested class. -1 stands for no label, or no source."""
        score, rival = np.empty(len(label)), np.empty(len(label), np.int32)
        size, known = max(256, BATCH_CELLS // proba.shape[2]), np.maximum(label, 0)
        for start in range(0, len(label), size):
            rows = slice(start, start + size)
            score[rows], rival[rows] = self._judge_batch(proba[rows], known[rows])
        score = adjust_for_source(score, self.source_odds, source)
        suggested = np.where(score > 0.5, rival, label).astype(np.int32)

        unlabelled = np.flatnonzero(label < 0)
        score[unlabelled] = np.nan
        logits = self.label_pool.logits(log_probabilities(proba[unlabelled]))
        suggested[unlabelled] = logits.argmax(axis=0)
        return score, suggested

    def _judge_batch(self, proba: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = log_probabilities(proba)
        margins = Margins(
            *rival_and_margin(self.label_pool.logits(logs), label),
            uniform_logit(self.truth_pool.probabilities(logs), label, self.uniform_rate),
        )
        pair = margins.rival * proba.shape[2] + label
        found = self.pairs.searchsorted(pair).clip(max=len(self.pairs) - 1)
        curve = np.where(self.pairs[found] == pair, found, len(self.pairs) + label)
        excess = np.maximum(margins.margin - self.widest_margins[label], 0)
        at_least = -UNSEEN_DISPUTE * np.expm1(-excess)
        return np.maximum(Curves(*self.curves).score(curve, margins), at_least), margins.rival


def adjust_for_source(
    score: np.ndarray, source_odds: np.ndarray, source: np.ndarray | None
) -> np.ndarray:
    """Scale the odds by each row's source, and keep the score between 0 and 1."""
    if source is not None and len(source_odds):
        known = (source >= 0) & (source < len(source_odds))
        wrong = score * np.where(known, source_odds.take(source, mode="clip"), 1)
        score = wrong / (wrong + (1 - score))
    return LEAST_SCORE + (1 - 2 * LEAST_SCORE) * score
