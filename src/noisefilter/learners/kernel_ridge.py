"""Kernel ridge regression on the classes' indicators, through a few rows as landmarks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from operator import add
from typing import Any

import numpy as np
from scipy import linalg

from noisefilter.data.block import Block, as_dense, take_rows
from noisefilter.data.folds import NO_FOLD
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.local import one_blas_thread
from noisefilter.engines.protocol import Shared
from noisefilter.errors import check_count
from noisefilter.learners.base import MAX_WEIGHTS, Learner, Predictor, normalized
from noisefilter.learners.scaling import Scaler
from noisefilter.randomness import scramble
from noisefilter.storage import stored

MAX_LANDMARKS, MAX_ROWS = 3_000, 1 << 20
RESOLUTION = 2.0**-16
"""Similarities are multiples of this. Their products then add up exactly, in any order."""
JITTER = 1e-3
PENALTIES = 2.0 ** np.arange(-6, 9)
TUNING_LANDMARKS = 300
"""The penalty is chosen on this many, since the choice costs their cube."""
SIMILARITIES_AT_ONCE = 1 << 17
MAX_CACHED_FOLDS = 10


@stored("Landmarks")
@dataclass(frozen=True)
class Landmarks:
    points: Any
    """Scaled rows, dense or sparse."""
    reach: float
    """The kernel's length scale."""

    @classmethod
    def among(cls, sample: Block, n_landmarks: int) -> Landmarks:
        """Random rows. Their labels play no part, so that all folds can share them."""
        _, one_a_unit = np.unique(sample.unit, return_index=True)
        others = np.setdiff1d(np.arange(len(sample)), one_a_unit)
        others = others[np.argsort(scramble(sample.row[others], 0, "landmarks"))]
        points = take_rows(sample.features, np.append(one_a_unit, others)[:n_landmarks])
        distances = cls(points[:200], 1.0)._distances(points[:200])
        apart = distances[distances > 1e-4 * distances.max()]
        return cls(points, float(np.median(apart)) if len(apart) else 1.0)

    def __len__(self) -> int:
        return self.points.shape[0]

    def similarities(self, features: Any) -> np.ndarray:
        """Rows × (the Matérn 3/2 kernel at each landmark, then a 1 for the intercept)."""
        scaled = self._distances(features)
        scaled *= np.float32(-(3**0.5) / self.reach)
        kernel = np.exp(np.maximum(scaled, -30, out=scaled))
        kernel *= (1 - scaled) / np.float32(RESOLUTION)
        extended = np.ones((len(kernel), len(self) + 1))
        np.multiply(np.rint(kernel, out=kernel), RESOLUTION, out=extended[:, :-1])
        return extended

    @property
    def piece_rows(self) -> int:
        return SIMILARITIES_AT_ONCE // len(self)

    def _distances(self, rows: Any) -> np.ndarray:
        """Worked out in float64, so that how BLAS splits a block cannot show in the float32."""
        rows, (doubled, norms) = rows.astype(np.float64), self._doubled_and_norms
        squares = as_dense(rows @ doubled)
        squares += (rows * rows).sum(axis=1)[:, None]
        squares = np.add(squares, norms, out=np.empty(squares.shape, np.float32))
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    @cached_property
    def _doubled_and_norms(self) -> tuple[Any, np.ndarray]:
        points = self.points.astype(np.float64)
        doubled = -2 * points.T
        by_row = doubled if isinstance(doubled, np.ndarray) else doubled.tocsr()
        return by_row, (points * points).sum(axis=1)


@stored("KernelRidgeModel")
@dataclass(frozen=True)
class KernelRidgeModel(Predictor):
    scaler: Scaler
    landmarks: Landmarks
    weights: np.ndarray
    """Folds × (landmarks, then the intercept) × classes."""
    class_weight: np.ndarray

    def predict(self, block: Block) -> np.ndarray:
        features, size = self.scaler(block), self.landmarks.piece_rows
        scores = np.empty((len(block), len(self.class_weight)))
        for fold, rows in block.folds():
            weights = self.weights[fold].astype(np.float64)
            for some in np.split(rows, range(size, len(rows), size)):
                scores[some] = self.landmarks.similarities(features[some]) @ weights
        return normalized(scores.clip(0) * self.class_weight)


