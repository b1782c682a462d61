"""Multinomial logistic regression, fitted for all folds on one bounded sample."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from noisefilter.data.block import Block, take_rows
from noisefilter.data.folds import Folds
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.local import LocalEngine
from noisefilter.errors import InputError, check_count
from noisefilter.learners.base import MAX_WEIGHTS, Learner, Predictor, softmax
from noisefilter.learners.binning import commonest_columns
from noisefilter.learners.scaling import Scaler
from noisefilter.storage import stored

MAX_SAMPLE_SCORES = 1 << 22
MAX_WHITENED_FEATURES = 256
TOLERANCE = 1e-5
ABSENT = -1e4
"""The intercept of a class that a fold never saw."""


@stored("LogisticModel")
@dataclass(frozen=True)
class LogisticModel(Predictor):
    scaler: Scaler
    columns: np.ndarray
    """Of sparse features, the ones that have weights."""
    weights: np.ndarray
    """Folds × (features, then the intercept) × classes."""

    def predict(self, block: Block) -> np.ndarray:
        features = _restrict(self.scaler(block), self.columns)
        scores = np.empty((len(block), self.weights.shape[2]))
        for fold, rows in block.folds():
            # In float64, how BLAS splits a block cannot show in the float32 result.
            weights = self.weights[fold].astype(np.float64)
            scores[rows] = features[rows] @ weights[:-1] + weights[-1]
        return softmax(scores)


@dataclass(frozen=True)
class LogisticRegression(Learner):
    """Logistic regression with an intercept, for any number of classes.

    Args:
        l2: The penalty on the squared weights, against the summed loss: scikit-learn's 1 / C.
        max_iterations: Of L-BFGS.
        max_samples: The most rows to fit on.
        standardize: Give every feature the same spread, and so the same penalty.
    """

    l2: float = 1.0
    max_iterations: int = 100
    max_samples: int = 100_000
    standardize: bool = True

    def __post_init__(self) -> None:
        check_count("max_iterations", self.max_iterations, 1)
        check_count("max_samples", self.max_samples, 10)
        if not self.l2 >= 0:
            raise InputError(f"l2 must be at least 0; got {self.l2!r}.")

    def fit(self, data: TrainingSet) -> LogisticModel:
        base_sample, most_features = data.base_sample.features, MAX_WEIGHTS // data.n_classes
        units: Any = "standard" if self.standardize else "common"
        scaler = Scaler.of(data, units, every_category=True)
        if not scaler.sparse and (width := scaler(data.base_sample[:1]).shape[1]) > most_features:
            raise InputError(
                f"Logistic regression on {width:,} features and {data.n_classes:,} classes needs "
                f"more than its limit of {MAX_WEIGHTS:,} weights. Use fewer features."
            )
        n_rows = min(self.max_samples, max(MAX_SAMPLE_SCORES // data.n_classes, 8 * data.n_classes))
        sample = data.training_sample(scaler, n_rows, scaler.row_bytes(base_sample))
        block, columns = sample.block, np.empty(0, np.int64)
        if scaler.sparse:
            columns = commonest_columns(block.features, most_features)
            block = block.with_features(_restrict(block.features, columns))
        # A common scale only guards float32, and must not change what the penalty means.
        l2 = self.l2 * scaler.indicator**2
        fit_fold = partial(self._fit_fold, block, sample.class_weight, l2)
        weights = LocalEngine().spread(data.folds.held_out).map(fit_fold).collect()
        return LogisticModel(scaler, columns, np.stack(weights))

    def _fit_fold(
        self, sample: Block, class_weight: np.ndarray, l2: float, fold: int
    ) -> np.ndarray:
        rows = Folds.training_rows(sample, fold)
        features = take_rows(sample.features, rows)
        weights = np.zeros((features.shape[1] + 1, len(class_weight)), np.float32)
        weights[-1] = ABSENT
        present, label = np.unique(sample.label[rows], return_inverse=True)
        if len(present):
            weights[:, present] = fit_weights(features, label, l2, self.max_iterations)
            weights[-1, present] += np.log(class_weight[present])  # undoes the sampling
        return weights


def fit_weights(features: Any, label: np.ndarray, l2: float, max_iterations: int) -> np.ndarray:
    """Weights, then the intercept, × classes. Every class from 0 up must have a row."""
    (n_rows, width), counts = features.shape, np.bincount(label)
    own_class = label * n_rows + np.arange(n_rows)
    penalty = np.append(np.full(width, l2 / n_rows, np.float32), np.float32(0))[:, None]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # Classes × rows, so that sums over the classes run along whole arrays.
        scores = np.ascontiguousarray(weights[:-1].T @ features.T)
        scores += weights[-1][:, None]
        scores -= scores.max(axis=0)
        loss = -scores.ravel()[own_class].sum(dtype=float)
        total = np.exp(np.maximum(scores, -50, out=scores), out=scores).sum(axis=0)
        loss += np.log(total).sum(dtype=float)
        scores /= total
        scores.ravel()[own_class] -= 1
        gradient = np.vstack([(scores @ features).T, scores.sum(axis=1)]) / n_rows
        return loss / n_rows + (penalty * weights**2).sum() / 2, gradient + penalty * weights

    start = np.zeros((width + 1, len(counts)), np.float32)
    start[-1] = np.log(counts / n_rows)
    return _lbfgs(loss_and_gradient, start, _whitener(features, l2), max_iterations)


def _whitener(features: Any, l2: float) -> Callable[[np.ndarray], np.ndarray]:
    """Divides by the features' second moments, which spares L-BFGS most of its iterations."""
    (n_rows, width), ridge = features.shape, 10 * l2 + 1e-6
    dense = isinstance(features, np.ndarray)
    if width > MAX_WHITENED_FEATURES or not dense:
        squares = np.einsum("ij,ij->j", features, features) if dense else (features**2).sum(axis=0)
        moments = np.append(squares + ridge, n_rows) / n_rows
        inverse = (1 / moments[:, None]).astype(np.float32)
        return lambda gradient: inverse * gradient
    some = features[:: max(n_rows // 8192, 1)]
    some = np.column_stack([some, np.ones(len(some))])
    moments = some.T @ some / len(some)
    moments += np.diag(ridge / n_rows + 1e-4 * moments.diagonal())
    return np.linalg.inv(moments).astype(np.float32).dot


def _lbfgs(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    point: np.ndarray,
    precondition: Callable[[np.ndarray], np.ndarray],
    max_iterations: int,
) -> np.ndarray:
    """SciPy's takes no preconditioner and works in float64."""
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=6)
    loss, gradient = objective(point)
    scale = 2.0
    for _ in range(max_iterations):
        direction, factors = -gradient, []
        for moved, changed, curvature in reversed(history):
            factors.append(np.vdot(moved, direction) / curvature)
            direction = direction - factors[-1] * changed
        direction = scale * precondition(direction)
        for moved, changed, curvature in history:
            direction += (factors.pop() - np.vdot(changed, direction) / curvature) * moved

        slope = np.vdot(gradient, direction)
        if not -slope > TOLERANCE:
            break
        for _ in range(20):
            new_loss, new_gradient = objective(point + direction)
            if new_loss <= loss + 1e-4 * slope:
                break
            direction, slope = direction / 4, slope / 4
        else:
            break
        changed = new_gradient - gradient
        if (curvature := float(np.vdot(direction, changed))) > 0:
            history.append((direction, changed, curvature))
            scale = curvature / float(np.vdot(changed, precondition(changed)))
        point, loss, gradient = point + direction, new_loss, new_gradient
    return point


def _restrict(features: Any, columns: np.ndarray) -> Any:
    return features[:, columns] if len(columns) else features
