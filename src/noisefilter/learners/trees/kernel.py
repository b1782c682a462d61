"""Grows one Gini tree, depth first, on binned features.

A drawn row is one int64 record: `offset in the bins << 32 | class << 16 | times drawn`.

The nodes of one level try the same random features, which then stay in the cache. The draws along
any one row's path are still independent, so its prediction is distributed as in Breiman's forest.

Indices are cast to `uintp` in hot loops, which spares Numba's check for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from noisefilter.jit import kernel, step
from noisefilter.learners.trees.nodes import CHILD_SHIFT, COUNT_SHIFT, FEATURE_SHIFT, THRESHOLD_MASK
from noisefilter.learners.trees.splits import (
    best_by_sorting,
    best_in_histogram,
    fill_histogram,
    subtract,
)

Array = np.ndarray

FEW_CLASSES = 3  # up to here a leaf lists every class, so that reading it never mispredicts
MOST_PADDING = 4  # a leaf of many classes lists them all, if that takes no more times the room
SORT_COST = 14  # of one value in a sort, in histogram cells
PENDING_FIELDS = 6
START, STOP, DEPTH, NODE_ID, N_PRESENT, IS_COUNTED = range(PENDING_FIELDS)


class Draws(NamedTuple):
    bins: Array
    column_step: int
    n_bins: Array
    undrawn: Array
    """Records whose count is still zero."""


class Workspace(NamedTuple):
    records: Array
    """Two buffers. Rows move from one to the other at each level."""
    histograms: Array
    """One, or one for each pending node when siblings are found by subtraction."""
    sums: Array
    pending: Array
    """The stack of nodes that wait to be split."""
    pending_classes: Array
    """For each of those: the classes present, and their counts."""
    by_class: Array
    feature_orders: Array
    """For each level, the order in which its nodes try the features."""
    tried: Array
    """For each feature that is being tried: where its bins begin, and where its cells do."""
    sort_scratch: Array


@kernel
def grow(
    draws: Draws, counts: Array, seeds: Array, max_depth: int, min_leaf: int, class_weight: Array,
    work: Workspace, trees: tuple[Array, Array, Array, Array], sizes: Array,
) -> None:  # fmt: skip
    """A tree for each row of `counts`, one after the other in the arrays of `trees`."""
    nodes, first_entry, entry_class, entry_share = trees
    node = entry = 0
    for at in range(len(seeds)):
        tree = nodes[node:], first_entry[node:], entry_class[entry:], entry_share[entry:]
        sizes[at, 0], sizes[at, 1] = _grow_one(
            draws, counts[at], max_depth, min_leaf, class_weight, seeds[at], work, tree
        )
        node, entry = node + sizes[at, 0], entry + sizes[at, 1]


@step
def _grow_one(
    draws: Draws, counts: Array, max_depth: int, min_leaf: int, class_weight: Array, random: int,
    work: Workspace, tree: tuple[Array, Array, Array, Array],
) -> tuple[int, int]:  # fmt: skip
    """Fill the tree's arrays, and return how many nodes and entries they hold."""
    bins, column_step, n_bins, undrawn = draws
    records, histograms, sums, pending, pending_classes, by_class, orders, tried, scratch = work
    nodes, first_entry, entry_class, entry_share = tree
    total, left, offsets, cells = by_class[0], by_class[1], tried[0, :-1], tried[1]
    n_tried, subtracting = len(offsets), len(histograms) > 1
    _start_root(undrawn, counts, records[0], total, pending[0], pending_classes[0])
    random = _shuffle(orders, random)
    top, n_nodes, n_entries = 0, 1, 0

    while top >= 0:
        node, histogram = pending[top], histograms[top * subtracting]
        start, stop, depth, node_id = node[START], node[STOP], node[DEPTH], node[NODE_ID]
        rows, spare = records[depth & 1, start:stop], records[~depth & 1, start:stop]
        present, features = pending_classes[top, 0, : node[N_PRESENT]], orders[depth % len(orders)]
        weight = _unlist_classes(present, pending_classes[top, 1], total)

        # Try features a few at a time, until some of them can split the node.
        best, threshold, first, counted = -1, -1, -n_tried, False
        may_split = depth < max_depth and len(present) > 1 and weight >= 2 * min_leaf
        while may_split and best < 0 and first + n_tried < len(features):
            first, random = min(first + n_tried, len(features) - n_tried), _next(random)
            _locate(features[first:], n_bins, column_step, offsets, cells)
            favoured = _below(n_tried, random)  # it wins ties
            scan_cost = cells[n_tried] * (len(present) + 1)
            counted = sums.shape[1] > 0 and scan_cost < SORT_COST * len(rows) * n_tried
            if counted:
                if not node[IS_COUNTED]:
                    fill_histogram(bins, rows, offsets, cells, present, histogram)
                best, threshold = best_in_histogram(
                    histogram, cells, favoured, present, total, weight, min_leaf, sums, left
                )
            else:
                best, threshold = best_by_sorting(
                    bins, rows, spare, offsets, favoured, present, total, weight, min_leaf,
                    scratch, left,
                )  # fmt: skip

        first_entry[node_id] = n_entries
        if best < 0:
            listed = _write_leaf(present, total, class_weight, entry_class, entry_share, n_entries)
            nodes[node_id] = node_id << CHILD_SHIFT | listed << COUNT_SHIFT | THRESHOLD_MASK
            top, n_entries = top - 1, n_entries + listed
            continue

        nodes[node_id] = (
            n_nodes << CHILD_SHIFT | features[first + best] << FEATURE_SHIFT | threshold
        )
        goes_on = depth + 1 < max_depth  # or the children are leaves, and need only their counts
        n_left = _partition(bins, rows, spare, offsets[best], threshold) if goes_on else 0
        if subtracted := subtracting and counted and goes_on:
            smaller = spare[:n_left] if 2 * n_left < len(rows) else spare[n_left:]
            fill_histogram(bins, smaller, offsets, cells, present, histograms[top + 1])
            subtract(histogram, histograms[top + 1], present)
        _push_children(pending[top:], pending_classes[top:], by_class, n_left, n_nodes, subtracted)
        top, n_nodes = top + 1, n_nodes + 2
    return n_nodes, n_entries


