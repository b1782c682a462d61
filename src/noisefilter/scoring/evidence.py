"""The evidence that disputed labels are noise: some figures for each pair of rival and label.

Shares are padded with half a row, so that few rows give weak evidence and not extreme figures.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logit

from noisefilter.scoring.explanations import (
    Explanation,
    Explanations,
    LabelledRows,
    SureCounts,
    sure_weight,
)
from noisefilter.scoring.margins import Margins, measure_margins, rival_and_margin

Figures = dict[str, np.ndarray | float]


@dataclass(frozen=True)
class Evidence:
    """All that is measured on a table, before anything learnt is applied."""

    rows: LabelledRows
    explanations: Explanations
    margins: Margins
    pairs: np.ndarray
    """Those that occur, as rival × number of classes + label, in order."""
    pair_of_row: np.ndarray
    figures: dict[str, np.ndarray]
    """One entry a pair."""

    @classmethod
    def measure(cls, proba: np.ndarray, label: np.ndarray, weight: np.ndarray) -> Self:
        rows = LabelledRows.of(proba, label, weight)
        fits = Explanations.fit(rows)
        margins = measure_margins(
            rows.logs, rows.label, fits.clean.pool, fits.uniform.pool, fits.sure.rate
        )
        pairs, pair_of_row = np.unique(margins.rival * rows.n_classes + label, return_inverse=True)
        figures = {
            "bare_votes": float(np.isin(proba[:: 1 + len(label) // 200], [0, 1]).all()),
            **_of_table(rows, fits),
            **_of_pairs(rows, fits, pairs, pair_of_row),
        }
        by_pair = {name: np.broadcast_to(value, len(pairs)) for name, value in figures.items()}
        return cls(rows, fits, margins, pairs, pair_of_row, by_pair)


def _of_table(rows: LabelledRows, fits: Explanations) -> Figures:
    n_rows, n_disputed = rows.total(), rows.total(fits.sure.predicted != rows.label)
    figures: Figures = {
        "rows": np.log(n_rows),
        "classes": 1 / rows.n_classes,
        "disputed": _log_share(n_disputed, n_rows),
        "disputed_when_sure": np.log(fits.sure.rate) - _log_share(n_disputed, n_rows),
        "uniform_at_the_top": _surest_against_expected(rows, fits),
        "by_class_over_uniform": _gain(rows, fits.by_class, fits.uniform),
    }
    for name, fit in ("uniform", fits.uniform), ("by_class", fits.by_class):
        gain = np.log(fit.likelihood / fits.clean.likelihood)
        n_wrong = rows.total(fit.wrong)
        figures |= {
            f"{name}_gain": _gain(rows, fit, fits.clean),
            f"{name}_gain_a_dispute": np.arcsinh(30 * rows.total(gain) / (n_disputed + 10)),
            f"{name}_separation": _separation(rows, fit),
            f"{name}_precision": (rows.total(fit.wrong**2) + 0.5) / (n_wrong + 1),
            f"{name}_explained": _log_share(n_wrong, n_disputed),
        }
    return figures


def _of_pairs(
    rows: LabelledRows, fits: Explanations, pairs: np.ndarray, pair_of_row: np.ndarray
) -> Figures:
    rival, label = np.divmod(pairs, rows.n_classes)
    sure, fit, sizes = fits.sure, fits.by_class, rows.by_class(rows.label)
    there, back = sure.chance(rival, label), sure.chance(label, rival)
    uniform = sure.rate / (rows.n_classes - 1)
    n_wrong = np.bincount(pair_of_row, rows.weight * fit.wrong)
    n_disputed = np.bincount(pair_of_row, rows.weight * (sure.predicted != rows.label))
    true_sizes = np.einsum("kn,n->k", fit.truth, rows.weight)
    purity = (np.einsum("kn,kn,n->k", fit.truth, fit.truth, rows.weight) + 0.5) / (true_sizes + 1)
    return {
        **_of_border(rows, fits, rival, label),
        "label_size": np.log((sizes[label] + 0.5) * rows.n_classes / rows.total()),
        "label_loss": logit((rows.by_class(rows.label, fit.wrong) + 0.5) / (sizes + 1))[label],
        "label_purity": purity[label],
        "rival_purity": purity[rival],
        "pair_rate": np.log(there / uniform),
        "reverse_rate": np.log(back / uniform),
        "pair_mixing": there / (there + sure.chance(rival, rival))
        + back / (back + sure.chance(label, label)),
        "pair_explained": _log_share(n_wrong, n_disputed),
        "noise_elsewhere": np.log(_rate_elsewhere(sure, rival, label) / there + 0.02),
    }


def _gain(rows: LabelledRows, fit: Explanation, other: Explanation) -> float:
    """In log likelihood, over its standard error. Damped, so that a huge table is no extreme."""
    gain = np.log(fit.likelihood / other.likelihood)
    return float(np.arcsinh(rows.total(gain) / (rows.total(gain**2) + 0.5) ** 0.5))


def _surest_against_expected(rows: LabelledRows, fits: Explanations) -> float:
    """Uniform noise stays level up to the very surest rows, and all else keeps falling."""
    surest = sure_weight(fits.clean.truth.max(axis=0), np.zeros_like(rows.label), rows.weight, 12)
    seen = surest[fits.sure.predicted != rows.label].sum()
    return float(np.log((seen + 3) / (fits.sure.rate * surest.sum() + 3)))


def _separation(rows: LabelledRows, fit: Explanation) -> float:
    """0 when the learners say nothing of the true class, and 1 when they settle it."""
    by_chance = np.square(np.einsum("kn,n->k", fit.truth, rows.weight) / rows.total()).sum()
    agreement = rows.total(np.einsum("kn,kn->n", fit.truth, fit.truth)) / rows.total()
    return float((agreement - by_chance) / max(1 - by_chance, 1e-4))


def _of_border(
    rows: LabelledRows, fits: Explanations, rival: np.ndarray, label: np.ndarray
) -> Figures:
    """Overlap crowds the border between classes. Noise on classes that stand apart leaves it empty.

    A row is near it if its class leads by far less than usual, and on it if it hardly leads.
    """
    predicted = fits.sure.predicted
    second, margin = rival_and_margin(fits.clean.pool.logits(rows.logs), predicted)
    lead, sizes = np.abs(margin), rows.by_class(predicted)
    usual = (rows.by_class(predicted, lead) + rows.total(lead) / rows.total()) / (sizes + 1)
    near, on = np.exp(-3 * lead / (usual[predicted] + 1e-3)), np.exp(-2 * lead)
    share, disputed = rows.total(near) / rows.total(), predicted != rows.label

    def in_pair(other: np.ndarray, values: np.ndarray) -> np.ndarray:
        counts = csc_array((rows.weight * values, (predicted, other)), (rows.n_classes,) * 2)
        return counts[rival, label] + counts[label, rival]

    return {
        "near_border": np.log(share),
        "label_near_border": np.log((rows.by_class(predicted, near) + 3 * share) / (sizes + 3))[
            label
        ],
        "on_border_a_dispute": _log_share(rows.total(on), rows.total(disputed)),
        "pair_on_border_a_dispute": _log_share(in_pair(second, on), in_pair(rows.label, disputed)),
    }


def _rate_elsewhere(sure: SureCounts, rival: np.ndarray, label: np.ndarray) -> np.ndarray:
    """A low estimate of the noise that neither leaves the rival nor enters the label."""
    agreed = sure.counts.diagonal()
    leaving, entering = sure.totals - agreed, sure.counts.sum(axis=0) - agreed
    count = leaving.sum() - leaving[rival] - entering[label] + sure.counts[rival, label]
    at_least = (np.sqrt(count.clip(0.25)) - 0.5) ** 2  # one standard error below a Poisson count
    return at_least / (sure.totals.sum() - sure.totals[rival] + 1)


def _log_share(part: np.ndarray | float, whole: np.ndarray | float) -> np.ndarray:
    return np.log((part + 0.5) / (whole + 1))
