"""The learners' joint opinion: a softmax of their weighted log probabilities.

Arrays here are classes × rows, so that NumPy's inner loops run over the long axis. Sums go through
`einsum`, because those of a matrix product depend on the number of threads.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.optimize import minimize

from noisefilter.storage import stored

# A learner's zero means "not seen here", not "impossible".
SMOOTHING = 0.01
# Weak priors, which keep the pool finite where a few rows can be told apart without error.
WEIGHT_RIDGE, BIAS_RIDGE = 0.04, 0.004


def log_probabilities(proba: np.ndarray) -> np.ndarray:
    """From rows × learners × classes to learners × classes × rows."""
    logs = np.add(proba.transpose(1, 2, 0), SMOOTHING, dtype=np.float32, order="C")
    return np.log(logs, out=logs)


@stored("Pool")
@dataclass(frozen=True)
class Pool:
    """A weight for each learner and a bias for each class."""

    weights: np.ndarray
    bias: np.ndarray

    def logits(self, logs: np.ndarray) -> np.ndarray:
        logits = logs[0] * np.float32(self.weights[0])
        for weight, opinion in zip(self.weights[1:], logs[1:], strict=True):
            logits += opinion * np.float32(weight)
        logits += self.bias.astype(np.float32)[:, None]
        return logits

    def probabilities(self, logs: np.ndarray) -> np.ndarray:
        logits = self.logits(logs)
        logits -= logits.max(axis=0)
        # Smaller numbers would turn subnormal, and slow, in the products that follow.
        odds = np.exp(np.maximum(logits, -40, out=logits), out=logits)
        odds /= sum_over_classes(odds)
        return odds


def sum_over_classes(values: np.ndarray) -> np.ndarray:
    """NumPy's `sum` would add the classes of a lone row in another order."""
    return values.sum(axis=0) if values.shape[1] > 1 else reduce(np.add, values).copy()


def fit_pool(
    logs: np.ndarray, chance: np.ndarray, weight: np.ndarray, start: Pool | None = None
) -> Pool:
    """The pool under which the labels are likeliest.

    `chance` is that of each row's label under each true class.
    """
    n_learners, n_classes, _ = logs.shape
    sizes, n_rows = [n_learners, n_classes], float(weight.sum())
    # Many classes leave few rows for each one's bias.
    ridge = np.repeat([WEIGHT_RIDGE, BIAS_RIDGE * n_classes**2], sizes)
    # In these units the loss curves about equally in all directions, which saves steps.
    unit = (np.repeat([1 / 9, 1 / (4 * n_classes)], sizes) + ridge / n_rows) ** -0.5

    def mean_loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        point = scaled * unit
        loss, gradient = label_loss(Pool(*np.split(point, [n_learners])), logs, chance, weight)
        prior = ridge * point
        return (loss + (prior * point).sum() / 2) / n_rows, (gradient + prior) * unit / n_rows

    start = start or Pool(np.full(n_learners, 1 / n_learners), np.zeros(n_classes))
    best = minimize(
        mean_loss,
        np.r_[start.weights, start.bias] / unit,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * n_learners + [(None, None)] * n_classes,
        options={"maxfun": 30, "ftol": 1e-5},
    )
    return Pool(*np.split(best.x * unit, [n_learners]))


def label_loss(
    pool: Pool, logs: np.ndarray, chance: np.ndarray, weight: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log likelihood of the labels, and its gradient: weights first, then biases."""
    truth = pool.probabilities(logs)
    joint = truth * chance
    likelihood = joint.sum(axis=0)
    joint /= likelihood
    truth -= joint
    truth *= weight.astype(np.float32)
    gradient = np.r_[np.einsum("lkn,kn->l", logs, truth), truth.sum(axis=1)]
    return -float((weight * np.log(likelihood)).sum()), gradient
