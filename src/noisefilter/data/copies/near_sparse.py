"""Near copies among sparse rows, such as texts that differ in a word: MinHash, in bands."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy import uint16, uint64

from noisefilter.data.copies.near_dense import MAX_COPIES, MIN_COPIED_SHARE, SAME_LABEL
from noisefilter.data.hashing import MISSING
from noisefilter.jit import kernel
from noisefilter.storage import stored

BUCKET_BITS = 6
N_BUCKETS, EMPTY = 1 << BUCKET_BITS, 0xFFFF
MIN_SHARED = 0.72
"""Of the columns that either of two near copies sets, the share that both do."""
MIN_FILLED = 16
"""Buckets. Two rows with fewer are too short to be told from two that are alike by chance."""


@stored("SimilarSets")
@dataclass(frozen=True)
class SimilarSets:
    anchors: np.ndarray
    """The signatures of sampled rows. A row takes the key of the first that it is a copy of."""
    anchor_keys: np.ndarray

    @classmethod
    def link(cls, signatures: np.ndarray, exact: np.ndarray) -> SimilarSets:
        """From a sample's signatures, and its keys as exact copies."""
        keys, first = np.unique(exact, return_index=True)
        unlinked = cls(signatures[first[keys != MISSING]], keys[keys != MISSING])
        lowest = np.minimum(
            unlinked.first_match(unlinked.anchors), np.arange(len(unlinked.anchors))
        )
        lowest = lowest[lowest]
        few = np.bincount(lowest)[lowest] <= MAX_COPIES
        return cls(unlinked.anchors[few], unlinked.anchor_keys[lowest][few])

    def keys(self, features: Any, exact: np.ndarray) -> np.ndarray:
        match = self.first_match(signatures(features))
        found = (match < len(self.anchors)) & (exact != MISSING)
        return np.where(found, np.append(self.anchor_keys, uint64(MISSING))[match], exact)

    def first_match(self, wanted: np.ndarray) -> np.ndarray:
        """Among the anchors that share a band with each row, or else the number of anchors."""
        match = np.full(len(wanted), len(self.anchors))
        for band, (known, first) in zip(_bands(wanted), self._index, strict=True):
            at = np.searchsorted(known, band).clip(max=len(known) - 1)
            rows = (
                np.flatnonzero((known[at] == band) & (first[at] < match)) if len(known) else at[:0]
            )
            left, right = wanted[rows], self.anchors[first[at[rows]]]
            filled = (left != EMPTY) | (right != EMPTY)
            n_filled, n_shared = filled.sum(axis=1), (filled & (left == right)).sum(axis=1)
            rows = rows[(n_shared >= MIN_SHARED * n_filled) & (n_filled >= MIN_FILLED)]
            match[rows] = first[at[rows]]
        return match

    @cached_property
    def _index(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [np.unique(band, return_index=True) for band in _bands(self.anchors)]


def has_similar_sets(features: Any, label: np.ndarray, thinning: float) -> bool:
    """Whether many of these distinct rows are near copies of another, label and all."""
    own = signatures(features)
    rows = np.arange(len(own))
    match = SimilarSets(own, rows).first_match(own)
    copies = rows[match < rows]
    n_agreeing = np.count_nonzero(label[copies] == label[match[copies]])
    least = max(MIN_COPIED_SHARE * len(rows) / thinning, SAME_LABEL * len(copies), 5)
    return bool(n_agreeing >= least)


def signatures(features: Any) -> np.ndarray:
    """Rows × buckets: the least hash among the set columns that fall into each bucket."""
    least = np.full((features.shape[0], N_BUCKETS), EMPTY, uint16)
    _least_hashes(features.indices.astype(np.int32, copy=False), features.indptr.astype(int), least)
    return least


def _bands(signature: np.ndarray) -> np.ndarray:
    """Bands × rows. A band is four buckets, read as one number."""
    return np.ascontiguousarray(signature).view(uint64).T


@kernel
def _least_hashes(columns: np.ndarray, starts: np.ndarray, least: np.ndarray) -> None:
    for row in range(len(least)):
        for at in range(starts[row], starts[row + 1]):
            bits = uint64(columns[at] + 1) * uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ bits >> uint64(29)) * uint64(0xBF58476D1CE4E5B9)
            bucket = bits >> uint64(64 - BUCKET_BITS)
            least[row, bucket] = min(least[row, bucket], uint16(bits >> uint64(32)))
