"""Keys that find a row again by its own values, wherever it has moved and however it is stored."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from noisefilter.data.chunk import Chunk
from noisefilter.data.features.vector import VectorFeature
from noisefilter.data.hashing import MISSING, hash_values
from noisefilter.data.labels import known_labels
from noisefilter.data.vectors import Vectors
from noisefilter.randomness import scramble

ColumnReader = Callable[[Chunk], pa.Array]
NO_POSITION = -1


class RowKey(NamedTuple):
    digest: int
    """The hash of the row's values."""
    position: int = NO_POSITION
    """The row's number, only where other rows have the same values."""

    def __str__(self) -> str:
        # The letter keeps a spreadsheet from reading it as a number.
        return f"r{self.digest:016x}" + ("" if self.position < 0 else f"-{self.position}")

    @classmethod
    def parse(cls, text: str) -> RowKey | None:
        found = re.fullmatch(r"r([0-9a-f]{16})(?:-([0-9]{1,18}))?", text.strip().lower())
        return cls(int(found[1], 16), int(found[2] or NO_POSITION)) if found else None


@dataclass(frozen=True)
class RowHasher:
    readers: dict[str, ColumnReader]
    """The columns that a key covers. Their order does not matter."""

    def only(self, names: Iterable[Hashable]) -> RowHasher:
        kept = set(map(str, names))
        return RowHasher({name: read for name, read in self.readers.items() if name in kept})

    def __call__(self, chunk: Chunk) -> np.ndarray:
        digest = np.zeros(len(chunk.batch), np.uint64)
        for name, read in self.readers.items():
            cells = _hash_cells(read(chunk))
            digest += np.where(cells == MISSING, cells, scramble(cells, 0, name))
        return digest


def _hash_cells(column: pa.Array) -> np.ndarray:
    """Equal values hash alike in any type. Null, NaN and the empty string are all `MISSING`."""
    column = known_labels(column)
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    kind = column.type
    if VectorFeature.reads(kind):
        return _hash_vectors(Vectors(column))
    if types.is_nested(kind):
        return np.full(len(column), MISSING, np.uint64)
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        unit = pa.duration("us") if types.is_duration(kind) else pa.timestamp("us")
        column = column.cast(unit, safe=False).cast(pa.int64())
    if types.is_integer(column.type) or types.is_boolean(kind):
        hashes = _hash_whole(column.cast(pa.int64(), safe=False).fill_null(0).to_numpy())
    elif types.is_floating(kind) or types.is_decimal(kind):
        hashes = _hash_floats(column.cast(pa.float64(), safe=False).fill_null(0).to_numpy())
    else:
        hashes = hash_values(column)
        hashes[hashes == hash_values(pa.array([""]))] = MISSING
    hashes[column.is_null().to_numpy(False)] = MISSING
    return hashes


def _hash_whole(values: np.ndarray) -> np.ndarray:
    return scramble(values, 0, "whole")


def _hash_floats(values: np.ndarray) -> np.ndarray:
    """Seven digits of the fraction count, since parsers of text differ in a number's last bit."""
    fits = np.abs(values) < 2.0**63
    fraction, whole = np.modf(np.where(fits, values, 0))
    rest = np.where(fits, fraction + 0.0, np.nan_to_num(values)).view(np.uint64)
    rounded = (rest + np.uint64(1 << 27)) >> np.uint64(28)
    return _hash_whole(whole.astype(np.int64)) ^ (rounded * np.uint64(0x9E3779B97F4A7C15))


def _hash_vectors(vectors: Vectors) -> np.ndarray:
    matrix = vectors.to_sparse(int(vectors.lengths.max(initial=1)) or 1)
    entries = scramble(_hash_floats(matrix.data) + matrix.indices.astype(np.uint64), 0, "entry")
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(entries)])
    return np.diff(running[matrix.indptr])
