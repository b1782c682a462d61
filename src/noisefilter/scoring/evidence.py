"""The evidence that disputed labels are noise: some figures for each pair of rival and label.

Counts are padded, so that few rows give weak evidence and not extreme figures. None is a test
statistic: those move by a standard error from seed to seed, however large the table.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from noisefilter.scoring.disputes import ALL, SURE, SURER, Disputes
from noisefilter.scoring.explanations import Explanation, chance_by_class, uniform_chance
from noisefilter.scoring.margins import Margins, uniform_logit
from noisefilter.scoring.pool import Pool
from noisefilter.scoring.rows import LabelledRows

Figures = dict[str, np.ndarray | float]

# So that one label which all learners rule out cannot sway the pool for the labels.
TRACE_OF_NOISE = 1e-4
POWERS = {"all": ALL, "sure": SURE, "surer": SURER}


@dataclass(frozen=True)
class Evidence:
    """All that is measured on a table, before anything learnt is applied."""

    disputes: Disputes
    label_pool: Pool
    uniform: Explanation
    margins: Margins
    figures: dict[str, np.ndarray]
    """One entry a pair."""

    @classmethod
    def measure(cls, proba: np.ndarray, label: np.ndarray, weight: np.ndarray) -> Self:
        rows = LabelledRows.of(proba, label, weight)
        clean = Explanation.fit(rows, uniform_chance(rows, TRACE_OF_NOISE))
        disputes = Disputes.of(rows, clean.pool, clean.truth)
        # Noise blurs the labels, so the true class is sharper than they are.
        rate, start = disputes.sure_rate, Pool(1.5 * clean.pool.weights, clean.pool.bias)
        uniform = Explanation.fit(rows, uniform_chance(rows, rate), start)
        by_class = Explanation.fit(rows, chance_by_class(disputes), start)
        figures = {
            "sureness_of_bare_votes": float(np.isin(proba[:: 1 + len(label) // 200], [0, 1]).all()),
            **_sureness(disputes, clean.pool),
            **_sizes(disputes),
            **_levelling_off(disputes),
            **_directions(disputes),
            **_border(disputes),
            **_depth(disputes),
            **_explained("uniform", disputes, uniform, clean),
            **_explained("by_class", disputes, by_class, clean),
            **_explained_in_pair(disputes, by_class),
        }
        by_pair = {name: np.full(len(disputes.pairs), value) for name, value in figures.items()}
        logit = uniform_logit(uniform.truth.copy(), rows.label, rate)
        margins = Margins(disputes.rival[disputes.pair_of_row], disputes.margin, logit)
        return cls(disputes, clean.pool, uniform, margins, by_pair)


def _sureness(disputes: Disputes, pool: Pool) -> Figures:
    rows, disputed, against = disputes.rows, disputes.disputed, disputes.margin.clip(0)
    low, middle, high = np.quantile(disputes.sureness, [0.1, 0.5, 0.9])
    usual = (rows.total(against) + 1) / (rows.total(disputed) + 1)
    in_pair = (disputes.by_pair(against) + usual) / (disputes.by_pair(disputed) + 1)
    return {
        "sureness_low": _log_ratio(low, 1 - low, 0.001),
        "sureness_middle": _log_ratio(middle, 1 - middle, 0.001),
        "sureness_high": _log_ratio(high, 1 - high, 0.001),
        "sureness_of_pool": np.log(pool.weights.sum() + 0.05),
        "sureness_of_disputes": np.log(usual),
        "sureness_of_disputes_in_pair": np.log(in_pair),
    }


def _sizes(disputes: Disputes) -> Figures:
    rows = disputes.rows
    even = rows.total() / rows.n_classes
    predicted = _log_ratio(rows.by_class(disputes.predicted), even)
    return {
        "size": np.log(rows.total()),
        "size_of_class": 1 / rows.n_classes,
        "size_of_label": _log_ratio(rows.by_class(rows.label), even)[disputes.label],
        "size_of_label_predicted": predicted[disputes.label],
        "size_of_rival_predicted": predicted[disputes.rival],
        "size_of_dispute": np.log1p(disputes.by_pair(disputes.disputed)),
    }


def _levelling_off(disputes: Disputes) -> Figures:
    """Disputes among ever surer rows, against the sure rate and the learners' own forecast."""
    rows = disputes.rows
    figures: Figures = {"level": np.log(disputes.sure_rate)}
    for name, power in POWERS.items():
        weight = disputes.rank_in_table.raised(power)
        seen, forecast = (
            rows.total(weight * x) for x in (disputes.disputed, 1 - disputes.sureness)
        )
        figures[f"level_{name}"] = _log_ratio(seen, disputes.sure_rate * rows.total(weight))
        figures[f"level_{name}_over_forecast"] = _log_ratio(seen, forecast)
    return figures


def _directions(disputes: Disputes) -> Figures:
    """Disputes between these two classes and with others, against what uniform noise would give."""
    rival, label, n_others = disputes.rival, disputes.label, disputes.rows.n_classes - 1
    figures: Figures = {}
    for name, power in POWERS.items():
        predicted, leaving, entering, in_pair = disputes.counts(power)
        uniform = disputes.sure_rate * predicted
        out = _log_ratio(leaving, uniform)
        there, back = (uniform[source] / n_others for source in (rival, label))
        even = leaving.sum() / predicted.sum() * predicted
        by_pair = (in_pair**2 / (even[rival] / n_others + 0.3)).sum()
        into = _log_ratio(entering, (uniform.sum() - uniform) / n_others)
        figures |= {
            f"direction_{name}_any": _log_ratio(leaving.sum(), uniform.sum()),
            f"direction_{name}_there": _log_ratio(in_pair, there),
            f"direction_{name}_back": _log_ratio(disputes.reversed(in_pair), back),
            f"direction_{name}_from_rival": out[rival],
            f"direction_{name}_from_label": out[label],
            f"direction_{name}_to_label": into[label],
            f"direction_{name}_unevenness": _log_ratio(by_pair, leaving.sum(), 3),
        }
    return figures


