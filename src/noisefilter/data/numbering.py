"""Row numbers: each chunk's rows are numbered from an offset."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from noisefilter.data.checks import Checks
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import Roles
from noisefilter.data.survey import Survey
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import CHANGED, Dataset, Engine, Shared, T
from noisefilter.errors import InputError

Offsets = dict[int, tuple[int, int]]
"""For each chunk's key: the number of its first row, and its digest."""
NO_CHECKS = LocalEngine().share(Checks.of([]))


class RowCount(NamedTuple):
    offsets: Offsets
    n_rows: int
    n_bytes: int
    survey: Survey


@dataclass(frozen=True)
class NumberedRows:
    engine: Engine
    roles: Roles
    survey: Survey
    n_rows: int
    cached: Dataset[Chunk]
    offsets: Shared[Offsets]
    checks: Shared[Checks] = field(default_factory=lambda: NO_CHECKS)

    @property
    def chunks(self) -> Dataset[Chunk]:
        """Chunks that know the number of their first row."""
        offsets = self.offsets
        return self.cached.items().map(lambda item: number(offsets.value, *item))

    def with_checks(self, checks: Checks) -> NumberedRows:
        return replace(self, checks=self.engine.share(checks)) if len(checks) else self

    def join(self, values: Dataset[T]) -> Dataset[tuple[Chunk, T]]:
        """Each chunk beside the value that was made from it."""
        # Joined first: on Spark, a step before the join would cost the rows a trip through Python.
        offsets, pairs = self.offsets, self.cached.join(values).items()
        return pairs.map(lambda item: (number(offsets.value, item[0], item[1][0]), item[1][1]))


def count_rows(chunks: Dataset[Chunk], roles: Roles) -> RowCount:
    """One job, which also surveys the labels."""
    counted = chunks.items().map(partial(_count, roles)).reduce(_merge)
    if counted is None:
        raise InputError("The data has no rows.")
    entries, survey = counted
    offsets, n_rows = {}, 0
    for key, length, digest, _ in sorted(entries):
        offsets[key] = n_rows, digest
        n_rows += length
    return RowCount(offsets, n_rows, sum(entry[-1] for entry in entries), survey)


def number(offsets: Offsets, key: int, chunk: Chunk) -> Chunk:
    first_row, digest = offsets.get(key, (0, None))
    if digest != chunk.digest:
        raise InputError(CHANGED)
    return replace(chunk, first_row=first_row)


PartCount = tuple[list[tuple[int, int, int, int]], Survey]


def _count(roles: Roles, item: tuple[int, Chunk]) -> PartCount:
    key, chunk = item
    batch = chunk.batch
    return [(key, len(batch), chunk.digest, chunk.nbytes)], Survey.of(roles, batch)


def _merge(left: PartCount, right: PartCount) -> PartCount:
    left[0].extend(right[0])
    return left[0], left[1].merge(right[1])
