"""k-means cells, which let a query skip the rows that are far from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from noisefilter.engines.local import LocalEngine
from noisefilter.learners.neighbors.tiles import Nearest, Points, search

ROWS_A_CENTRE = 32
KMEANS_ROUNDS = 6
TARGET_RECALL = 0.99


@dataclass(frozen=True)
class Cells:
    centres: np.ndarray
    """Close centres are close in this order too. One cell, with any centre, is an exact search."""
    n_probes: int = 1

    @classmethod
    def fit(cls, sample: np.ndarray, n_cells: int) -> Cells:
        """Lloyd's rounds, on the tile search: its result does not depend on the number of cores."""
        n_cells = max(min(n_cells, len(sample) // 8), 1)
        cells = cls(np.unique(sample[:: len(sample) // n_cells], axis=0))
        local = LocalEngine()
        for _ in range(KMEANS_ROUNDS):
            shares = local.spread(np.array_split(sample, local.cores))
            cell = np.concatenate(shares.map(cells.nearest).collect())
            sizes = np.bincount(cell)
            sums = np.stack([np.bincount(cell, column) for column in sample.T], axis=1)
            cells = cls((sums[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32))
        return cls(_in_spatial_order(cells.centres))

    def __len__(self) -> int:
        return len(self.centres)

    def nearest(self, features: np.ndarray) -> np.ndarray:
        n_rows = features.shape[0]
        if len(self) == 1:
            return np.zeros(n_rows, np.int32)
        queries, centres = _numbered(features, party=0), _numbered(self.centres, party=1)
        return search(queries, centres, Nearest.none(n_rows, 1)).label[:, 0]

    def probes(self, features: np.ndarray) -> np.ndarray:
        """Queries × cells: where each query looks."""
        if self.n_probes >= len(self):
            return np.ones((features.shape[0], len(self)), bool)
        remoteness = self._remoteness(features)
        farthest = np.partition(remoteness, self.n_probes - 1, axis=1)[:, self.n_probes - 1, None]
        return remoteness <= farthest

    def widened(self, queries: np.ndarray, cell_of_neighbor: np.ndarray) -> tuple[Cells, float]:
        """Probe enough cells to reach the target on exactly answered queries; also the recall."""
        remoteness = self._remoteness(queries)
        needed = np.take_along_axis(remoteness, cell_of_neighbor, axis=1)
        count_nearer = partial(np.searchsorted, side="left")
        ranks = np.array(list(map(count_nearer, np.sort(remoteness), needed)))[
            cell_of_neighbor >= 0
        ]
        if not len(ranks):
            return self, 1.0
        # Two standard errors of margin, so that other queries reach the target too.
        margin = 2 * np.sqrt(TARGET_RECALL * (1 - TARGET_RECALL) / len(queries))
        n_probes = int(np.quantile(ranks, min(TARGET_RECALL + margin, 1), method="higher")) + 1
        return replace(self, n_probes=n_probes), float((ranks < n_probes).mean())

    def _remoteness(self, features: np.ndarray) -> np.ndarray:
        """Squared distance to each centre, less the query's norm. Float64 hides BLAS's rounding."""
        centres = self.centres.astype(np.float64)
        extended = np.column_stack([features, np.ones(len(features))])
        return (extended @ np.vstack([-2 * centres.T, (centres**2).sum(axis=1)])).astype(np.float32)


def _numbered(features: np.ndarray, party: int) -> Points:
    number = np.arange(len(features))
    return Points(number, number.astype(np.int32), np.full(len(number), party, np.uint64), features)


def _in_spatial_order(centres: np.ndarray) -> np.ndarray:
    """Halve along the widest feature, again and again."""
    if len(centres) <= 2:
        return centres
    along = centres[np.argsort(centres[:, centres.var(axis=0).argmax()], kind="stable")]
    return np.concatenate([_in_spatial_order(half) for half in np.array_split(along, 2)])
