"""Exact nearest neighbours, a cache-sized tile of distances at a time.

One float32 matrix product gives a tile of lower bounds. The few pairs that might be close enough
are measured again in float64, so the result does not depend on how BLAS rounds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import uintp

from noisefilter.data.block import Block, stack_rows, take_rows
from noisefilter.jit import kernel, step
from noisefilter.randomness import scramble
from noisefilter.storage import stored

TILE = 384
STRIP = 128
FEW_PARTIES = 6  # as with folds, where it pays to leave out the products with a query's own
ROUNDED_UP = 1.000001  # a limit must not lose a tie on its way to float32
NOBODY = np.iinfo(np.int64).max
Side = tuple[np.ndarray, ...]
Tile = tuple[int, int, np.ndarray]
"""The first query, the first reference, and lower bounds on their squared distances."""


@stored("Points")
@dataclass(frozen=True)
class Points:
    row: np.ndarray
    label: np.ndarray
    party: np.ndarray
    """Points of one party (a fold, a group or a single row) are not each other's neighbours."""
    features: Any

    @classmethod
    def of(cls, scaled: Block, by_fold: bool) -> Points:
        party = scaled.fold.astype(np.uint64) if by_fold else scaled.unit
        return cls(scaled.row, scaled.label, party, scaled.features)

    @classmethod
    def concatenate(cls, parts: Sequence[Points]) -> Points:
        return cls(*map(stack_rows, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, rows: np.ndarray | slice) -> Points:
        return Points(
            self.row[rows], self.label[rows], self.party[rows], take_rows(self.features, rows)
        )


def worth_searching(points: Points, k: int) -> np.ndarray:
    """A mask without the copies of a point that could never be among anyone's k nearest.

    Ties go to the lower row, and a query is blind to one party. So k copies from each party will
    do, and of those the first 2k. Otherwise a table of a few distinct rows would tie all pairs.
    """
    keep = np.ones(len(points), bool)
    if not isinstance(points.features, np.ndarray):
        return keep
    bits = points.features.view(np.uint32)
    point = np.einsum(
        "ij,j->i", bits, scramble(np.arange(bits.shape[1]), 0, "point") | np.uint64(1)
    )
    in_order = np.sort(point)
    if not (in_order[2 * k :] == in_order[: -2 * k]).any():
        return keep
    for key, most in ((point ^ scramble(points.party, 0, "party"), k), (point, 2 * k)):
        rows = np.flatnonzero(keep)
        rows = rows[np.lexsort((points.row[rows], key[rows]))]
        keep[rows[most:][key[rows[most:]] == key[rows[:-most]]]] = False
    return keep


@dataclass(frozen=True)
class Nearest:
    """The best so far for each query, nearest first. Equal distances go to the lower row."""

    distance: np.ndarray
    row: np.ndarray
    label: np.ndarray

    @classmethod
    def none(cls, n_queries: int, k: int) -> Nearest:
        shape = n_queries, k
        return cls(np.full(shape, np.inf), np.full(shape, NOBODY), np.full(shape, -1, np.int32))

    def __getitem__(self, queries: np.ndarray | slice) -> Nearest:
        return Nearest(self.distance[queries], self.row[queries], self.label[queries])

    def __setitem__(self, queries: np.ndarray, found: Nearest) -> None:
        self.distance[queries], self.row[queries] = found.distance, found.row
        self.label[queries] = found.label

    def merge(self, other: Nearest) -> Nearest:
        """The best of two searches over different references."""
        both = [
            np.hstack(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)
        ]
        best = np.lexsort((both[1], both[0]))[:, : self.row.shape[1]]
        return Nearest(*(np.take_along_axis(part, best, axis=1) for part in both))


def search(queries: Points, references: Points, nearest: Nearest) -> Nearest:
    """Improve `nearest`, in place, with the references."""
    parties = np.unique(queries.party)
    if not 1 < len(parties) <= FEW_PARTIES:
        return _search_all_pairs(queries, references, nearest)
    for party in parties:
        own, others = map(np.flatnonzero, (queries.party == party, references.party != party))
        nearest[own] = _search_all_pairs(queries[own], references[others], nearest[own])
    return nearest


def _search_all_pairs(queries: Points, references: Points, nearest: Nearest) -> Nearest:
    tiles = _dense_tiles if isinstance(queries.features, np.ndarray) else _sparse_tiles
    sides = _side(queries, nearest), _side(references, Nearest.none(0, 1))
    for first_query, first_reference, bounds in tiles(queries.features, references.features):
        _keep_nearest(bounds, first_query, first_reference, False, *sides)
    return nearest


def search_among(points: Points, k: int, share: int, n_shares: int) -> Nearest:
    """One share of the search of dense points among themselves. A product serves both ends."""
    nearest = Nearest.none(len(points), k)
    side = _side(points, nearest)
    for first, other, bounds in _dense_tiles(points.features, points.features, (share, n_shares)):
        _keep_nearest(bounds, first, other, True, side, side)
    return nearest


def _side(points: Points, nearest: Nearest) -> Side:
    """Sparse features are left out: their tiles hold the distances themselves."""
    dense = isinstance(points.features, np.ndarray)
    features = points.features if dense else np.empty((0, 0), np.float32)
    limit = (nearest.distance[:, -1] * ROUNDED_UP).astype(np.float32)
    best = nearest.distance, nearest.row, nearest.label
    return features, points.party, points.row, points.label, limit, *best


def _dense_tiles(
    queries: np.ndarray, references: np.ndarray, triangle: tuple[int, int] | None = None
) -> Iterator[Tile]:
    """|q - r|² is (q, 1, |q|²) · (-2r, |r|², 1). Shrinking the norms covers float32's error.

    `triangle` is (share, number of shares), and leaves out the tiles below the diagonal.
    """
    width = queries.shape[1]
    shrink = np.float32(1 - (width + 8) * 2.0**-22)
    left = np.ones((len(queries), width + 2), np.float32)
    left[:, :width], left[:, -1] = queries, np.einsum("ij,ij->i", queries, queries) * shrink
    # Narrow products are quickest in slabs so small that BLAS does not repack them.
    size, slab = (TILE, 32) if width <= 56 else (2 * TILE, 2 * TILE)
    memory = np.empty(size * size, np.float32)
    share, n_shares = triangle or (0, 1)
    for first_reference in range(share * size, len(references), n_shares * size):
        others = references[first_reference : first_reference + size]
        right = np.ones((width + 2, len(others)), np.float32)
        right[:width], right[-2] = -2 * others.T, np.einsum("ij,ij->i", others, others) * shrink
        for first_query in range(0, first_reference + 1 if triangle else len(left), size):
            some = left[first_query : first_query + size]
            slabs = some.reshape(-1, slab if len(some) % slab == 0 else len(some), width + 2)
            bounds = memory[: len(some) * len(others)].reshape(*slabs.shape[:2], len(others))
            np.matmul(slabs, right, out=bounds)
            yield first_query, first_reference, bounds.reshape(len(some), -1)


def _sparse_tiles(queries: Any, references: Any) -> Iterator[Tile]:
    """SciPy adds a pair's products in one order, so these are the distances themselves."""
    query_norms, norms = ((side * side).sum(axis=1) for side in (queries, references))
    for first_reference in range(0, len(norms), 32_768):
        others = slice(first_reference, first_reference + 32_768)
        transposed = (-2 * references[others]).T.tocsr()
        for first_query in range(0, len(query_norms), 32):
            some = slice(first_query, first_query + 32)
            distances = (queries[some] @ transposed).toarray()
            distances += norms[others]
            distances += query_norms[some, None]
            yield first_query, first_reference, distances


@kernel
def _keep_nearest(
    bounds: np.ndarray, first_query: int, first_reference: int, mutual: bool,
    queries: Side, references: Side,
) -> None:  # fmt: skip
    """With `mutual`, the two sides are one, and each pair is offered to both of its ends."""
    features, party, row, label, limit, best_distance, best_row, best_label = queries
    their_features, their_party, their_row, their_label, their_limit = references[:5]
    for i in range(len(bounds)):
        query = first_query + i
        for start in range(0, bounds.shape[1], STRIP):
            strip, first = bounds[i, start : start + STRIP], first_reference + start
            n_close = _count_within(strip, limit[query], their_limit[first:], mutual)
            j = -1
            while n_close and j < len(strip) - 1:
                j += 1
                other = uintp(first + j)
                if strip[j] > limit[query] and not (mutual and strip[j] <= their_limit[other]):
                    continue
                n_close -= 1
                if their_party[other] == party[query] or (mutual and first + j < query):
                    continue
                distance = 0.0 if len(features) else np.float64(strip[j])
                for column in range(features.shape[1]):
                    difference = np.float64(features[query, column]) - their_features[other, column]
                    distance += difference * difference
                best = best_distance, best_row, best_label
                _offer(best, limit, query, distance, their_row[other], their_label[other])
                if mutual:
                    _offer(best, limit, first + j, distance, row[query], label[query])


@step
def _count_within(strip: np.ndarray, limit: float, their_limit: np.ndarray, mutual: bool) -> int:
    """In 32 bits, so that the loops take eight or more values at a time."""
    count = np.int32(0)
    if mutual:
        for j in range(len(strip)):
            count = np.int32(count + ((strip[j] <= limit) | (strip[j] <= their_limit[j])))
    else:
        for j in range(len(strip)):
            count = np.int32(count + (strip[j] <= limit))
    return int(count)


@step
def _offer(
    best: tuple[np.ndarray, np.ndarray, np.ndarray], limit: np.ndarray, query: int,
    distance: float, row: int, label: int,
) -> None:  # fmt: skip
    distances, rows, labels = best[0][query], best[1][query], best[2][query]
    at = len(rows)
    while at and (
        distance < distances[at - 1] or (distance == distances[at - 1] and row < rows[at - 1])
    ):
        at -= 1
        if at + 1 < len(rows):
            distances[at + 1], rows[at + 1], labels[at + 1] = distances[at], rows[at], labels[at]
    if at < len(rows):
        distances[at], rows[at], labels[at] = distance, row, label
        limit[query] = distances[-1] * ROUNDED_UP
