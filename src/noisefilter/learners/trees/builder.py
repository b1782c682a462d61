"""Sets up the memory in which `kernel` grows trees, and reuses it from tree to tree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from noisefilter.learners.binning import flatten
from noisefilter.learners.trees.kernel import (
    FEW_CLASSES,
    MOST_PADDING,
    PENDING_FIELDS,
    Draws,
    Workspace,
    grow,
)
from noisefilter.learners.trees.nodes import ENTRY_BYTES, NODE_BYTES, Trees
from noisefilter.learners.trees.splits import CELL_MASK, SORT_CELLS

MAX_HISTOGRAM_CELLS = 2 * CELL_MASK
MAX_SUBTRACTED_CELLS = 1 << 18
MAX_FEATURE_ORDERS = 64  # deeper levels use them again
BATCH_CELLS = 1 << 17  # small trees grow many to a call, or Python would take as long as they
STACK_DEPTH = 34  # the smaller child goes first, so the stack holds log2(rows) nodes


@dataclass(frozen=True)
class TreeSettings:
    n_bins: np.ndarray
    n_tried: int
    max_depth: int
    min_leaf: int
    class_weight: np.ndarray
    """Applied in the leaves alone, so that splits still pay attention to rare classes."""

    def most_nodes_and_entries(self, n_rows: int) -> tuple[int, int]:
        leaves = max(min(2 ** min(self.max_depth, 32), n_rows), 1)
        n_classes = len(self.class_weight)
        listed = n_classes * leaves
        if n_classes > FEW_CLASSES:
            listed = min(listed, MOST_PADDING * n_rows)
        return 2 * leaves, listed

    def most_bytes(self, n_draws: int) -> int:
        n_nodes, n_entries = self.most_nodes_and_entries(n_draws)
        return n_nodes * NODE_BYTES + n_entries * ENTRY_BYTES


class TreeBuilder:
    def __init__(
        self, settings: TreeSettings, bins: np.ndarray, rows: np.ndarray, label: np.ndarray
    ) -> None:
        """Trees will grow on the given `rows` of `bins`, which have the given labels."""
        self.settings = settings
        self.bins, row_step, self.column_step = flatten(bins)
        self.undrawn = (rows * row_step) << 32 | label.astype(np.int64) << 16

        n_classes, n_tried = len(settings.class_weight), settings.n_tried
        n_features = len(settings.n_bins)
        n_cells = int(np.sort(settings.n_bins)[-n_tried:].sum())
        n_orders = 1 if n_tried == n_features else min(settings.max_depth + 1, MAX_FEATURE_ORDERS)
        subtract = n_tried == n_features and n_classes * n_cells <= MAX_SUBTRACTED_CELLS
        if n_classes * n_cells >= MAX_HISTOGRAM_CELLS:
            n_cells = 0  # every node is sorted instead
        self.workspace = Workspace(
            records=np.empty((2, len(rows) + 1), np.int64),
            histograms=np.empty((STACK_DEPTH if subtract else 1, n_classes, n_cells), np.int32),
            sums=np.empty((3, n_cells)),
            pending=np.empty((STACK_DEPTH, PENDING_FIELDS), np.int64),
            pending_classes=np.empty((STACK_DEPTH, 2, n_classes), np.int64),
            by_class=np.empty((2, n_classes), np.int64),
            feature_orders=np.empty((n_orders, n_features), np.int64),
            tried=np.empty((2, n_tried + 1), np.int64),
            sort_scratch=np.zeros(SORT_CELLS, np.int64),
        )
        n_nodes, n_entries = settings.most_nodes_and_entries(len(rows))
        self.batch_size = max(BATCH_CELLS // max(n_entries, len(rows), 1), 1)
        n_nodes, n_entries = self.batch_size * n_nodes, self.batch_size * n_entries
        nodes = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.uint32)
        self.trees = *nodes, np.empty(n_entries, np.uint16), np.empty(n_entries, np.float32)

    def relabel(self, label: np.ndarray) -> None:
        self.undrawn &= -1 << 32
        self.undrawn |= label << 16

    def grow(self, counts: np.ndarray, seed: np.ndarray | int) -> Trees:
        """One tree from how often each row was drawn, or up to `batch_size` from as many rows."""
        settings, seeds = self.settings, np.array(seed, np.int64, ndmin=1)
        draws = Draws(self.bins, self.column_step, settings.n_bins, self.undrawn)
        sizes = np.empty((len(seeds), 2), np.int64)
        grow(
            draws, np.atleast_2d(counts), seeds, settings.max_depth, settings.min_leaf,
            settings.class_weight, self.workspace, self.trees, sizes,
        )  # fmt: skip
        n_nodes, n_entries = sizes.sum(axis=0)
        nodes, first_entry, entry_class, entry_share = self.trees
        return Trees(
            nodes[:n_nodes].copy(),
            first_entry[:n_nodes].copy(),
            entry_class[:n_entries].copy(),
            entry_share[:n_entries].copy(),
            sizes,
        )
