"""The neighbour search for rows that no one task can hold.

The rows are lined up by cell, and the line is cut into shards of bounded size. A query is sent
to each shard that has a cell it probes, and the shards' answers are merged back home.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, isqrt
from operator import add
from typing import Any, NamedTuple

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import Dataset, Engine, Shared
from noisefilter.learners.base import RemotePredictor
from noisefilter.learners.neighbors.cells import ROWS_A_CENTRE, Cells
from noisefilter.learners.neighbors.tiles import Nearest, Points, search, worth_searching
from noisefilter.learners.neighbors.vote import NeighborVote
from noisefilter.randomness import uniform

SHARD_BYTES = 160 << 20
"""A task holds at most this much of the rows, and about as much again of queries."""
MAX_CELLS = 32_768
RECALL_QUERIES = 2_000
PROBED_AT_ONCE = 512


class CellPoints(NamedTuple):
    points: Points
    cell: np.ndarray


class Queries(NamedTuple):
    address: int
    queries: Points
    probes: np.ndarray
    """Queries × the shard's cells, as packed bits."""


@dataclass(frozen=True)
class Routes:
    cells: Cells
    bounds: np.ndarray
    """Where each cell starts in the line, and the last one ends, counted in shards."""
    first_task: np.ndarray
    """For each shard, then the number of tasks. A shard's tasks share out its queries."""

    @property
    def n_shards(self) -> int:
        return round(self.bounds[-1])

    def cells_in(self, shard: int) -> slice:
        first = np.searchsorted(self.bounds, shard, "right") - 1
        return slice(first, np.searchsorted(self.bounds, shard + 1, "left"))

    def shard_of(self, in_cells: CellPoints) -> np.ndarray:
        """A cell that spans shards is split at random, so that none can overflow."""
        start, stop = self.bounds[in_cells.cell], self.bounds[in_cells.cell + 1]
        return (start + uniform(in_cells.points.row, 0, "shard") * (stop - start)).astype(int)

    def probes_by_shard(self, queries: Points) -> list[np.ndarray]:
        pieces = []
        for start in range(0, len(queries), PROBED_AT_ONCE):
            probes = self.cells.probes(queries.features[start : start + PROBED_AT_ONCE])
            shards = range(self.n_shards)
            pieces.append(
                [np.packbits(probes[:, self.cells_in(shard)], axis=1) for shard in shards]
            )
        return list(map(np.concatenate, zip(*pieces, strict=True)))


@dataclass(frozen=True)
class ShardedNeighbors(NeighborVote, RemotePredictor):
    recall: float | None
    search: Search | None
    """The driver's part, which stays behind when the predictor is broadcast."""

    @classmethod
    def build(cls, data: TrainingSet, vote: NeighborVote, exact: bool) -> ShardedNeighbors:
        row_bytes = vote.scaler.row_bytes(data.base_sample.features)
        cells, recall = Cells(np.zeros((1, 1), np.float32)), None
        if not exact:
            n_cells = min(isqrt(data.n_labelled), MAX_CELLS)
            sample = data.sample(vote.scaler, ROWS_A_CENTRE * n_cells, row_bytes).block
            cells = Cells.fit(sample.features, n_cells)
        in_cells = data.blocks.map(partial(_assign_cells, data.engine.share((vote, cells)))).cache()
        sizes = in_cells.map(lambda part: np.bincount(part.cell, minlength=len(cells))).reduce(add)

        queries = vote.points(data.base_sample[np.argsort(data.base_sample.unit)[:RECALL_QUERIES]])
        if not exact:
            find = partial(_cells_of_nearest, data.engine.share(queries), vote.n_neighbors)
            cells, recall = cells.widened(
                queries.features, in_cells.aggregate(find, Nearest.merge).label
            )
        point_bytes = row_bytes + 24
        n_shards = ceil(data.n_labelled * point_bytes / SHARD_BYTES)
        routes = Routes(cells, np.cumsum([0, *sizes]) * n_shards / sizes.sum(), np.empty(0, int))
        asked = np.array([bits.any(axis=1).mean() for bits in routes.probes_by_shard(queries)])
        query_bytes = asked * (point_bytes + len(cells) / n_shards / 8 + 20 * vote.n_neighbors)
        return cls(
            **vars(vote), recall=recall, search=Search(data.engine, in_cells, routes, query_bytes)
        )

    def __reduce__(self) -> Any:
        return type(self), tuple((vars(self) | {"search": None}).values())

    def answer(self, questions: Dataset[Block]) -> Dataset[Any]:
        assert self.search is not None
        queries = questions.map(self.points).items()
        return self.search.run(queries.cache(), self.n_neighbors)

    def combine(self, block: Block, replies: list[tuple[np.ndarray, Nearest]]) -> np.ndarray:
        nearest = Nearest.none(len(block), self.n_neighbors)
        for rows, found in replies:
            positions = rows - block.row[0]
            nearest[positions] = nearest[positions].merge(found)
        return nearest.label


