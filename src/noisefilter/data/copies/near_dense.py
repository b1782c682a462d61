"""Rows that are far closer to each other than to any others, as after jitter or rounding.

Distances are measured in a sketch: a random projection of the scaled features to a few numbers.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from noisefilter.data.hashing import MISSING
from noisefilter.randomness import uniform
from noisefilter.storage import stored

SKETCH_WIDTH = 8
MAX_COPIES = 32
"""More rows than this within the radius are a dense part of the table."""
CHANCE_OF_GAP = 1e-3
NARROWEST_GAP = 3
"""The next row is at least this many times as far as the farthest copy."""
MAX_RADIUS = 0.1
"""Against the typical distance between two rows."""
MIN_COPIED_SHARE = 0.08
SAME_LABEL = 0.9
"""Rows that are alike, but share their label less often than this, were labelled one by one."""


@stored("Sketch")
@dataclass(frozen=True)
class Sketch:
    centre: np.ndarray
    projection: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, ignored: list[int]) -> Sketch:
        some = np.nan_to_num(features[:: 1 + len(features) // 2048], posinf=0, neginf=0)
        spread = some.clip(-1e150, 1e150).std(axis=0)
        spread[ignored] = 0
        draws = ndtri(uniform(np.arange(SKETCH_WIDTH * len(spread)), 0, "sketch"))
        # Orthonormal directions keep a few features from being flattened into fewer.
        directions = np.linalg.qr(draws.reshape(-1, SKETCH_WIDTH))[0]
        return cls(some[0].copy(), directions / np.where(spread > 0, spread, np.inf)[:, None])

    def __call__(self, features: np.ndarray) -> np.ndarray:
        centred = features - self.centre
        centred[~np.isfinite(centred)] = 0
        # Rounded from float64, so that how BLAS splits a block cannot show.
        return (centred @ self.projection).clip(-1e15, 1e15).astype(np.float32)


@stored("NearCopies")
@dataclass(frozen=True)
class NearCopies:
    sketch: Sketch
    radius: float
    anchors: np.ndarray
    """The sketches of sampled rows. A row takes the key of the nearest one within the radius."""
    anchor_keys: np.ndarray

    @classmethod
    def link(
        cls, sketch: Sketch, radius: float, sketches: np.ndarray, exact: np.ndarray
    ) -> NearCopies:
        """From a sample's sketches, and its keys as exact copies."""
        keys, first = np.unique(exact, return_index=True)
        keys, anchors = keys[keys != MISSING], sketches[first[keys != MISSING]]
        tree, n_anchors = KDTree(anchors), len(anchors)
        lowest, is_dense = np.empty(n_anchors, int), np.empty(n_anchors, bool)
        for start in range(0, n_anchors, 16_384):
            rows = slice(start, start + 16_384)
            near = tree.query(anchors[rows], MAX_COPIES + 1, distance_upper_bound=radius)[1]
            lowest[rows], is_dense[rows] = near.min(axis=1), near[:, -1] < n_anchors
        # Two steps and no more, or a chain of close rows could join much of the table.
        return cls(sketch, radius, anchors[~is_dense], keys[lowest[lowest]][~is_dense])

    def keys(self, features: np.ndarray, exact: np.ndarray) -> np.ndarray:
        nearest = self._tree.query(self.sketch(features), distance_upper_bound=self.radius)[1]
        found = (nearest < len(self.anchors)) & (exact != MISSING)
        keys = exact.copy()
        keys[found] = self.anchor_keys[nearest[found]]
        return keys

    @cached_property
    def _tree(self) -> Any:
        return KDTree(self.anchors)


def copy_radius(sketches: np.ndarray, label: np.ndarray, thinning: float) -> float | None:
    """How far apart near copies lie among these distinct rows, if there are many.

    In m dimensions, the (i + 1)th neighbour is r times as far as the ith with a chance of r^-mi.
    """
    if len(sketches) <= 2 * MAX_COPIES:
        return None
    some = slice(None, None, max(len(sketches) // 512, min(len(sketches) // 64, 16), 1))
    queries = sketches[some]
    tree = KDTree(sketches, 32, compact_nodes=False, balanced_tree=False)
    distance, neighbor = (part[:, 1:] for part in tree.query(queries, MAX_COPIES + 2, eps=1))
    steps, rank = np.diff(np.log(distance + 1e-12)), np.arange(1, MAX_COPIES + 1)
    dimensions = 1 / max(np.median((steps * rank)[:, MAX_COPIES // 2 :].mean(axis=1)), 1e-3)
    is_gap = (dimensions * rank * steps > -np.log(CHANCE_OF_GAP)) & (steps > np.log(NARROWEST_GAP))
    typical = np.median(np.linalg.norm(queries - queries[::-1], axis=1))
    is_gap &= distance[:, :-1] < MAX_RADIUS * typical
    copied = is_gap.any(axis=1)
    n_agreeing = np.count_nonzero(label[neighbor[copied, 0]] == label[some][copied])
    if n_agreeing < max(MIN_COPIED_SHARE * len(queries) / thinning, SAME_LABEL * copied.sum(), 5):
        return None
    reach = (distance[:, :-1] * is_gap).max(axis=1)[copied]
    return float(2 * np.quantile(reach, 0.8) + 1e-5 * typical)
