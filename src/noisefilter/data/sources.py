"""Who or what gave each label, as a number."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.arrow_bytes import from_bytes, to_bytes
from noisefilter.data.chunk import Chunk
from noisefilter.data.features.base import as_floats
from noisefilter.data.features.time import TimeFeature
from noisefilter.data.hashing import MISSING, hash_keys
from noisefilter.data.labels import known_labels
from noisefilter.data.numbering import NumberedRows
from noisefilter.randomness import uniform
from noisefilter.storage import stored

SAMPLED_ROWS = 262_144
"""A source that has no row among these gets the common noise rate."""
N_RANGES = 40


@stored("Sources")
@dataclass(frozen=True)
class Sources:
    """Each value of a column is a source, or for a time or a running number each range of them."""

    column: str
    values: pa.Array
    """Each source's value, or the lowest of its range and then the highest of all."""
    in_ranges: bool

    @classmethod
    def of(cls, rows: NumberedRows, column: str) -> Sources:
        with rows.engine.stage("listing the sources"):
            drawn = rows.chunks.map(partial(_draw, column, SAMPLED_ROWS / rows.n_rows)).collect()
        parts = [part for packed in drawn if len(part := from_bytes(packed)[0])]
        values = pa.concat_arrays(parts) if parts else pa.array([], pa.string())
        distinct = pc.unique(values)
        is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        running = TimeFeature.reads(values.type) or (is_number and 4 * len(distinct) > len(values))
        if not (running and len(distinct) > N_RANGES):
            return cls(column, distinct, False)
        starts = np.arange(N_RANGES) * len(values) // N_RANGES
        in_order = values.sort()
        return cls(
            column, pa.concat_arrays([pc.unique(in_order.take(starts)), in_order[-1:]]), True
        )

    @property
    def count(self) -> int:
        return len(self.values) - self.in_ranges

    @property
    def names(self) -> list[Any]:
        values = self.values.to_pylist()
        return [f"from {value}" for value in values[:-1]] if self.in_ranges else values

    def numbers(self, batch: pa.RecordBatch) -> np.ndarray:
        """Each row's source, or -1 for a null or one that is not listed."""
        column = batch[self.column]
        if self.in_ranges:
            at, edges = _positions(column), _positions(self.values)
            found = np.searchsorted(edges[:-1], at, "right") - 1
            return np.where(at <= edges[-1], found, -1).astype(np.int32)
        keys = hash_keys(column)
        found = pc.index_in(pa.array(keys, mask=keys == MISSING), pa.array(hash_keys(self.values)))
        return found.fill_null(-1).to_numpy()


def _draw(column: str, rate: float, chunk: Chunk) -> bytes:
    values = chunk.batch[column]
    drawn = uniform(chunk.first_row + np.arange(len(values)), 0, "sources") < rate
    return to_bytes(pa.record_batch([known_labels(values.filter(drawn)).drop_null()], [column]))


def _positions(column: pa.Array) -> np.ndarray:
    is_time = TimeFeature.reads(column.type)
    return (TimeFeature("").encode(column, False) if is_time else as_floats(column))[:, 0]
