"""Where right labels with chance in them would give the very same data, the rows are kept."""

import numpy as np
from scipy.sparse import csr_array

from noisefilter.scoring.curves import Curves
from noisefilter.scoring.disputes import SURE, Counts, Disputes
from noisefilter.scoring.evidence import Evidence

# Each of these pairs is the start and the end of a fade, so that no table flips at a threshold.
NO_SIGNAL = 0.04, 0.16  # separation
MOST_OF_LABEL = 0.48, 0.56  # the share of a label's rows that would go
ELSEWHERE = 0.08, 0.23  # the rate of other noise, over the pair's own
TWIN_MIXING = 0.6, 0.8  # the shares that two classes hold of each other's label, added up
TWIN_RATE = 2.0, 3.0  # the log of the pair's rate over the uniform one
MOST_FADED = 0.8  # what is left still ranks the rows


def allow_for_chance(evidence: Evidence, curves: Curves) -> Curves:
    disputes, rows = evidence.disputes, evidence.disputes.rows
    flagged = curves.score(disputes.pair_of_row, evidence.margins) > 0.5
    lost = rows.by_class(rows.label, flagged) / rows.by_class(rows.label).clip(1e-9)
    sure, uniform = disputes.counts(SURE), disputes.sure_rate / (rows.n_classes - 1)
    rate, mixing = _rate_and_mixing(disputes, sure)

    guessing = 1 - _ramp(evidence.figures["uniform_separation"], NO_SIGNAL)
    # Buyers whom nothing predicts look like wrong labels that trickle out of the larger class.
    alone = 1 - _ramp(_rate_elsewhere(disputes, sure) / rate, ELSEWHERE)
    trickle, blend = _ramp(lost[disputes.label], MOST_OF_LABEL) * alone, _ramp(mixing, TWIN_MIXING)
    twins = blend * _ramp(np.log(rate / uniform), TWIN_RATE)
    on_a_scale = _two_steps_apart(disputes, blend * (rate > uniform))
    chance = np.max([guessing, trickle, twins, on_a_scale], axis=0)
    return curves._replace(belief=curves.belief * (1 - MOST_FADED * chance))


def _rate_and_mixing(disputes: Disputes, sure: Counts) -> tuple[np.ndarray, np.ndarray]:
    """The share of the rival's sure rows under the label, and how much the two classes mix."""
    rate, n_classes, n_padding = disputes.sure_rate, disputes.rows.n_classes, disputes.padding
    agreed = sure.predicted - sure.leaving + n_padding * (1 - rate)
    there, back = (
        count + n_padding * rate / (n_classes - 1)
        for count in (sure.in_pair, disputes.reversed(sure.in_pair))
    )
    mixing = there / (there + agreed[disputes.rival]) + back / (back + agreed[disputes.label])
    return there / (sure.predicted[disputes.rival] + n_padding), mixing


def _rate_elsewhere(disputes: Disputes, sure: Counts) -> np.ndarray:
    """A low estimate of the noise that neither leaves the rival nor enters the label."""
    rival, label = disputes.rival, disputes.label
    count = sure.leaving.sum() - sure.leaving[rival] - sure.entering[label] + sure.in_pair
    at_least = (np.sqrt(count.clip(0.25)) - 0.5) ** 2  # one standard error below a Poisson count
    return at_least / (sure.predicted.sum() - sure.predicted[rival] + 1)


def _two_steps_apart(disputes: Disputes, blend: np.ndarray) -> np.ndarray:
    """How far both classes of each pair blend into a third, as two and four stars do into three."""
    n_classes, pair = disputes.rows.n_classes, (disputes.rival, disputes.label)
    step = csr_array((np.sqrt(blend), pair), (n_classes, n_classes))
    step.eliminate_zeros()
    return (step @ step)[pair].clip(max=1) if step.nnz else blend


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.interp(values, ends, [0, 1])
