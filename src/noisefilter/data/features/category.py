"""Strings and categoricals, as codes."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.data.features.base import Feature
from noisefilter.data.hashing import MISSING, hash_values
from noisefilter.storage import stored

MAX_CATEGORIES = 253  # with "any other" and "missing", they fit the trees' one-byte bins
STRINGS = pa.string(), pa.large_string(), pa.string_view()


@stored("category")
@dataclass(frozen=True)
class CategoryFeature(Feature):
    kind = "category"
    categories: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """Hashes of the commonest values, in that order. All others share the next code."""

    @classmethod
    def reads(cls, column: pa.DataType) -> bool:
        return pa.types.is_dictionary(column) or column in STRINGS

    def condense(self, column: pa.Array, sparse: bool) -> pa.Array:
        return pa.array(hash_values(column))

    def looks_like_id(self, sample: pa.Array) -> bool:
        known = _known(sample)
        return len(np.unique(known)) == len(known) > len(sample) // 2

    def fitted(self, sample: pa.Array) -> Self:
        values, first, counts = np.unique(_known(sample), return_index=True, return_counts=True)
        return replace(self, categories=values[np.lexsort((first, -counts))[:MAX_CATEGORIES]])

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