@dataclass(frozen=True)
class KernelRidge(Learner):
    """A smooth fit by the distances between rows, with its penalty chosen from the data.

    Args:
        n_landmarks: The rows to which distances are measured. Time grows with their square.
        max_samples: The most rows to fit on.
    """

    n_landmarks: int = 1_000
    max_samples: int = 30_000

    def __post_init__(self) -> None:
        check_count("n_landmarks", self.n_landmarks, 1, MAX_LANDMARKS)
        check_count("max_samples", self.max_samples, 10, MAX_ROWS)

    def fit(self, data: TrainingSet) -> KernelRidgeModel:
        engine, base = data.engine, data.base_sample.features
        scaler = Scaler.of(data, "standard", every_category=True)
        sample = data.training_sample(scaler, self.max_samples, scaler.row_bytes(base))
        n_numbers = max(data.n_classes, ceil(scaler.row_bytes(base) / 4))
        n_landmarks = min(self.n_landmarks, max(MAX_WEIGHTS // n_numbers, 1))
        with one_blas_thread():
            landmarks = Landmarks.among(sample.block, n_landmarks)
            rows = engine.share((sample.block, landmarks, data.n_classes))
            by_fold = engine.spread(data.folds.held_out).map(partial(_moments, rows))
            if (data.n_folds or 1) <= MAX_CACHED_FOLDS:
                by_fold = by_fold.cache()
            total = by_fold.reduce(add)
            penalty = _penalty(total, landmarks)
        system = engine.share((total, penalty))
        weights = by_fold.map(partial(_solve, system, bool(data.n_folds))).collect()
        engine.release(rows, by_fold, system)
        return KernelRidgeModel(scaler, landmarks, np.stack(weights), sample.class_weight)


def _moments(shared: Shared[tuple[Block, Landmarks, int]], fold: int) -> np.ndarray:
    """The sums over a fold's own rows of similarities × (similarities, then class indicators)."""
    sample, landmarks, n_classes = shared.value
    size = len(landmarks) + 1
    sums = np.zeros((size, size + n_classes))
    own = sample if fold == NO_FOLD else sample[sample.fold == fold]
    for piece in own.pieces(1_024):
        similarities = landmarks.similarities(piece.features)
        sums[:, :size] += similarities.T @ similarities
        sums[:, size:] += similarities.T @ (piece.label[:, None] == np.arange(n_classes))
    return sums


def _penalty(moments: np.ndarray, landmarks: Landmarks) -> np.ndarray:
    """The penalty's matrix, at the strength with the least generalized cross-validation error."""
    size = len(moments)
    roughness = np.eye(size) * JITTER
    roughness[:-1, :-1] += landmarks.similarities(landmarks.points)[:, :-1]
    some = slice(max(size - TUNING_LANDMARKS, 0), size)
    scales, directions = linalg.eigh(moments[some, some], roughness[some, some], check_finite=False)
    scales, n_rows = scales.clip(1e-9), moments[-1, size - 1]
    explained = ((directions.T @ moments[some, size:]) ** 2).sum(axis=1) / scales
    fitted = scales / (scales + PENALTIES[:, None])
    residual = n_rows - (fitted * (2 - fitted)) @ explained
    return PENALTIES[np.argmin(residual / (n_rows - fitted.sum(axis=1)) ** 2)] * roughness


def _solve(
    shared: Shared[tuple[np.ndarray, np.ndarray]], held_out: bool, own: np.ndarray
) -> np.ndarray:
    total, penalty = shared.value
    moments, size = total - own if held_out else total, len(total)
    with one_blas_thread():
        factor = linalg.cho_factor(moments[:, :size] + penalty, check_finite=False)
        return linalg.cho_solve(factor, moments[:, size:], check_finite=False).astype(np.float32)