def _border(disputes: Disputes) -> Figures:
    """Overlap crowds the border between classes. Noise on classes that stand apart leaves it empty.

    A row is near it if its class leads by far less than usual, and on it if it hardly leads.
    """
    rows, predicted, lead = disputes.rows, disputes.predicted, np.abs(disputes.margin)
    sizes = rows.by_class(predicted)
    usual = (rows.by_class(predicted, lead) + rows.total(lead) / rows.total()) / (sizes + 1)
    near, on = np.exp(-3 * lead / (usual[predicted] + 1e-3)), np.exp(-2 * lead)
    share = rows.total(near) / rows.total()
    by_class = (rows.by_class(predicted, near) + 3 * share) / (sizes + 3)
    in_pair = (disputes.by_pair(values) for values in (on, disputes.disputed))
    return {
        "border_near": np.log(share),
        "border_near_label": np.log(by_class)[disputes.label],
        "border_a_dispute": _log_ratio(rows.total(on), rows.total(disputes.disputed)),
        "border_a_dispute_in_pair": _log_ratio(*(own + disputes.reversed(own) for own in in_pair)),
    }


def _depth(disputes: Disputes) -> Figures:
    """Noise falls anywhere in the rival's class, and overlap on the side that faces the label.

    A row's depth is its margin as a standard score, among all rows predicted as the rival.
    """
    rows, predicted, disputed = disputes.rows, disputes.predicted, disputes.disputed
    everyone = np.arange(len(predicted))
    leads = np.subtract(disputes.logits[predicted, everyone, None], disputes.logits.T, order="C")
    share = rows.weight / rows.by_class(predicted)[predicted]
    members = csr_array((share, (predicted, everyone)), disputes.logits.shape)
    both_ways = [disputes.rival, disputes.label], [disputes.label, disputes.rival]
    mean, square = ((members @ part)[both_ways] for part in (leads, leads**2))
    spread = np.sqrt((square - mean**2).clip(0) + 0.01)

    pair, n_disputed = disputes.pair_of_row, rows.total(disputed)
    depth = disputed * (disputes.margin - mean[0, pair]) / spread[0, pair]
    usual = rows.total(depth) / (n_disputed + 2)
    in_pair = disputes.by_pair(depth - usual * disputed) / (disputes.by_pair(disputed) + 2)
    return {
        "depth": usual,
        "depth_squared": _log_ratio(rows.total(depth**2), n_disputed, 2),
        "depth_of_deepest": _log_ratio(rows.total(depth.clip(0, 1)), n_disputed, 0.5),
        "depth_there": in_pair,
        "depth_back": disputes.reversed(in_pair),
        "depth_lead_there": np.arcsinh(mean[0]),
        "depth_lead_back": np.arcsinh(mean[1]),
        "depth_spread_there": np.log(spread[0]),
        "depth_spread_back": np.log(spread[1]),
    }


def _explained(name: str, disputes: Disputes, fit: Explanation, clean: Explanation) -> Figures:
    """How much better than none this noise explains the labels, and how it leaves the classes."""
    rows, n_disputed = disputes.rows, disputes.rows.total(disputes.disputed)
    gain, n_wrong = rows.total(np.log(fit.likelihood / clean.likelihood)), rows.total(fit.wrong)
    by_chance = np.square(np.einsum("kn,n->k", fit.truth, rows.weight) / rows.total()).sum()
    agreement = rows.total(np.einsum("kn,kn->n", fit.truth, fit.truth)) / rows.total()
    return {
        f"{name}_gain_a_dispute": np.arcsinh(30 * gain / (n_disputed + 10)),
        f"{name}_sharpening": _log_ratio(fit.pool.weights.sum(), clean.pool.weights.sum(), 0.05),
        f"{name}_precision": (rows.total(fit.wrong**2) + 0.5) / (n_wrong + 1),
        f"{name}_wrong_a_dispute": _log_ratio(n_wrong, n_disputed),
        # 0 when the learners say nothing of the true class, and 1 when they settle it.
        f"{name}_separation": (agreement - by_chance) / max(1 - by_chance, 1e-4),
    }


def _explained_in_pair(disputes: Disputes, fit: Explanation) -> Figures:
    rows = disputes.rows
    true_sizes = np.einsum("kn,n->k", fit.truth, rows.weight)
    purity = (np.einsum("kn,kn,n->k", fit.truth, fit.truth, rows.weight) + 0.5) / (true_sizes + 1)
    wrong, right = (rows.by_class(rows.label, share) for share in (fit.wrong, 1 - fit.wrong))
    n_wrong, n_disputed = disputes.by_pair(fit.wrong), disputes.by_pair(disputes.disputed)
    return {
        "by_class_wrong_a_dispute_in_pair": _log_ratio(n_wrong, n_disputed, 0.5),
        "by_class_wrong_in_label": _log_ratio(wrong, right, 0.5)[disputes.label],
        "by_class_purity_of_label": purity[disputes.label],
        "by_class_purity_of_rival": purity[disputes.rival],
    }


def _log_ratio(part: np.ndarray | float, whole: np.ndarray | float, pad: float = 1) -> np.ndarray:
    return np.log((part + pad) / (whole + pad))
