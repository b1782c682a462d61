"""From the learners' probabilities on a sample of the rows to a noise model."""

import numpy as np
from scipy.sparse import csr_array

from noisefilter.scoring.curves import Curves, trained_network
from noisefilter.scoring.evidence import Evidence
from noisefilter.scoring.model import LEAST_SCORE, NoiseModel, adjust_for_source
from noisefilter.scoring.sources import fit_sources

# Each of these pairs is the start and the end of a fade, so that no table flips at a threshold.
NO_SIGNAL = 0.04, 0.16  # separation
MOST_OF_LABEL = 0.48, 0.56  # the share of a label's rows that would go
ELSEWHERE = 0.1, 0.25  # the rate of other noise, over the pair's own
TWIN_MIXING = 0.6, 0.8  # the shares that two classes hold of each other's label, added up
TWIN_RATE = 2.0, 3.0  # the log of the pair's rate over the uniform one
MOST_FADED = 0.8  # what is left still ranks the rows
# A label with few rows says little of its next row's margin, so it borrows from all, and adds room.
USUAL_MARGINS, FEW_ROWS = 0.998, 20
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
    score = curves.score(evidence.pair_of_row, evidence.margins)
    widest_margins = _widest_margins(evidence, kept=score <= 0.5)

    source_odds = source_rates = np.zeros(0)
    if source is not None and (source >= 0).any():
        source_odds, source_rates = fit_sources(evidence, source, np.average(score, weights=weight))
    score = adjust_for_source(score, source_odds, source)

    # Low scores add up on any table with overlap, so they count only beside high ones.
    mean_score = np.average(score, weights=weight)
    noise_rate = min(mean_score, 2 * np.average(score > 0.5, weights=weight) + LEAST_SCORE)
    shown = noise_rate / mean_score
    fits = evidence.explanations
    return NoiseModel(
        label_pool=fits.clean.pool,
        truth_pool=fits.uniform.pool,
        uniform_rate=float(fits.sure.rate),
        pairs=evidence.pairs,
        curves=_with_other_rivals(evidence, curves),
        widest_margins=widest_margins,
        source_odds=source_odds,
        matrix=_noise_matrix(evidence, shown * score),
        noise_rate=float(noise_rate),
        overlap=_keeps_many_disputed(evidence, score, weight),
        source_rates=shown * source_rates,
    )


def allow_for_chance(evidence: Evidence, curves: Curves) -> Curves:
    """Fade the belief in noise where right labels would give the very same data."""
    rows, figures = evidence.rows, evidence.figures
    score, label = (
        curves.score(evidence.pair_of_row, evidence.margins),
        evidence.pairs % rows.n_classes,
    )
    lost = rows.by_class(rows.label, score > 0.5)[label] / rows.by_class(rows.label)[label]

    guessing = 1 - _ramp(figures["uniform_separation"], NO_SIGNAL)
    # Buyers whom nothing predicts look like wrong labels that trickle out of the larger class.
    trickle = _ramp(lost, MOST_OF_LABEL) * (
        1 - _ramp(np.exp(figures["noise_elsewhere"]), ELSEWHERE)
    )
    twins = _ramp(figures["pair_mixing"], TWIN_MIXING) * _ramp(figures["pair_rate"], TWIN_RATE)
    chance = np.max([guessing, trickle, twins, _two_steps_apart(evidence)], axis=0)
    return curves._replace(belief=curves.belief * (1 - MOST_FADED * chance))


def _two_steps_apart(evidence: Evidence) -> np.ndarray:
    """How far both classes of each pair blend into a third, as two and four stars do into three."""
    n_classes, figures = evidence.rows.n_classes, evidence.figures
    blend = _ramp(figures["pair_mixing"], TWIN_MIXING) * (figures["pair_rate"] > 0)
    rival, label = np.divmod(evidence.pairs, n_classes)
    step = csr_array((np.sqrt(blend), (rival, label)), (n_classes, n_classes))
    step.eliminate_zeros()
    return (step @ step)[rival, label].clip(max=1)


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.interp(values, ends, [0, 1])


def _with_other_rivals(evidence: Evidence, curves: Curves) -> np.ndarray:
    """A pair that the sample lacks gets the mean curve of its label, drawn towards that of all.

    A label that it lacks altogether gets too little belief for any row to go.
    """
    n_classes, fields = evidence.rows.n_classes, np.array(curves)
    label = evidence.pairs % n_classes
    sums = np.apply_along_axis(lambda field: np.bincount(label, field, n_classes), 2, fields)
    padded = sums + 0.1 * fields.mean(axis=2, keepdims=True) * np.c_[[0.4, 1, 1]][:, None]
    return np.concatenate([fields, padded / (np.bincount(label, None, n_classes) + 0.1)], axis=2)


def _widest_margins(evidence: Evidence, kept: np.ndarray) -> np.ndarray:
    """Past the widest margin that a label kept, right ones thin out by about e a unit."""
    label, margin = evidence.rows.label[kept], evidence.margins.margin[kept]
    usual = np.quantile(np.append(margin, 0), USUAL_MARGINS)
    widest = np.full(evidence.rows.n_classes, max(float(usual), 0))
    np.maximum.at(widest, label, margin)
    return widest + FEW_ROWS / np.bincount(label, None, len(widest)).clip(0.1)


def _noise_matrix(evidence: Evidence, wrong: np.ndarray) -> np.ndarray:
    """A wrong label is counted under its rival, and a right one under itself."""
    rows = evidence.rows
    counts = np.diag(rows.by_class(rows.label, 1 - wrong) + 1e-9)
    counts.flat[evidence.pairs] = np.bincount(evidence.pair_of_row, rows.weight * wrong)
    counts /= counts.sum(axis=1, keepdims=True)
    return counts


def _keeps_many_disputed(evidence: Evidence, score: np.ndarray, weight: np.ndarray) -> bool:
    label, kept = evidence.rows.label, weight * (score <= 0.5)
    sizes, disputed = (
        np.bincount(label, kept * rows) for rows in (1, evidence.margins.margin >= 0)
    )
    in_class = disputed > np.maximum(OVERLAP_OF_CLASS * sizes, FEWEST_OVERLAPPING)
    return bool(disputed.sum() > OVERLAP_OF_TABLE * sizes.sum() or in_class.any())
