"""Whether a column of strings is free text, or categories or ids."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from noisefilter.data.features.ngrams import describe_cells

STRINGS = pa.string(), pa.large_string(), pa.string_view()
SKETCH_SIZE = 1024
PHRASE_WORDS, SENTENCE_WORDS = 2.5, 5
MAX_COUNTED_WORDS = 10
"""So that a few long cells do not speak for the column."""
FEW_VALUES = 20


def holds_strings(column: pa.DataType) -> bool:
    """Whether the values are strings, plain or as a dictionary."""
    return (column.value_type if pa.types.is_dictionary(column) else column) in STRINGS


@dataclass(frozen=True)
class StringSketch:
    """The different cells with the lowest hashes: a sample that no order or partitioning changes.

    A cell counts once however often it repeats, so a column that is mostly "n/a" can be text.
    """

    hashes: np.ndarray
    words: np.ndarray
    n_cells: int
    """Those that are neither null nor empty."""
    n_ngrams: int
    """At most how many the whole column gives, if it is read as text."""

    @classmethod
    def of(cls, column: pa.Array) -> StringSketch:
        hashes, words, n_ngrams = describe_cells(column)
        filled = hashes != 0  # as that of an empty string is
        lowest = _lowest(hashes[filled], words[filled])
        return cls(*lowest, int(filled.sum()), int(n_ngrams.sum()))

    def merge(self, other: StringSketch) -> StringSketch:
        lowest = _lowest(np.append(self.hashes, other.hashes), np.append(self.words, other.words))
        return StringSketch(*lowest, self.n_cells + other.n_cells, self.n_ngrams + other.n_ngrams)

    @property
    def is_text(self) -> bool:
        """Sentences that are not a short list, or phrases that seldom repeat."""
        n_different = len(self.hashes)
        if n_different <= min(FEW_VALUES, self.n_cells // 2):
            return False
        words = np.minimum(self.words, MAX_COUNTED_WORDS).mean()
        seldom_repeat = n_different >= min(self.n_cells / 5, SKETCH_SIZE)
        return bool(words >= (PHRASE_WORDS if seldom_repeat else SENTENCE_WORDS))


def _lowest(hashes: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes = pa.array(hashes).dictionary_encode()  # far quicker than a sort where values repeat
    different, their_words = codes.dictionary.to_numpy(), np.empty(len(codes.dictionary))
    their_words[codes.indices.to_numpy()] = words
    lowest = np.argsort(different)[:SKETCH_SIZE]
    return different[lowest], their_words[lowest]
