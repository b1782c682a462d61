"""From the learners' probabilities on a sample of the rows to a noise model."""

import numpy as np

from noisefilter.scoring.chance import allow_for_chance
from noisefilter.scoring.curves import Curves, trained_network
from noisefilter.scoring.disputes import Disputes
from noisefilter.scoring.evidence import Evidence
from noisefilter.scoring.model import LEAST_SCORE, NoiseModel, adjust_for_source
from noisefilter.scoring.sources import fit_sources

# A label with few rows says little of its next row's margin, so it borrows from all, and adds room.
USUAL_MARGINS, ROOM_ROWS = 0.998, 20
# Overlap is reported from this share of disputed rows among all those kept, or among one class's.
OVERLAP_OF_TABLE, OVERLAP_OF_CLASS, FEWEST_OVERLAPPING = 0.1, 0.25, 20


def fit_noise_model(
    proba: np.ndarray, label: np.ndarray, weight: np.ndarray, source: np.ndarray | None = None
) -> NoiseModel:
    """Estimate the noise from out-of-fold `proba` (rows × learners × classes).

    `weight` says how many rows of the whole table each of these stands for. `source` numbers
    whoever gave each label, with -1 for unknown.
    """
    evidence = Evidence.measure(proba, label, weight)
    curves = allow_for_chance(evidence, trained_network().curves(evidence.figures))
    disputes = evidence.disputes
    score = curves.score(disputes.pair_of_row, evidence.margins)
    widest_margins = _widest_margins(disputes, kept=score <= 0.5)

    source_odds = source_rates = np.zeros(0)
    if source is not None and (source >= 0).any():
        source_odds, source_rates = fit_sources(evidence, source, np.average(score, weights=weight))
    score = adjust_for_source(score, source_odds, source)

    # Low scores add up on any table with overlap, so they count only beside high ones.
    mean_score = np.average(score, weights=weight)
    noise_rate = min(mean_score, 2 * np.average(score > 0.5, weights=weight) + LEAST_SCORE)
    shown = noise_rate / mean_score
    return NoiseModel(
        label_pool=evidence.label_pool,
        truth_pool=evidence.uniform.pool,
        uniform_rate=float(disputes.sure_rate),
        pairs=disputes.pairs,
        curves=_with_other_rivals(disputes, curves),
        widest_margins=widest_margins,
        source_odds=source_odds,
        matrix=_noise_matrix(disputes, shown * score),
        noise_rate=float(noise_rate),
        overlap=_keeps_many_disputed(disputes, score, weight),
        source_rates=shown * source_rates,
    )


def _with_other_rivals(disputes: Disputes, curves: Curves) -> np.ndarray:
    """A pair that the sample lacks gets the mean curve of its label, drawn towards that of all.

    A label that it lacks altogether gets too little belief for any row to go.
    """
    n_classes, fields = disputes.rows.n_classes, np.array(curves)
    label = disputes.label
    sums = np.apply_along_axis(lambda field: np.bincount(label, field, n_classes), 2, fields)
    padded = sums + 0.1 * fields.mean(axis=2, keepdims=True) * np.c_[[0.4, 1, 1]][:, None]
    return np.concatenate([fields, padded / (np.bincount(label, None, n_classes) + 0.1)], axis=2)


def _widest_margins(disputes: Disputes, kept: np.ndarray) -> np.ndarray:
    """Past the widest margin that a label kept, right ones thin out by about e a unit."""
    label, margin = disputes.rows.label[kept], disputes.margin[kept]
    usual = np.quantile(np.append(margin, 0), USUAL_MARGINS)
    widest = np.full(disputes.rows.n_classes, max(float(usual), 0))
    np.maximum.at(widest, label, margin)
    return widest + ROOM_ROWS / np.bincount(label, None, len(widest)).clip(0.1)


def _noise_matrix(disputes: Disputes, wrong: np.ndarray) -> np.ndarray:
    """A wrong label is counted under its rival, and a right one under itself."""
    rows = disputes.rows
    counts = np.diag(rows.by_class(rows.label, 1 - wrong) + 1e-9)
    counts.flat[disputes.pairs] = disputes.by_pair(wrong)
    counts /= counts.sum(axis=1, keepdims=True)
    return counts


def _keeps_many_disputed(disputes: Disputes, score: np.ndarray, weight: np.ndarray) -> bool:
    label, kept = disputes.rows.label, weight * (score <= 0.5)
    sizes, disputed = (np.bincount(label, kept * rows) for rows in (1, disputes.margin >= 0))
    in_class = disputed > np.maximum(OVERLAP_OF_CLASS * sizes, FEWEST_OVERLAPPING)
    return bool(disputed.sum() > OVERLAP_OF_TABLE * sizes.sum() or in_class.any())
