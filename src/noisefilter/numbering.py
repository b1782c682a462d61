"""`zipWithIndex` for chunks: the rows are read once, kept, and numbered by offset."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

from noisefilter.encoding.columns import Roles
from noisefilter.encoding.survey import Survey
from noisefilter.engines.chunk import CHANGED, Chunk
from noisefilter.engines.protocol import Container, Dataset, Engine, Shared
from noisefilter.errors import InputError

T = TypeVar("T")

Index = dict[int, tuple[int, int]]
"""For each chunk's position: the number of its first row, and its digest."""


class Count(NamedTuple):
    chunk_index: Index
    n_rows: int
    n_bytes: int
    survey: Survey


@dataclass(frozen=True)
class Rows:
    container: Container
    roles: Roles

    def zipWithIndex(self) -> NumberedRows:
        """Like Spark's own, it runs one job to count. That job also surveys the labels."""
        engine = self.container.engine
        with engine.stage("reading the rows"):
            stored = self.container.chunks(self.roles.columns).cache()
            index, n_rows, n_bytes, survey = self.count(stored)
            numbered = stored.map(partial(number, index))
            if placement := self.container.place(numbered, n_rows, n_bytes):
                engine, stored = placement
                index = {start: (start, digest) for start, digest in index.values()}
        return NumberedRows(engine, self.roles, survey, n_rows, stored, engine.share(index))

    def count(self, chunks: Dataset[Chunk]) -> Count:
        counted = chunks.map(partial(_count, self.roles)).reduce(_merge)
        if counted is None:
            raise InputError("The data has no rows.")
        entries, survey = counted
        index, n_rows = {}, 0
        for position, length, digest, _ in sorted(entries):
            index[position] = n_rows, digest
            n_rows += length
        return Count(index, n_rows, sum(entry[-1] for entry in entries), survey)


@dataclass(frozen=True)
class NumberedRows:
    engine: Engine
    roles: Roles
    survey: Survey
    n_rows: int
    stored: Dataset[Chunk]
    index: Shared[Index]

    @property
    def chunks(self) -> Dataset[Chunk]:
        """Chunks whose position is the number of their first row."""
        return self.stored.map(partial(_number, self.index))

    def zip(self, values: Dataset[T]) -> Dataset[tuple[Chunk, T]]:
        """Each chunk beside the value that was made from it."""
        index = self.index
        return self.stored.zip(values).map(lambda pair: (_number(index, pair[0]), pair[1]))


def _number(index: Shared[Index], chunk: Chunk) -> Chunk:
    return number(index.value, chunk)


def number(index: Index, chunk: Chunk) -> Chunk:
    first_row, digest = index.get(chunk.position, (0, None))
    if digest != chunk.digest:
        raise InputError(CHANGED)
    return replace(chunk, position=first_row)


PartCount = tuple[list[tuple[int, int, int, int]], Survey]


def _count(roles: Roles, chunk: Chunk) -> PartCount:
    batch = chunk.batch
    return [(chunk.position, len(batch), chunk.digest, chunk.nbytes)], Survey.of(roles, batch)


def _merge(left: PartCount, right: PartCount) -> PartCount:
    left[0].extend(right[0])
    return left[0], left[1].merge(right[1])
