"""A forest's trees grow in tasks that each get the whole sample and a share of the trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import ceil

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.folds import Folds
from noisefilter.data.sampling import SAMPLE_BYTES
from noisefilter.engines.protocol import Engine, Shared
from noisefilter.errors import InputError
from noisefilter.learners.bagging import Bags
from noisefilter.learners.trees.builder import TreeBuilder, TreeSettings
from noisefilter.learners.trees.nodes import Trees

MAX_FOREST_BYTES = 1 << 30
SORTING_ROWS, SORTING_DEPTH = 8_192, 8
MOVED_AT_ONCE = 1_024


@dataclass(frozen=True)
class ForestGrower:
    """All that a task needs to grow any share of the trees."""

    pool: Block
    bags: Bags
    judges: np.ndarray
    settings: TreeSettings

    def grow_all(self, engine: Engine, n_draws: int) -> Trees:
        """Grow in waves, so that no job brings more than a sample's bytes to the driver."""
        n_trees = self.judges.shape[1]
        wave_size = max(SAMPLE_BYTES // self.settings.most_bytes(n_draws), 1)
        shared = engine.share(self)
        grown: list[Trees] = []
        for wave in np.array_split(np.arange(n_trees), ceil(n_trees / wave_size)):
            shares = np.array_split(wave, min(len(wave), engine.cores))
            grown += engine.spread(shares).map(partial(ForestGrower.grow, shared)).collect()
            expected = sum(trees.nbytes for trees in grown) * n_trees // (wave[-1] + 1)
            if expected > MAX_FOREST_BYTES:
                raise InputError(
                    f"These {n_trees:,} trees would take about {expected >> 20:,} MiB; the limit "
                    f"is {MAX_FOREST_BYTES >> 20:,}. Lower n_trees, max_depth or max_samples."
                )
        engine.release(shared)
        return Trees.concatenate(grown)

    @staticmethod
    def grow(shared: Shared[ForestGrower], members: np.ndarray) -> Trees:
        self, grown = shared.value, []
        for held_out, alike in groupby(members, lambda member: self.judges[:, member].tolist()):
            rows = Folds.training_rows(self.pool, np.flatnonzero(held_out))
            unit, label = self.pool.unit[rows], self.pool.label[rows]
            builder = TreeBuilder(self.settings, self.pool.features, rows, label)
            for member in alike:
                counts = self.bags.counts(np.array([member]), unit, label)[0]
                grown.append(builder.grow(counts, int(self.bags.keys[member]) >> 1))
        return Trees.concatenate(grown)


def arranged(pool: Block, settings: TreeSettings) -> Block:
    """The same rows, laid out so that a node's lie close in memory. That changes no tree.

    Rows that share a leaf of one small tree share many nodes of all the others, and rows of one
    class are counted in one part of the histogram.
    """
    bins = np.ascontiguousarray(pool.features)
    rows = np.arange(0, len(pool), ceil(len(pool) / SORTING_ROWS))
    builder = TreeBuilder(replace(settings, max_depth=SORTING_DEPTH), bins, rows, pool.label[rows])
    leaf = builder.grow(np.ones(len(rows), np.uint16), seed=0).leaf_order(bins)
    label, fold = pool.label.astype(np.uint16), pool.fold.astype(np.uint16)  # for a radix sort
    order = np.lexsort((label, leaf, fold))
    reads_few_columns = settings.n_tried < bins.shape[1] / 4
    moved = np.empty_like(bins, order="F" if reads_few_columns else "C")
    for start in range(0, len(order), MOVED_AT_ONCE):  # with no third copy
        moved[start : start + MOVED_AT_ONCE] = bins.take(order[start : start + MOVED_AT_ONCE], 0)
    return pool.with_features(bins[:, :0])[order].with_features(moved)
