"""Call a class mostly noise only where the noise that swamps it is plain to see.

A rare class that the learners cannot find looks just like a trickle of noise from the large ones.
"""

import numpy as np

# A little under half, since the rows at hand may be a sample of the class.
MOST_DOUBTED = 0.45
PLAIN_ROWS = 25
PLAIN_RATE = 0.03


def spare_classes(
    matrix: np.ndarray, score: np.ndarray, label: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """`matrix` with less noise flowing into each class that `score` would gut on thin evidence."""
    sizes = np.bincount(label, weight, len(matrix))
    doubted = np.bincount(label, weight * (score > 0.5), len(matrix))
    spared = matrix.copy()
    for target in np.flatnonzero(doubted > MOST_DOUBTED * sizes):
        inflow = matrix[:, target] * sizes
        inflow[target] = 0
        source = inflow.argmax()
        if doubted[target] < PLAIN_ROWS or 1 - matrix[source, source] < PLAIN_RATE:
            others = np.arange(len(matrix)) != target
            spared[others, target] *= _factor_that_spares(score[label == target])
    # Handing the freed share to the diagonal lowers the other classes' scores too, never raises.
    spared[np.diag_indices_from(spared)] += 1 - spared.sum(axis=1)
    return spared


def _factor_that_spares(score: np.ndarray) -> float:
    """The factor on the odds of noise that leaves at most `MOST_DOUBTED` of them above even."""
    first_kept = np.sort(score)[::-1][int(MOST_DOUBTED * len(score))]
    return float(0.99 * (1 - first_kept) / first_kept)
