"""Checked rows that speak for the rows near them which carry the same label."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from noisefilter.data.block import as_dense
from noisefilter.storage import stored

MOST_ANCHORS = 500
FARTHEST, STEPS = 8, 2**12
"""Points are put on a grid, where sums of products are exact and so the same in any batch."""


@stored("Anchors")
@dataclass(frozen=True)
class Anchors:
    points: Any
    label: np.ndarray
    width: float
    """The median squared distance between them."""

    @classmethod
    def among(cls, points: Any, label: np.ndarray) -> tuple[Anchors, np.ndarray]:
        """Also gives their positions."""
        chosen = np.linspace(0, len(label) - 1, min(len(label), MOST_ANCHORS)).round().astype(int)
        own = _on_grid(points[chosen])
        distances = _squared_distances(own, own)
        width = np.median(distances[distances > 0]) if distances.any() else 1
        return cls(own, label[chosen], float(width)), chosen

    def similarity(self, points: Any, label: np.ndarray) -> np.ndarray:
        """Rows × anchors, from 0 to 1."""
        whole = np.zeros((len(label), len(self.label)))
        for rows, anchors, part in self._by_class(points, label):
            whole[np.ix_(rows, anchors)] = part
        return whole

    def weighted_sum(self, points: Any, label: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`similarity @ weights`, added in one order for any number of rows."""
        total = np.zeros(len(label))
        for rows, anchors, part in self._by_class(points, label):
            total[rows] = (part * weights[anchors]).cumsum(axis=1)[:, -1]
        return total

    def _by_class(self, points: Any, label: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        for shared in np.intersect1d(self.label, label):
            rows, anchors = np.flatnonzero(label == shared), np.flatnonzero(self.label == shared)
            distances = _squared_distances(_on_grid(points[rows]), self.points[anchors])
            yield rows, anchors, np.exp(distances / -self.width)


def _on_grid(points: Any) -> Any:
    points = points.astype(float)
    values = points if isinstance(points, np.ndarray) else points.data
    values[...] = (values.clip(-FARTHEST, FARTHEST) * STEPS).round()
    return points


def _squared_distances(left: Any, right: Any) -> np.ndarray:
    products = as_dense(left @ right.T)
    return (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1) - 2 * products