@dataclass(frozen=True)
class Search:
    engine: Engine
    in_cells: Dataset[CellPoints]
    routes: Routes
    query_bytes: np.ndarray
    """What one query sends to each shard, on average."""

    def run(self, queries: Dataset[tuple[int, Points]], k: int) -> Dataset[Any]:
        n_queries = queries.map(lambda question: len(question[1])).reduce(add)
        load = n_queries * self.query_bytes
        task_bytes = min(SHARD_BYTES, max(load.sum(), 1) / (2 * self.engine.cores))
        first_task = np.cumsum([0, *np.ceil(load / task_bytes).clip(1)]).astype(int)
        routes = self.engine.share(replace(self.routes, first_task=first_task))
        tasks = self.in_cells.join(queries).shuffle(partial(_route, routes), int(first_task[-1]))
        return tasks.map(partial(_search_shard, routes, k))


def _assign_cells(shared: Shared[tuple[NeighborVote, Cells]], block: Block) -> CellPoints:
    vote, cells = shared.value
    points = vote.points(block[block.label >= 0])
    return CellPoints(points, cells.nearest(points.features))


def _cells_of_nearest(queries: Shared[Points], k: int, parts: Iterator[CellPoints]) -> Nearest:
    nearest = Nearest.none(len(queries.value), k)
    for points, cell in parts:
        kept = np.flatnonzero(worth_searching(points, k))
        search(queries.value, replace(points, label=cell)[kept], nearest)
    return nearest


def _route(
    shared: Shared[Routes], home: tuple[CellPoints, tuple[int, Points]]
) -> Iterator[tuple[int, tuple[int, CellPoints | Queries]]]:
    routes, (in_cells, (address, queries)) = shared.value, home
    shard_of_row, probes = routes.shard_of(in_cells), routes.probes_by_shard(queries)
    for shard in range(routes.n_shards):
        tasks = range(*routes.first_task[shard : shard + 2])
        if len(rows := np.flatnonzero(shard_of_row == shard)):
            held = CellPoints(in_cells.points[rows], in_cells.cell[rows])
            yield from ((task, (shard, held)) for task in tasks)
        if len(queries):
            asking = np.flatnonzero(probes[shard].any(axis=1))
            for turn, task in enumerate(tasks):
                if len(some := asking[queries.row[asking] % len(tasks) == turn]):
                    yield task, (shard, Queries(address, queries[some], probes[shard][some]))


def _search_shard(
    routes: Shared[Routes], k: int, messages: list[tuple[int, CellPoints | Queries]]
) -> Iterator[tuple[int, tuple[np.ndarray, Nearest]]]:
    held = [message for _, message in messages if isinstance(message, CellPoints)]
    asking = [message for _, message in messages if isinstance(message, Queries)]
    if not (held and asking):
        return
    cells = routes.value.cells_in(messages[0][0])
    references = Points.concatenate([part.points for part in held])
    cell = np.concatenate([part.cell for part in held]) - cells.start
    # Shuffled within a cell, or in a sorted file each row would be nearer than the one before.
    kept = np.flatnonzero(worth_searching(references, k))
    by_cell = kept[np.argsort(cell[kept] + uniform(references.row[kept], 0, "search order") / 2)]
    queries = Points.concatenate([part.queries for part in asking])
    probes = np.concatenate([part.probes for part in asking]).T.copy()

    nearest = Nearest.none(len(queries), k)
    for at, rows in enumerate(np.split(by_cell, np.cumsum(np.bincount(cell[kept]))[:-1])):
        probing = np.flatnonzero(probes[at // 8] & (128 >> at % 8) != 0)
        if len(rows) and len(probing):
            nearest[probing] = search(queries[probing], references[rows], nearest[probing])
    start = 0
    for part in asking:
        yield part.address, (part.queries.row, nearest[start : start + len(part.queries)])
        start += len(part.queries)
