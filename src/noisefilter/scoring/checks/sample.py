"""Checked rows as a sample of the data: how it is drawn, whether it is one, and what it shows."""

from __future__ import annotations

from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from noisefilter.data.checks import Round
from noisefilter.randomness import uniform
from noisefilter.scoring.checks.calibration import Calibration, Scored

LEAST_WEIGHT = 0.1
FEWEST_TO_TELL = 20
"""Fewer checks cannot show how they were picked."""
MOST_WRONG = 0.75
"""Checks with a larger share of wrong labels are a list of corrections."""
CHANCE_OF_REFUSAL = 0.003, 0.0001
"""That a fair sample fails one test of fairness: any checks, and a sheet filled in to the end."""
Z_95 = 1.96


class Population(NamedTuple):
    rows: Scored
    weight: np.ndarray
    """How many rows of the data each stands for."""

    def take(self, rows: np.ndarray) -> Population:
        return Population(self.rows.take(rows), self.weight[rows])


def priority(score: np.ndarray, row: np.ndarray, seed: int, n_calibrating: int) -> np.ndarray:
    """A draw takes the rows of the highest priority, so any first part of it is a draw as well."""
    return _draw_weight(score) / _lot(row, seed, n_calibrating)


def chance_of_pick(score: np.ndarray, best_unpicked: float) -> np.ndarray:
    """Given the highest priority that was left, as in Duffield, Lund and Thorup's sampling."""
    return np.minimum(_draw_weight(score) / best_unpicked, 1)


def sample_weights(rows: Scored, checks: Round, data: Population, seed: int) -> np.ndarray | None:
    """Each check's weight in an estimate for the data, or None if they are no fair sample of it."""
    known = not np.isnan(checks.chance).any()
    if min(len(checks.row), len(data.weight)) < (1 if checks.complete else FEWEST_TO_TELL):
        return None
    if np.mean(checks.checked != rows.label) > MOST_WRONG:
        return None
    if known:
        weight = 1 / checks.chance
        p_value = _likeness(Population(rows, weight), data)
    else:
        p_value, weight = max(_guessed_weights(rows, checks, data, seed), key=itemgetter(0))
    if p_value < CHANCE_OF_REFUSAL[checks.complete]:
        return None
    return weight * (_effective_size(weight) / weight.sum())


def residual(score: np.ndarray, wrong: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """What the data's mean score falls short of its share of wrong labels, and the 95% margin.

    Each check is scored as if it had not been made, so the estimate holds even where the
    calibration is wrong. As in Agresti and Coull's interval, two more mistakes are allowed for.
    """
    weight = weight / weight.sum()
    variance = (weight**2 * ((wrong - score) ** 2 + 2 / len(weight))).sum()
    return float((weight * (wrong - score)).sum()), Z_95 * float(np.sqrt(variance))


def _draw_weight(score: np.ndarray) -> np.ndarray:
    """The spread of a row's outcome, as in Neyman's allocation.

    Sure rows keep a chance, because mistakes that follow a rule hide among them.
    """
    return LEAST_WEIGHT + np.sqrt(score * (1 - score))


def _lot(row: np.ndarray, seed: int, n_calibrating: int) -> np.ndarray:
    return 1 - uniform(row, seed, f"review after {n_calibrating}")


def _guessed_weights(
    rows: Scored, checks: Round, data: Population, seed: int
) -> Iterator[tuple[float, np.ndarray]]:
    """Each way in which checks without a recorded chance may have been picked, with its p-value."""
    as_picked = Population(rows, np.ones(len(checks.row)))
    yield _likeness(as_picked, data), as_picked.weight
    # Rows that were copied from a sheet give themselves away by their low lots.
    if _lot(checks.row, seed, 0).mean() > 0.5 - 4 / np.sqrt(12 * len(checks.row)):
        return
    calibration, left_out = Calibration.fit(rows, checks.checked)
    calibrated = calibration.score(data.rows)
    for later_rounds in 0, 1, 3:
        mine = _draw_weight(rows.score) + later_rounds * _draw_weight(left_out)
        theirs = _draw_weight(data.rows.score) + later_rounds * _draw_weight(calibrated)
        yield _likeness(as_picked, Population(data.rows, data.weight * theirs)), 1 / mine


def _likeness(checks: Population, data: Population) -> float:
    """The lowest p-value of three tests that the checks are a sample of the data.

    Kolmogorov's, of the scores and of the classes, notices a part of the data that was left out.
    The mean support for the label notices rows that were picked for being wrong, or right.
    """
    from scipy.special import kolmogorov, ndtr

    mine, theirs = checks.weight / checks.weight.sum(), data.weight / data.weight.sum()
    error = np.sqrt(1 / _effective_size(mine) + 1 / _effective_size(theirs))
    p_values = []
    for pair in (checks.rows.score, data.rows.score), (checks.rows.label, data.rows.label):
        rank = np.unique(np.concatenate(pair), return_inverse=True)[1]
        gap = np.abs(np.bincount(rank, np.concatenate([mine, -theirs])).cumsum()).max()
        p_values.append(kolmogorov(gap / error))
    support = data.rows.support
    mean = (theirs * support).sum()
    deviation = mine * (checks.rows.support - mean)
    # A sample that happens to hold no doubtful row understates its own spread.
    spread = max(
        np.sqrt((deviation**2).sum()), error * np.sqrt((theirs * (support - mean) ** 2).sum())
    )
    return min(*p_values, 2 * ndtr(-abs(deviation.sum()) / (spread + 1e-6)))


def _effective_size(weight: np.ndarray) -> float:
    return weight.sum() ** 2 / (weight**2).sum()
