"""Features for learners that do arithmetic on them: filled in, one-hot, and on one scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array, hstack

from noisefilter.data.block import Block, as_dense
from noisefilter.data.training_set import TrainingSet
from noisefilter.storage import stored

Units = Literal["standard", "common", "raw"]

MAX_INDICATORS = 100
"""Unless every category is wanted, a feature gets a column for each of its commonest values."""
MAX_DENSE_INDICATORS = {False: 1_024, True: 256}
"""By whether every category is wanted. More make the scaled rows sparse."""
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
    sparse: bool = False
    """Whether it gives CSR even for dense features."""

    @classmethod
    def of(cls, data: TrainingSet, units: Units, every_category: bool = False) -> Scaler:
        encoder, sample = data.encoder, data.base_sample.features
        return cls.fit(
            sample, encoder.category_counts(), units, every_category, encoder.text_spans()
        )

    @classmethod
    def fit(
        cls, sample: Any, categories: dict[int, int], units: Units, every_category: bool = False,
        text: Sequence[range] = (),
    ) -> Scaler:  # fmt: skip
        """Scale each feature by its own spread, all by a "common" one, or leave them "raw"."""
        moments = _dense_moments if isinstance(sample, np.ndarray) else _sparse_moments
        median, spread = moments(sample)
        spread[list(categories)] = 1
        for span in text:  # which has a length of 1 already
            median[span.start : span.stop], spread[span.start : span.stop] = 0, 1
        if units != "standard":
            # A power of two rounds nothing, so equal distances stay equal.
            spread[:] = 1 if units == "raw" else 2 ** np.ceil(np.log2(spread.max() or 1))
        factor = 1 / np.where(spread > 0, spread, 1)
        indicator = 1.0 if units == "standard" else float(factor[0])
        factor[list(categories)] = 0
        categorical = np.array(list(categories.items()), int).reshape(-1, 2)
        if not every_category:
            categorical[:, 1] = categorical[:, 1].clip(max=MAX_INDICATORS)
        many = categorical[:, 1].sum() > MAX_DENSE_INDICATORS[every_category]
        sparse = bool(many) or not isinstance(sample, np.ndarray)
        return cls(median, factor, categorical, indicator, units == "raw", sparse)

    def kept_dense(self) -> Scaler:
        """For dense features: with as many indicators a feature as leave the rows dense."""
        columns, widths = self.categorical.T
        totals = np.minimum(widths, np.arange(1, MAX_INDICATORS + 1)[:, None]).sum(axis=1)
        most = max(np.count_nonzero(totals <= MAX_DENSE_INDICATORS[False]), 1)
        categorical = np.column_stack([columns, widths.clip(max=most)])
        return replace(self, categorical=categorical, sparse=False)

    def row_bytes(self, sample: Any) -> float:
        number_bytes = 8 if self.raw else 4
        if not isinstance(sample, np.ndarray):
            n_set = sample.nnz / sample.shape[0] + np.count_nonzero(self.median)
            return (number_bytes + 4) * (n_set + len(self.categorical))
        if self.sparse:
            return (number_bytes + 4) * len(self.factor)
        return number_bytes * (len(self.factor) + self.categorical[:, 1].sum())

    def __call__(self, block: Block) -> Any:
        """Float32, rounded only after centring; float64 if `raw`. Sparse input stays sparse."""
        features, number = block.features, np.float64 if self.raw else np.float32
        if isinstance(features, np.ndarray):
            numeric = np.flatnonzero(self.factor) if len(self.categorical) else slice(None)
            parts = [self._scale(features[:, numeric], numeric)]
            if not self.sparse:
                scaled = parts[0].astype(number, order="C")
                if len(self.categorical):
                    return np.hstack([scaled, self._indicators(features).toarray()])
                return scaled
        else:
            parts = self._scale_sparse(features)
        whole = hstack([*map(csr_array, parts), self._indicators(features)], format="csr")
        contents = whole.data, whole.indices.astype(np.int32), whole.indptr.astype(np.int32)
        return csr_array(contents, whole.shape, number)

    def _scale(self, values: np.ndarray, columns: Any) -> np.ndarray:
        median = self.median[columns]
        if not (finite := np.isfinite(values)).all():
            values = np.where(finite, values, median)
        if self.raw:
            return values
        scaled = values - median
        scaled *= self.factor[columns]
        return scaled.clip(-FARTHEST, FARTHEST, out=scaled)

    def _indicators(self, features: Any) -> Any:
        columns, widths = self.categorical.T
        codes = as_dense(features[:, columns])
        listed = codes < widths
        indices = (codes + (widths.cumsum() - widths))[listed].astype(np.int32)
        values = np.full(len(indices), self.indicator, np.float32)
        starts = np.append(0, listed.sum(axis=1).cumsum())
        return csr_array((values, indices, starts), (len(codes), widths.sum()))

    def _scale_sparse(self, features: Any) -> list[Any]:
        """Only a column that is set in most rows has a median to take off, so it stays sparse."""
        centred = np.flatnonzero(self.median * self.factor)
        scaled = features.copy()
        scaled.data = self._scale(features.data, features.indices)
        scaled.data[(self.factor == 0)[features.indices] | np.isin(features.indices, centred)] = 0
        scaled.eliminate_zeros()
        return [scaled, self._scale(features[:, centred].toarray(), centred)]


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
