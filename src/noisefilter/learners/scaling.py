"""Features for learners that do arithmetic on them: filled in, one-hot, and on one scale."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from noisefilter.data.block import Block
from noisefilter.storage import stored

MAX_INDICATORS = 100
"""A categorical feature gets a column for each of its commonest values."""
FARTHEST = 1e12
"""Scaled values are clipped here, so that their squares add up within float32."""


@stored("Scaler")
@dataclass(frozen=True)
class Scaler:
    median: np.ndarray
    """Stands in for missing and infinite values."""
    factor: np.ndarray
    """Zero for categorical columns, which the indicators replace."""
    categorical: np.ndarray
    """Rows of (column, number of indicators)."""
    indicator: float
    raw: bool

    @classmethod
    def fit(
        cls, sample: Any, categories: dict[int, int], units: Literal["standard", "common", "raw"]
    ) -> Scaler:
        """Scale each feature by its own spread, all by a "common" one, or leave them "raw"."""
        moments = _dense_moments if isinstance(sample, np.ndarray) else _sparse_moments
        median, spread = moments(sample)
        spread[list(categories)] = 1
        if units != "standard":
            # A power of two rounds nothing, so equal distances stay equal.
            spread[:] = 1 if units == "raw" else 2 ** np.ceil(np.log2(spread.max() or 1))
        factor = 1 / np.where(spread > 0, spread, 1)
        indicator = 1.0 if units == "standard" else float(factor[0])
        factor[list(categories)] = 0
        categorical = [(column, min(n, MAX_INDICATORS)) for column, n in categories.items()]
        return cls(
            median, factor, np.array(categorical, int).reshape(-1, 2), indicator, units == "raw"
        )

    def row_bytes(self, sample: Any) -> float:
        number_bytes = 8 if self.raw else 4
        if isinstance(sample, np.ndarray):
            return number_bytes * (len(self.factor) + self.categorical[:, 1].sum())
        return (number_bytes + 4) * (sample.nnz / sample.shape[0] + np.count_nonzero(self.median))

    def __call__(self, block: Block) -> Any:
        """Float32, rounded only after centring; float64 if `raw`. Sparse input stays sparse."""
        features = block.features
        if isinstance(features, np.ndarray):
            numeric = np.flatnonzero(self.factor) if len(self.categorical) else slice(None)
            parts = [self._scale(features[:, numeric], numeric), *self._indicators(features)]
            scaled = np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]
            return scaled.astype(np.float64 if self.raw else np.float32, order="C")
        return self._scale_sparse(features)

    def _scale(self, values: np.ndarray, columns: Any) -> np.ndarray:
        median = self.median[columns]
        if not (finite := np.isfinite(values)).all():
            values = np.where(finite, values, median)
        if self.raw:
            return values
        scaled = values - median
        scaled *= self.factor[columns]
        return scaled.clip(-FARTHEST, FARTHEST, out=scaled)

    def _indicators(self, features: Any) -> list[np.ndarray]:
        codes = features[:, self.categorical[:, 0]]
        codes = codes if isinstance(codes, np.ndarray) else codes.toarray()
        return [
            (code[:, None] == np.arange(n)) * np.float32(self.indicator)
            for code, n in zip(codes.T, self.categorical[:, 1], strict=True)
        ]

    def _scale_sparse(self, features: Any) -> Any:
        """Only a column that is set in most rows has a median to take off, so it stays sparse."""
        from scipy.sparse import csr_array, hstack

        centred = np.flatnonzero(self.median * self.factor)
        scaled = features.copy()
        scaled.data = self._scale(features.data, features.indices)
        scaled.data[(self.factor == 0)[features.indices] | np.isin(features.indices, centred)] = 0
        scaled.eliminate_zeros()
        dense = [self._scale(features[:, centred].toarray(), centred), *self._indicators(features)]
        whole = hstack([scaled, *map(csr_array, dense)], format="csr")
        parts = whole.data, whole.indices.astype(np.int32), whole.indptr.astype(np.int32)
        return csr_array(parts, whole.shape, np.float64 if self.raw else np.float32)


def _dense_moments(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    median, spread = np.zeros((2, sample.shape[1]))
    for at, column in enumerate(sample.T):
        if len(values := column[np.isfinite(column)]):
            median[at] = np.partition(values, len(values) // 2)[len(values) // 2]
            spread[at] = np.std((values - median[at]).clip(-1e150, 1e150))
    return median, spread


def _sparse_moments(sample: Any) -> tuple[np.ndarray, np.ndarray]:
    """The spread of a seldom-set column is the size of its values: its deviation would be tiny."""
    n_rows, width = sample.shape
    finite = np.isfinite(sample.data)
    columns, values = sample.indices[finite], sample.data[finite].clip(-1e150, 1e150)
    n_set = np.bincount(columns, minlength=width)
    spread = np.sqrt(np.bincount(columns, values**2, width) / np.maximum(n_set, 1))
    spread[n_set == 0] = np.median(spread[n_set > 0]) if len(values) else 1
    median, mostly_set = np.zeros(width), np.flatnonzero(n_set > n_rows / 2)
    median[mostly_set], spread[mostly_set] = _dense_moments(sample[:, mostly_set].toarray())
    return median, spread
