"""Python values as the rows of a DataFrame: pickled, and cut into short fragments.

Spark sizes its Arrow batches by their rows, so a value in one piece would make batches and
messages of any size.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql.types import BinaryType, LongType, StructField, StructType

FRAGMENT_BYTES = 4 << 10
NUMBERS = "route", "key", "field"
SCHEMA = StructType(
    [*(StructField(name, LongType()) for name in NUMBERS), StructField("fragment", BinaryType())]
)


@dataclass(frozen=True)
class Pickled:
    """Any number of pickles, end to end."""

    whole: bytes

    def __iter__(self) -> Iterator[Any]:
        stream = io.BytesIO(self.whole)
        while stream.tell() < len(self.whole):
            yield pickle.load(stream)


Record = dict[int, Iterable[Any]]
"""The values that are held under one key, by the number of their field."""
Entry = tuple[int, int, int, Iterable[Any]]
"""A route, a key, a field and its values. Shuffles go by the route."""


def to_fragments(entries: Iterable[Entry], size: int = FRAGMENT_BYTES) -> Iterator[pa.RecordBatch]:
    for *numbers, values in entries:
        whole = getattr(values, "whole", None) or b"".join(map(cloudpickle.dumps, values))
        offsets = np.append(np.arange(0, len(whole), size), len(whole)).astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(whole)]
        fragments = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
        repeated = [np.full(len(fragments), number, np.int64) for number in numbers]
        yield pa.record_batch([*repeated, fragments], SCHEMA.names)


def to_records(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Record]]:
    """The fragments of one key must come together, and those of one field in their order."""
    for key, runs in groupby(_runs(batches), itemgetter(0)):
        fields = groupby(runs, itemgetter(1))
        yield key, {field: Pickled(b"".join(map(itemgetter(2), run))) for field, run in fields}


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, int, memoryview]]:
    for batch in filter(len, batches):
        key, field = batch["key"].to_numpy(), batch["field"].to_numpy()
        fragments = batch["fragment"].cast(pa.large_binary())
        _, offsets, content = fragments.buffers()
        offsets = np.frombuffer(offsets, np.int64)[fragments.offset :]
        changes = np.flatnonzero((np.diff(key) != 0) | (np.diff(field) != 0)) + 1
        for start, stop in pairwise([0, *changes, len(batch)]):
            run = memoryview(content)[offsets[start] : offsets[stop]]
            yield int(key[start]), int(field[start]), run
