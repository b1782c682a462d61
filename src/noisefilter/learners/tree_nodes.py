"""Trees as flat arrays, and the kernel that sends rows down them.

A node is one int64: `first child | leaf's entry count | feature | threshold`. A row goes to the
second child when its bin is above the threshold. A leaf is its own first child and nothing
exceeds its threshold, so a row that has arrived stays put and the walk needs no branch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy import uintp

from noisefilter.jit import kernel

CHILD_SHIFT, COUNT_SHIFT, FEATURE_SHIFT = 37, 24, 8
COUNT_MASK, FEATURE_MASK, THRESHOLD_MASK = 0x1FFF, 0xFFFF, 0xFF
NODE_BYTES, ENTRY_BYTES = 12, 6
STEPS_BETWEEN_CHECKS = 5


@dataclass(frozen=True)
class Trees:
    nodes: np.ndarray
    first_entry: np.ndarray
    """For a leaf, where its entries start. It lists only the classes that it holds."""
    entry_class: np.ndarray
    entry_share: np.ndarray
    sizes: np.ndarray
    """Trees × (nodes, entries). Within a tree, both are numbered from zero."""

    @classmethod
    def concatenate(cls, parts: Sequence[Trees]) -> Trees:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def nbytes(self) -> int:
        return len(self.nodes) * NODE_BYTES + len(self.entry_class) * ENTRY_BYTES

    def as_votes(self) -> Trees:
        """The same trees, with each leaf all for its largest class. Equals share the vote."""
        tree_entries = np.repeat(np.cumsum(self.sizes[:, 1]) - self.sizes[:, 1], self.sizes[:, 0])
        has_entries = self.nodes >> COUNT_SHIFT & COUNT_MASK > 0
        starts = np.sort((tree_entries + self.first_entry)[has_entries])
        lengths = np.diff(starts, append=len(self.entry_share))
        wins = self.entry_share == np.maximum.reduceat(self.entry_share, starts).repeat(lengths)
        votes = wins / np.add.reduceat(wins, starts, dtype=int).repeat(lengths)
        return replace(self, entry_share=votes.astype(np.float32))

    def add_shares(
        self, bins: np.ndarray, members: np.ndarray, seen: np.ndarray, scores: np.ndarray
    ) -> None:
        starts = (np.cumsum(self.sizes, axis=0) - self.sizes)[members]
        trees = self.nodes, self.first_entry, self.entry_class, self.entry_share
        walking, arrived = np.empty((2, len(bins) + 1), np.int64)
        _add_shares(*trees, starts, bins.ravel(), bins.shape[1], seen, walking, arrived, scores)


@kernel
def _add_shares(
    all_nodes: np.ndarray,
    first_entry: np.ndarray,
    entry_class: np.ndarray,
    entry_share: np.ndarray,
    starts: np.ndarray,
    bins: np.ndarray,
    n_features: int,
    seen: np.ndarray,
    walking: np.ndarray,
    arrived: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`walking` and `arrived` hold `row << 32 | node`."""
    for tree in range(len(starts)):
        root, entries = starts[tree, 0], starts[tree, 1]
        nodes = all_nodes[root:]
        n_walking, n_arrived = 0, 0
        for row in range(len(scores)):
            walking[uintp(n_walking)] = row << 32
            n_walking += seen[tree, row] == 0

        while n_walking:
            n_left = 0
            for at in range(n_walking):
                row, place = walking[at] >> 32, walking[at] & 0xFFFFFFFF
                for _ in range(STEPS_BETWEEN_CHECKS):
                    node = nodes[uintp(place)]
                    value = bins[uintp(row * n_features + (node >> FEATURE_SHIFT & FEATURE_MASK))]
                    place = (node >> CHILD_SHIFT) + (value > node & THRESHOLD_MASK)
                walking[at] = row << 32 | place
            for at in range(n_walking):
                walker = walking[at]
                is_leaf = nodes[walker & 0xFFFFFFFF] & THRESHOLD_MASK == THRESHOLD_MASK
                walking[uintp(n_left)] = arrived[uintp(n_arrived)] = walker
                n_arrived += is_leaf
                n_left += 1 - is_leaf
            n_walking = n_left

        for at in range(n_arrived):
            row, place = arrived[at] >> 32, arrived[at] & 0xFFFFFFFF
            entry = entries + first_entry[uintp(root + place)]
            stop = entry + (nodes[place] >> COUNT_SHIFT & COUNT_MASK)
            while entry < stop:
                scores[uintp(row), entry_class[uintp(entry)]] += entry_share[uintp(entry)]
                entry += 1
