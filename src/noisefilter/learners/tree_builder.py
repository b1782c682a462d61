"""Sets up the memory in which `tree_kernel` grows trees, and reuses it from tree to tree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from noisefilter.learners import tree_kernel
from noisefilter.learners.binning import flatten
from noisefilter.learners.tree_nodes import ENTRY_BYTES, NODE_BYTES, Trees

MAX_HISTOGRAM_CELLS = 1 << 22
MAX_SUBTRACTED_CELLS = 1 << 18
STACK_DEPTH = 34  # the smaller child goes first, so the stack holds log2(rows) nodes


@dataclass(frozen=True)
class TreeSettings:
    n_bins: np.ndarray
    n_tried: int
    max_depth: int
    min_leaf: int
    class_weight: np.ndarray
    """Applied in the leaves alone, so that splits still pay attention to rare classes."""

    def most_nodes_and_entries(self, n_rows: int, n_draws: int) -> tuple[int, int]:
        leaves = max(min(2 ** min(self.max_depth, 32), n_rows, n_draws // self.min_leaf), 1)
        n_classes = len(self.class_weight)
        listed = n_classes * leaves
        return 2 * leaves, listed if n_classes <= tree_kernel.FEW_CLASSES else min(listed, n_rows)

    def most_bytes(self, n_draws: int) -> int:
        n_nodes, n_entries = self.most_nodes_and_entries(n_draws, n_draws)
        return n_nodes * NODE_BYTES + n_entries * ENTRY_BYTES


class TreeBuilder:
    def __init__(
        self, settings: TreeSettings, bins: np.ndarray, rows: np.ndarray, label: np.ndarray
    ) -> None:
        """Trees will grow on the given `rows` of `bins`, which have the given labels."""
        self.settings = settings
        self.bins, row_step, self.column_step = flatten(bins)
        self.undrawn = (rows * row_step) << 32 | label.astype(np.int64) << 16
        self.records = np.empty((2, len(rows) + 1), np.int64)

        n_classes, n_tried = len(settings.class_weight), settings.n_tried
        n_cells = int(np.sort(settings.n_bins)[-n_tried:].sum())
        subtract = n_tried == len(settings.n_bins) and n_classes * n_cells <= MAX_SUBTRACTED_CELLS
        if n_classes * n_cells > MAX_HISTOGRAM_CELLS:
            n_cells = 0
        self.histograms = np.empty((STACK_DEPTH if subtract else 1, n_classes, n_cells), np.int32)
        self.sums = np.empty((3, n_cells))

    def grow(self, counts: np.ndarray, seed: int) -> Trees:
        """One tree, from the number of times that each row was drawn."""
        settings, n_classes = self.settings, len(self.settings.class_weight)
        n_nodes, n_entries = settings.most_nodes_and_entries(len(counts), 2**62)
        nodes, first_entry = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.uint32)
        entry_class, entry_share = np.empty(n_entries, np.uint16), np.empty(n_entries, np.float32)
        n_nodes, n_entries = tree_kernel.grow(
            self.bins, self.column_step, settings.n_bins, self.undrawn, counts,
            settings.max_depth, settings.min_leaf, settings.class_weight, seed,
            self.records, self.histograms, self.sums,
            np.empty((STACK_DEPTH, tree_kernel.PENDING_FIELDS), np.int64),
            np.empty((STACK_DEPTH, 2, n_classes), np.int64),
            np.empty((2, n_classes), np.int64),
            np.arange(len(settings.n_bins)),
            np.empty((2, settings.n_tried + 1), np.int64),
            np.zeros(tree_kernel.SORT_CELLS, np.int64),
            nodes, first_entry, entry_class, entry_share,
        )  # fmt: skip
        kept = (
            nodes[:n_nodes],
            first_entry[:n_nodes],
            entry_class[:n_entries],
            entry_share[:n_entries],
        )
        nodes, first_entry, entry_class, entry_share = map(np.copy, kept)
        return Trees(nodes, first_entry, entry_class, entry_share, np.array([[n_nodes, n_entries]]))
