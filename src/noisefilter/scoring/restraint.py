"""Limits on how many rows a noise matrix may put in doubt.

Scaling the chance of a wrong label scales the odds of every score alike, so the factor that meets a
limit can be read from the scores.
"""

import numpy as np

from noisefilter.scoring.credibility import Claim
from noisefilter.scoring.sample import Opinions

# A little under half, since the rows at hand may be a sample of the class.
MOST_OF_CLASS = 0.45
# Noise swamps a class only with this many rows, from a class that loses this share of its labels.
SWAMPING_ROWS, SWAMPING_RATE = 25, 0.04


def restraint(
    opinions: Opinions, score: np.ndarray, matrix: np.ndarray, claim: Claim
) -> np.ndarray:
    """A factor on the noise that flows into each class.

    Noise that is not plain may yet be overlap, so it gets few rows. And a rare class that the
    learners cannot find looks just like a trickle of noise from the large ones, so it keeps most.
    """
    label, weight, sizes = opinions.label, opinions.weight, opinions.class_sizes
    overall = _factor_that_leaves(claim.most_doubted, score, weight)
    factor = np.full(len(sizes), overall)
    doubted = np.bincount(label, weight * (score > 0.5), len(sizes))
    for target in np.flatnonzero(doubted > MOST_OF_CLASS * sizes).tolist():
        swamped = claim.may_swamp and doubted[target] >= SWAMPING_ROWS
        if not swamped or _is_trickle(matrix, sizes, target):
            rows = label == target
            sparing = _factor_that_leaves(MOST_OF_CLASS, score[rows], weight[rows])
            factor[target] = min(overall, sparing)
    return factor


def _is_trickle(matrix: np.ndarray, sizes: np.ndarray, target: int) -> bool:
    inflow = matrix[:, target] * sizes
    inflow[target] = 0
    source = inflow.argmax()
    return bool(1 - matrix[source, source] < SWAMPING_RATE)


def _factor_that_leaves(share: float, score: np.ndarray, weight: np.ndarray) -> float:
    """The factor on the odds under which at most `share` of the rows score above a half."""
    doubted = np.flatnonzero(score > 0.5)
    doubted = doubted[np.argsort(-score[doubted])]
    beyond = doubted[np.cumsum(weight[doubted]) > share * weight.sum()]
    if not len(beyond):
        return 1.0
    highest = min(score[beyond[0]], 1 - 1e-9)
    return float(0.99 * (1 - highest) / highest)


def restrain(matrix: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Scale the chance of each wrong label. What that frees goes to the right one."""
    scaled = matrix * factor
    np.fill_diagonal(scaled, 0)
    np.fill_diagonal(scaled, 1 - scaled.sum(axis=1))
    return scaled