@step
def _start_root(
    undrawn: Array, counts: Array, records: Array, total: Array, root: Array, classes: Array
) -> None:
    for label in range(len(total)):
        total[label] = 0
    n_rows = 0
    for at in range(len(undrawn)):
        records[uintp(n_rows)] = undrawn[at] | counts[at]
        n_rows += counts[at] != 0
    for at in range(n_rows):
        total[records[at] >> 16 & 0xFFFF] += records[at] & 0xFFFF
    n_present = 0
    for label in range(len(total)):
        classes[0, n_present], classes[1, n_present] = label, total[label]
        n_present += total[label] > 0
    root[START] = root[DEPTH] = root[NODE_ID] = root[IS_COUNTED] = 0
    root[STOP], root[N_PRESENT] = n_rows, n_present


@step
def _push_children(
    stack: Array, classes: Array, by_class: Array, n_left: int, left_id: int, counted: bool
) -> None:
    """The smaller child goes on top. The larger one then overwrites the parent, at the bottom."""
    start, stop, depth = stack[0, START], stack[0, STOP], stack[0, DEPTH]
    present, middle = classes[0, 0, : stack[0, N_PRESENT]], start + n_left
    for level in range(1, -1, -1):
        child, is_left = stack[level], (2 * n_left < stop - start) == level
        child[START], child[STOP] = (start, middle) if is_left else (middle, stop)
        child[DEPTH], child[NODE_ID], child[IS_COUNTED] = depth + 1, left_id + 1 - is_left, counted
        child[N_PRESENT] = _list_classes(present, by_class[0], by_class[1], is_left, classes[level])


@step
def _next(random: int) -> int:
    return int(np.int64(random) * 6364136223846793005 + 1442695040888963407)


@step
def _below(limit: int, random: int) -> int:
    return (random >> 33 & 0x3FFFFFFF) * limit >> 30


@step
def _shuffle(orders: Array, random: int) -> int:
    """A lone order is left unshuffled, since all its features are tried."""
    for level in range(len(orders)):
        for feature in range(orders.shape[1]):
            random = _next(random)
            at = _below(feature + 1, random) if len(orders) > 1 else feature
            orders[level, feature] = orders[level, at]
            orders[level, at] = feature
    return random


@step
def _locate(features: Array, n_bins: Array, column_step: int, offsets: Array, cells: Array) -> None:
    cells[0] = 0
    for at in range(len(offsets)):
        offsets[at] = features[at] * column_step
        cells[at + 1] = cells[at] + n_bins[features[at]]


@step
def _partition(bins: Array, rows: Array, parted: Array, offset: int, threshold: int) -> int:
    """Write each record to both ends and advance one, so that there is no branch to mispredict."""
    low, high = 0, len(rows) - 1
    for record in rows:
        goes_left = bins[uintp((record >> 32) + offset)] <= threshold
        parted[uintp(low)] = parted[uintp(high)] = record
        low += goes_left
        high += goes_left - 1
    return low


@step
def _list_classes(present: Array, total: Array, left: Array, is_left: bool, listed: Array) -> int:
    n_listed = 0
    for label in present:
        count = left[label] if is_left else total[label] - left[label]
        listed[0, n_listed], listed[1, n_listed] = label, count
        n_listed += count > 0
    return n_listed


@step
def _unlist_classes(present: Array, counts: Array, total: Array) -> int:
    weight = 0
    for at in range(len(present)):
        total[present[at]] = counts[at]
        weight += counts[at]
    return weight


@step
def _write_leaf(
    present: Array, total: Array, class_weight: Array, classes: Array, shares: Array, first: int
) -> int:
    lists_all = len(total) <= FEW_CLASSES or len(present) >= max(len(total) / MOST_PADDING, 8)
    n_listed = len(total) if lists_all else len(present)
    for at in range(n_listed):
        classes[first + at], shares[first + at] = at if lists_all else present[at], 0.0
    weight = 0.0
    for label in present:
        weight += total[label] * class_weight[label]
    for at in range(len(present)):
        label = present[at]
        shares[first + (label if lists_all else at)] = total[label] * class_weight[label] / weight
    return n_listed
