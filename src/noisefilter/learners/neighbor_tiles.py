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

from noisefilter.encoding.block import Block, stack_rows, take_rows
from noisefilter.jit import kernel

TILE_QUERIES, TILE_REFERENCES = 256, 512
STRIP = 128
NOBODY = np.iinfo(np.int64).max
Tile = tuple[int, int, np.ndarray]
"""The first query, the first reference, and lower bounds on their squared distances."""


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
    sides = queries.features, references.features
    if isinstance(queries.features, np.ndarray):
        tiles = _dense_tiles(*sides)
    else:  # nothing to measure again
        tiles, sides = _sparse_tiles(*sides), (np.empty((0, 0), np.float32),) * 2
    for first_query, first_reference, bounds in tiles:
        _keep_nearest(
            bounds, first_query, first_reference, *sides,
            queries.party, references.party, references.row, references.label,
            nearest.distance, nearest.row, nearest.label,
        )  # fmt: skip
    return nearest


def _dense_tiles(queries: np.ndarray, references: np.ndarray) -> Iterator[Tile]:
    """|q - r|² is (q, 1, |q|²) · (-2r, |r|², 1). Shrinking the norms covers float32's error."""
    width = queries.shape[1]
    shrink = np.float32(1 - (width + 8) * 2.0**-22)
    left, right = (np.ones((len(side), width + 2), np.float32) for side in (queries, references))
    left[:, :width], left[:, -1] = queries, np.einsum("ij,ij->i", queries, queries) * shrink
    np.multiply(references, -2, out=right[:, :width])
    right[:, -2] = np.einsum("ij,ij->i", references, references) * shrink
    scale = 1 + min(width // 128, 3)  # wide products need larger tiles to repay their packing
    n_queries, n_references = TILE_QUERIES * scale, TILE_REFERENCES * scale
    memory = np.empty(n_queries * n_references, np.float32)
    for first_query in range(0, len(left), n_queries):
        some = left[first_query : first_query + n_queries]
        for first_reference in range(0, len(right), n_references):
            others = right[first_reference : first_reference + n_references]
            bounds = memory[: len(some) * len(others)].reshape(len(some), len(others))
            yield first_query, first_reference, np.matmul(some, others.T, out=bounds)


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
    bounds: np.ndarray, first_query: int, first_reference: int,
    queries: np.ndarray, references: np.ndarray,
    query_party: np.ndarray, party: np.ndarray, row: np.ndarray, label: np.ndarray,
    best_distance: np.ndarray, best_row: np.ndarray, best_label: np.ndarray,
) -> None:  # fmt: skip
    last = best_row.shape[1] - 1
    for i in range(len(bounds)):
        query = first_query + i
        limit = np.float32(best_distance[query, last] * 1.000001)
        for start in range(0, bounds.shape[1], STRIP):
            strip = bounds[i, start : start + STRIP]
            n_close = np.int32(0)
            for j in range(len(strip)):
                n_close = np.int32(n_close + (strip[j] <= limit))
            if not n_close:
                continue
            for j in range(len(strip)):
                other = uintp(first_reference + start + j)
                if strip[j] > limit or party[other] == query_party[query]:
                    continue
                if limit == 0 and row[other] > best_row[query, last]:
                    continue  # one more copy of the same point
                distance = 0.0 if len(queries) else np.float64(strip[j])
                for column in range(queries.shape[1]):
                    difference = np.float64(queries[query, column]) - references[other, column]
                    distance += difference * difference

                at = last + 1
                while at and (
                    distance < best_distance[query, at - 1]
                    or (
                        distance == best_distance[query, at - 1]
                        and row[other] < best_row[query, at - 1]
                    )
                ):
                    at -= 1
                    if at < last:
                        best_distance[query, at + 1] = best_distance[query, at]
                        best_row[query, at + 1] = best_row[query, at]
                        best_label[query, at + 1] = best_label[query, at]
                if at <= last:
                    best_distance[query, at], best_row[query, at] = distance, row[other]
                    best_label[query, at] = label[other]
                    limit = np.float32(best_distance[query, last] * 1.000001)
