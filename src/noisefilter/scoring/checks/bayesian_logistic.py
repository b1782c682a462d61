"""Logistic regression under a normal prior, for the few rows that a person has checked."""

from typing import NamedTuple

import numpy as np


class Posterior(NamedTuple):
    weights: np.ndarray
    """The most probable ones."""
    log_evidence: float
    """How well the prior foretold the outcomes, by Laplace's approximation."""
    left_out: np.ndarray
    """Each row's probability had it not been among the rows, after one step of Newton's."""


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit.clip(-30, 30)))


def fit_logistic(
    design: np.ndarray, start: np.ndarray, outcome: np.ndarray, precision: np.ndarray
) -> Posterior:
    """The logit is `start + design @ weights`, and `precision` is the prior's."""

    def loss(weights: np.ndarray) -> float:
        logit = start + design @ weights
        return (np.logaddexp(0, logit) - outcome * logit).sum() + weights @ precision @ weights / 2

    weights = np.zeros(len(precision))
    for _ in range(50):
        logit = start + design @ weights
        chance = sigmoid(logit)
        gradient = design.T @ (chance - outcome) + precision @ weights
        curvature = (design.T * (chance * (1 - chance))) @ design + precision
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-8:
            break
        before = loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights -= step
    variance = (design * np.linalg.solve(curvature, design.T).T).sum(axis=1)
    own_pull = variance * (outcome - chance) / (1 - variance * chance * (1 - chance))
    shrinkage = np.linalg.slogdet(curvature)[1] - np.linalg.slogdet(precision)[1]
    # Rounded, because the last bits depend on how many threads solved the equations.
    return Posterior(
        weights.round(5), -loss(weights) - shrinkage / 2, sigmoid(logit - own_pull).round(5)
    )
