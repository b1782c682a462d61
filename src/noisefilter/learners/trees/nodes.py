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

from noisefilter.jit import kernel, step
from noisefilter.storage import stored

CHILD_SHIFT, COUNT_SHIFT, FEATURE_SHIFT = 37, 24, 8
COUNT_MASK, FEATURE_MASK, THRESHOLD_MASK = 0x1FFF, 0xFFFF, 0xFF
NODE_BYTES, ENTRY_BYTES = 12, 6
WALKED_AT_ONCE = 512
FIRST_ROUNDS = 5  # few rows reach a leaf sooner, so it does not pay to look


@stored("Trees")
@dataclass(frozen=True)
class Trees:
    nodes: np.ndarray
    first_entry: np.ndarray
    """For a leaf, where its entries start. It lists the classes that it holds, or all."""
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

    def leaf_order(self, bins: np.ndarray) -> np.ndarray:
        """For each row, a number that rises with its leaf's turn in the growing of a lone tree."""
        one_entry_each = self.nodes & ~(COUNT_MASK << COUNT_SHIFT) | 1 << COUNT_SHIFT
        turn = np.linspace(0, 2**16 - 1, len(self.entry_share), dtype=np.float32)
        found, seen = np.zeros((len(bins), 1), np.float32), np.zeros((1, len(bins)), np.uint16)
        numbered = replace(self, nodes=one_entry_each, entry_share=turn)
        numbered.add_shares(bins, np.array([0]), seen, found)
        return found[:, 0].astype(np.uint16)

    def leaves(self, bins: np.ndarray, depth: int) -> np.ndarray:
        """The node at which each row ends, in a lone tree of at most that depth."""
        leaf = np.empty(len(bins), np.uint32)
        find_leaves(self.nodes, depth, bins, leaf)
        return leaf

    def add_shares(
        self, bins: np.ndarray, members: np.ndarray, seen: np.ndarray, scores: np.ndarray
    ) -> None:
        starts = (np.cumsum(self.sizes, axis=0) - self.sizes)[members]
        trees = self.nodes, self.first_entry, self.entry_class, self.entry_share
        walkers = np.empty((4, WALKED_AT_ONCE + 1), np.uint32)
        _add_shares(*trees, starts, bins, seen, walkers, scores)


@kernel
def find_leaves(nodes: np.ndarray, depth: int, bins: np.ndarray, leaf: np.ndarray) -> None:
    """For a shallow tree, in which it does not pay to set aside the rows that have arrived."""
    for first in range(0, len(leaf), WALKED_AT_ONCE):
        rows, here = bins[first : first + WALKED_AT_ONCE], leaf[first : first + WALKED_AT_ONCE]
        for at in range(len(here)):
            here[at] = 0
        for _ in range(depth):
            for at in range(len(here)):
                node = nodes[here[at]]
                value = rows[at, node >> FEATURE_SHIFT & FEATURE_MASK]
                here[at] = (node >> CHILD_SHIFT) + (value > np.uint8(node))


@kernel
def _add_shares(
    nodes: np.ndarray, first_entry: np.ndarray, entry_class: np.ndarray, entry_share: np.ndarray,
    starts: np.ndarray, bins: np.ndarray, seen: np.ndarray, walkers: np.ndarray, scores: np.ndarray,
) -> None:  # fmt: skip
    row, node_id, arrived_row, leaf = walkers[0], walkers[1], walkers[2], walkers[3]
    for tree in range(len(starts)):
        root, entries = starts[tree, 0], starts[tree, 1]
        for first in range(0, len(scores), WALKED_AT_ONCE):
            n_walking = 0
            for candidate in range(first, min(first + WALKED_AT_ONCE, len(scores))):
                row[uintp(n_walking)], node_id[uintp(n_walking)] = candidate, 0
                n_walking += seen[tree, uintp(candidate)] == 0
            _walk(nodes[root:], bins, row, node_id, n_walking, arrived_row, leaf)
            for at in range(n_walking):
                entry = entries + first_entry[uintp(root + leaf[at])]
                if scores.shape[1] == 2:  # the commonest case is worth a loop-free one
                    scores[arrived_row[at], 0] += entry_share[uintp(entry)]
                    scores[arrived_row[at], 1] += entry_share[uintp(entry + 1)]
                    continue
                n_listed = nodes[uintp(root + leaf[at])] >> COUNT_SHIFT & COUNT_MASK
                of_row = scores[arrived_row[at]]
                if n_listed == len(of_row):  # all classes in order, so many at a time
                    for label in range(n_listed):
                        of_row[label] += entry_share[uintp(entry + label)]
                else:
                    for listed in range(uintp(entry), uintp(entry + n_listed)):
                        of_row[entry_class[listed]] += entry_share[listed]


@step
def _walk(
    nodes: np.ndarray, bins: np.ndarray, row: np.ndarray, node_id: np.ndarray, n_walking: int,
    arrived_row: np.ndarray, leaf: np.ndarray,
) -> None:  # fmt: skip
    """All rows go down two levels at a time, so that their waits for memory overlap."""
    n_arrived, n_rounds = 0, FIRST_ROUNDS
    while n_walking:
        for _ in range(n_rounds):
            for at in range(n_walking):
                values, here = bins[row[at]], np.int64(node_id[at])
                for _ in range(2):
                    node = nodes[uintp(here)]
                    value = values[node >> FEATURE_SHIFT & FEATURE_MASK]
                    here = (node >> CHILD_SHIFT) + (value > np.uint8(node))
                node_id[at] = here
        n_left, n_rounds = 0, 2
        for at in range(n_walking):
            walker, here = row[at], node_id[at]
            is_leaf = nodes[here] & THRESHOLD_MASK == THRESHOLD_MASK
            row[uintp(n_left)], node_id[uintp(n_left)] = walker, here
            arrived_row[uintp(n_arrived)], leaf[uintp(n_arrived)] = walker, here
            n_arrived += is_leaf
            n_left += 1 - is_leaf
        n_walking = n_left
