"""Strings and categoricals, as codes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.data.features.base import Feature
from noisefilter.data.features.strings import holds_strings
from noisefilter.data.hashing import MISSING, hash_values
from noisefilter.storage import stored

MAX_CATEGORIES = 2**16 - 2  # with "any other" and "missing", they fit two bytes
ALWAYS_LISTED = 253
MIN_ROWS = 3
"""Past the commonest, a value needs this many rows: fewer cannot teach each other anything."""


class ValueCounts(NamedTuple):
    """How often each hash occurs. Of too many the lowest are kept, in any order of the rows."""

    values: np.ndarray
    """Sorted."""
    counts: np.ndarray
    limit: int

    @classmethod
    def of(cls, condensed: pa.Array, limit: int) -> ValueCounts:
        values, counts = np.unique(_known(condensed), return_counts=True)
        return cls(values[:limit], counts[:limit], limit)

    def merge(self, other: ValueCounts) -> ValueCounts:
        values, counts = np.append(self.values, other.values), np.append(self.counts, other.counts)
        order = values.argsort(kind="stable")  # which merges two sorted runs in one pass
        values, counts = values[order], counts[order]
        starts = np.flatnonzero(np.diff(values, prepend=np.uint64(MISSING)))
        summed = np.add.reduceat(counts, starts)
        return ValueCounts(values[starts[: self.limit]], summed[: self.limit], self.limit)

    def count_of(self, values: np.ndarray) -> np.ndarray:
        """Infinite for a value that was not counted."""
        at = pc.index_in(values, pa.array(self.values)).fill_null(len(self.values))
        return np.append(self.counts, np.inf)[at.to_numpy()]


@stored("category")
@dataclass(frozen=True)
class CategoryFeature(Feature):
    kind = "category"
    categories: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """Hashes of the values, commonest first. All others share the next code."""

    @classmethod
    def reads(cls, column: pa.DataType) -> bool:
        return pa.types.is_dictionary(column) or holds_strings(column)

    def condense(self, column: pa.Array, sparse: bool) -> pa.Array:
        return pa.array(hash_values(column))

    def looks_like_id(self, sample: pa.Array) -> bool:
        known = _known(sample)
        return len(np.unique(known)) == len(known) > len(sample) // 2

    def fitted(self, sample: pa.Array) -> Self:
        values, first, counts = np.unique(_known(sample), return_index=True, return_counts=True)
        n_listed = max(np.count_nonzero(counts >= MIN_ROWS), ALWAYS_LISTED)
        return replace(self, categories=values[np.lexsort((first, -counts))[:n_listed]])

    def completed(self, counted: ValueCounts) -> Self:
        """With the values that are rare in the sample, or absent, but not in all the rows."""
        new = (counted.counts >= MIN_ROWS) & ~np.isin(counted.values, self.categories)
        added = counted.values[new][np.argsort(-counted.counts[new], kind="stable")]
        return replace(self, categories=np.append(self.categories, added)[:MAX_CATEGORIES])

    def encode(self, column: pa.Array, sparse: bool) -> np.ndarray:
        hashes = column.to_numpy()
        code = pc.index_in(hashes, pa.array(self.categories)).fill_null(len(self.categories))
        return np.where(hashes == MISSING, np.nan, code)[:, None]

    @property
    def n_codes(self) -> int:
        return len(self.categories) + 1


def _known(condensed: pa.Array) -> np.ndarray:
    hashes = condensed.to_numpy()
    return hashes[hashes != MISSING]
