"""A forest's trees grow in tasks that each get the whole sample and a share of the trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import ceil

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.folds import Folds
from noisefilter.data.sampling import SAMPLE_BYTES, Sample
from noisefilter.engines.protocol import Engine, Shared
from noisefilter.errors import InputError
from noisefilter.learners.bagging import Bags
from noisefilter.learners.base import MAX_MODEL_BYTES
from noisefilter.learners.binning import Binner
from noisefilter.learners.trees.builder import TreeBuilder, TreeSettings
from noisefilter.learners.trees.category_orders import CategoryOrders
from noisefilter.learners.trees.nodes import Trees

SORTING_ROWS, SORTING_DEPTH = 8_192, 8
MOVED_AT_ONCE = 1_024


@dataclass(frozen=True)
class ForestGrower:
    """All that a task needs to grow any share of the trees."""

    pool: Block
    bags: Bags
    judges: np.ndarray
    settings: TreeSettings
    orders: CategoryOrders

    @classmethod
    def of(
        cls, binner: Binner, pool: Sample, bags: Bags, judges: np.ndarray, settings: TreeSettings
    ) -> ForestGrower:
        def training_rows(member: int) -> np.ndarray:
            if judges.any():
                return Folds.training_rows(pool.block, np.flatnonzero(judges[:, member]))
            return np.flatnonzero(
                bags.counts(np.array([member]), pool.block.unit, pool.block.label)
            )

        _, first_members = np.unique(order_of_member(judges), return_index=True)
        orders = CategoryOrders.fit(binner, pool, training_rows, first_members.tolist())
        return cls(arranged(pool.block, settings), bags, judges, settings, orders)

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
            if expected > MAX_MODEL_BYTES:
                raise InputError(
                    f"These {n_trees:,} trees would take about {expected >> 20:,} MiB; the limit "
                    f"is {MAX_MODEL_BYTES >> 20:,}. Lower n_trees, max_depth or max_samples."
                )
        engine.release(shared)
        return Trees.concatenate(grown)

    @staticmethod
    def grow(shared: Shared[ForestGrower], members: np.ndarray) -> Trees:
        self, grown = shared.value, []
        order = order_of_member(self.judges)
        bins = self.pool.features.copy("K") if self.orders.columns else self.pool.features
        for held_out, group in groupby(members, lambda member: self.judges[:, member].tolist()):
            rows = Folds.training_rows(self.pool, np.flatnonzero(held_out))
            unit, label = self.pool.unit[rows], self.pool.label[rows]
            builder, alike = TreeBuilder(self.settings, bins, rows, label), np.array(list(group))
            own_orders = bool(self.orders.columns) and not any(held_out)
            size = 1 if own_orders else builder.batch_size
            for start in range(0, len(alike), size):
                batch = alike[start : start + size]
                if own_orders or not start:
                    self.orders.apply(order[batch[0]], bins)
                counts = self.bags.counts(batch, unit, label)
                grown.append(builder.grow(counts, self.bags.keys[batch] >> np.uint64(1)))
        return Trees.concatenate(grown)


def order_of_member(judges: np.ndarray) -> np.ndarray:
    """Trees that train on the same folds share an order of categories. Out of bag, none do."""
    differs = (judges[:, 1:] != judges[:, :-1]).any(axis=0) | ~judges.any()
    return np.append(0, differs.cumsum())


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
