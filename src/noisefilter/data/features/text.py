"""Free text, as hashed word and character n-grams with TF-IDF weights."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy import uintp

from noisefilter.data.features.base import Feature
from noisefilter.data.features.ngrams import (
    COUNT_BITS,
    MAX_COUNT,
    count_ngrams,
    first_character_column,
)
from noisefilter.data.features.strings import holds_strings
from noisefilter.jit import kernel
from noisefilter.storage import stored

MAX_WIDTH, MIN_WIDTH = 1 << 20, 1 << 12
SHARED_WIDTH = 1 << 21
"""What all columns of text in a table have between them."""


@stored("text")
@dataclass(frozen=True)
class TextFeature(Feature):
    """A row has length 1, half of it in its words and half in its runs of characters.

    That holds for a null too, which would otherwise be every row's nearest neighbour.
    """

    kind = "text"
    n_texts: int = 0
    """In the sample that it was fitted on."""
    n_texts_with: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint16))
    """For each column, how many of those texts set it."""

    @classmethod
    def reads(cls, column: pa.DataType) -> bool:
        return holds_strings(column)

    @classmethod
    def planned(cls, name: str, n_text_features: int) -> Self:
        """One of the table's text features, with its share of the columns."""
        share = SHARED_WIDTH >> (n_text_features - 1).bit_length()
        return cls(name, min(max(share, MIN_WIDTH), MAX_WIDTH))

    def condense(self, column: pa.Array, sparse: bool) -> pa.Array:
        packed, offsets = count_ngrams(column, self.width)
        return pa.LargeListArray.from_arrays(offsets, packed)

    def fitted(self, sample: pa.Array) -> Self:
        counts = np.bincount(sample.flatten().to_numpy() >> COUNT_BITS, minlength=self.width)
        counts = np.minimum(counts, 2**16 - 1).astype(np.uint16)
        return replace(self, n_texts=len(sample), n_texts_with=counts)

    def encode(self, column: pa.Array, sparse: bool) -> Any:
        from scipy.sparse import csr_array

        packed, offsets = column.flatten().to_numpy(), column.offsets.to_numpy()
        offsets = (offsets - offsets[0]).astype(np.int32)
        columns, values = np.empty(len(packed), np.int32), np.empty(len(packed))
        split = first_character_column(self.width)
        _weigh(packed, offsets, *self._weights, self.n_texts_with, split, columns, values)
        return csr_array((values, columns, offsets), shape=(len(column), self.width))

    def column_name(self, offset: int) -> str:
        return f"{self.name}[{offset}]"

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """By an n-gram's count in the text, and by the number of texts that have it.

        The root keeps rare n-grams, which a single wrong label can teach, from ruling a row.
        """
        n_with = np.arange(min(self.n_texts + 1, 2**16))
        idf = 1 + np.log((1 + self.n_texts) / (1 + n_with))
        return 1 + np.log(np.arange(MAX_COUNT + 1).clip(1)), np.sqrt(idf)


@kernel
def _weigh(
    packed: np.ndarray, offsets: np.ndarray, tf: np.ndarray, idf: np.ndarray,
    n_texts_with: np.ndarray, split: int, columns: np.ndarray, values: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(offsets) - 1):
        in_tokens = in_characters = 0.0
        for at in range(uintp(offsets[row]), uintp(offsets[row + 1])):
            column = uintp(packed[at] >> COUNT_BITS)
            value = tf[uintp(packed[at] & MAX_COUNT)] * idf[n_texts_with[column]]
            columns[at], values[at] = column, value
            in_tokens += value * value * (columns[at] < split)
            in_characters += value * value * (columns[at] >= split)
        of_tokens = np.sqrt((0.5 if in_characters else 1) / in_tokens)
        of_characters = np.sqrt(0.5 / in_characters)
        for at in range(uintp(offsets[row]), uintp(offsets[row + 1])):
            values[at] *= of_tokens if columns[at] < split else of_characters
