"""Grows one Gini tree, depth first, on binned features.

A drawn row is one int64 record: `offset in the bins << 32 | class << 16 | times drawn`.
A split's score is the sum, over both sides, of squared class counts divided by the side's count.
Large nodes find the best one in histograms, and small nodes by sorting their rows.

The nodes of one level try the same random features, which then stay in the cache. The draws along
any one row's path are still independent, so its prediction is distributed as in Breiman's forest.

Indices are cast to `uintp` in hot loops, which spares Numba's check for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from noisefilter.jit import kernel, step, trailing_zeros
from noisefilter.learners.trees.nodes import CHILD_SHIFT, COUNT_SHIFT, FEATURE_SHIFT, THRESHOLD_MASK

Array = np.ndarray

FEW_CLASSES = 3  # up to here a leaf lists every class, so that reading it never mispredicts
MOST_PADDING = 4  # a leaf of many classes lists them all, if that takes no more times the room
SORT_COST = 14  # of one value in a sort, in histogram cells
OCCUPIED, SORT_CELLS = 256, 260  # the sort's scratch: a count a bin, then a bit a bin
CELL_MASK = (1 << 21) - 1
TALLIED_AT_ONCE = 512  # rows that stay in the cache from one group of features to the next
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
                    _count(bins, rows, offsets, cells, present, histogram)
                best, threshold = _best_in_histogram(
                    histogram, cells, favoured, present, total, weight, min_leaf, sums, left
                )
            else:
                best, threshold = _best_by_sorting(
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
            _count(bins, smaller, offsets, cells, present, histograms[top + 1])
            _subtract(histogram, histograms[top + 1], present)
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
def _count(
    bins: Array, rows: Array, offsets: Array, cells: Array, present: Array, histogram: Array
) -> None:
    """For each class, feature and bin: the draws in that bin or a lower one."""
    for label in present:
        for cell in range(cells[-1]):
            histogram[uintp(label), cell] = 0
    for start in range(0, len(rows), TALLIED_AT_ONCE):
        _tally(bins, rows[start : start + TALLIED_AT_ONCE], offsets, cells, histogram)
    for turn in range(0, len(present), 2):  # two running sums do not wait for each other
        one, other = histogram[present[turn]], histogram[present[min(turn + 1, len(present) - 1)]]
        for at in range(len(offsets)):
            of_one = of_other = 0
            for cell in range(uintp(cells[at]), uintp(cells[at + 1])):
                of_one, of_other = of_one + one[cell], of_other + other[cell]
                one[cell], other[cell] = of_one, of_other


@step
def _tally(bins: Array, rows: Array, offsets: Array, cells: Array, histogram: Array) -> None:
    n_tried = len(offsets)
    for at in range(0, n_tried - 3, 4):  # four features a pass is what the registers hold
        a, b, c, d = offsets[at], offsets[at + 1], offsets[at + 2], offsets[at + 3]
        first_cell = cells[at], cells[at + 1], cells[at + 2], cells[at + 3]
        for record in rows:
            row, of_class, drawn = record >> 32, histogram[record >> 16 & 0xFFFF], record & 0xFFFF
            values = (
                bins[uintp(row + a)], bins[uintp(row + b)],
                bins[uintp(row + c)], bins[uintp(row + d)],
            )  # fmt: skip
            for one in range(4):
                of_class[uintp(first_cell[one] + values[one])] += drawn
    for at in range(n_tried & ~3, n_tried):
        offset, first = offsets[at], cells[at]
        for record in rows:
            value = bins[uintp((record >> 32) + offset)]
            histogram[record >> 16 & 0xFFFF, uintp(first + value)] += record & 0xFFFF


@step
def _subtract(histogram: Array, part: Array, present: Array) -> None:
    for label in present:
        for cell in range(histogram.shape[1]):
            histogram[uintp(label), cell] -= part[uintp(label), cell]


@step
def _best_in_histogram(
    histogram: Array, cells: Array, favoured: int, present: Array, total: Array, weight: int,
    min_leaf: int, sums: Array, left: Array,
) -> tuple[int, int]:  # fmt: skip
    """Which tried feature to split on, or -1, and where. Fills `left` with the class counts."""
    n_cells = cells[-1]
    n_left, left_squares, score = sums[0], sums[1], sums[2]
    _sum_over_classes(histogram, present, total, n_left[:n_cells], left_squares, score)
    # Positive floats sort like their bits. With the cell in the lowest of those, finding the best
    # is one maximum of integers, which takes many cells at a time.
    highest, unfavoured = 0, cells[favoured] - 1
    for cell in range(n_cells):
        n, n_right = n_left[cell], weight - n_left[cell]
        both = (left_squares[cell] * n_right + score[cell] * n) / (n * n_right)
        ranked = np.float64(both).view(np.int64) & ~CELL_MASK | (unfavoured - cell) & CELL_MASK
        highest = max(highest, ranked * ((n >= min_leaf) & (n_right >= min_leaf)))
    if not highest:
        return -1, -1
    best = (unfavoured - highest) & CELL_MASK
    at, gap_end = 0, best
    while cells[at + 1] <= best:
        at += 1
    while n_left[gap_end + 1] == n_left[best]:
        gap_end += 1
    for label in present:
        left[label] = histogram[label, best]
    return at, (best + gap_end) // 2 - cells[at]


@step
def _sum_over_classes(
    histogram: Array, present: Array, total: Array, n_left: Array, left: Array, right: Array
) -> None:
    """For each cell: the draws on the left, and either side's sum of squared class counts."""
    for cell in range(len(n_left)):
        n_left[cell] = left[cell] = right[cell] = 0.0
    for at in range(0, len(present), 2):  # two classes a pass halve the loads and stores
        one, other = present[at], present[min(at + 1, len(present) - 1)]
        of_one, of_other, is_real = histogram[one], histogram[other], 1.0 * (one != other)
        all_one, all_other = float(total[one]), total[other] * is_real
        for cell in range(len(n_left)):
            a, b = float(of_one[cell]), of_other[cell] * is_real
            n_left[cell] += a + b
            left[cell] += a * a + b * b
            right[cell] += (all_one - a) * (all_one - a) + (all_other - b) * (all_other - b)


@step
def _best_by_sorting(
    bins: Array, rows: Array, in_order: Array, offsets: Array, favoured: int, present: Array,
    total: Array, weight: int, min_leaf: int, scratch: Array, left: Array,
) -> tuple[int, int]:  # fmt: skip
    """The same answer, at a cost that does not grow with the bins or the classes."""
    all_squares = 0
    for label in present:
        all_squares += total[label] * total[label]
    best, threshold, best_score = -1, -1, 0.0
    for turn in range(len(offsets)):
        at = favoured + turn - len(offsets) * (favoured + turn >= len(offsets))
        if not _sort(bins, rows, offsets[at], scratch, in_order):
            continue
        for label in present:
            left[uintp(label)] = 0
        n, left_squares, right_squares = 0, 0, all_squares
        for position in range(len(rows) - 1):
            record = in_order[position]
            label, drawn = record >> 16 & 0xFFFF, record & 0xFFFF
            before = left[label]
            left[label] = before + drawn
            n += drawn
            left_squares += drawn * (2 * before + drawn)
            right_squares -= drawn * (2 * (total[label] - before) - drawn)
            here, following, n_right = record >> 32, in_order[position + 1] >> 32, weight - n
            scaled = float(left_squares) * n_right + float(right_squares) * n
            allowed = (here != following) & (n >= min_leaf) & (n_right >= min_leaf)
            if scaled * allowed > best_score * (n * n_right):  # dividing is slow
                best, threshold = at, (here + following - 1) >> 1
                best_score = scaled / (n * n_right)
        if best_score >= weight:  # both sides are pure
            break
    if best >= 0:
        for label in present:
            left[label] = 0
        for record in rows:
            goes_left = bins[uintp((record >> 32) + offsets[best])] <= threshold
            left[record >> 16 & 0xFFFF] += (record & 0xFFFF) * goes_left
    return best, threshold


@step
def _sort(bins: Array, rows: Array, offset: int, scratch: Array, in_order: Array) -> bool:
    """Counting sort, with each record's bin in place of its offset. False if all are equal."""
    value = 0
    for record in rows:
        value = int(np.int64(bins[uintp((record >> 32) + offset)]))
        bit, word = np.int64(1) << (value & 63), OCCUPIED + (value >> 6)
        scratch[uintp(value)] = scratch[uintp(value)] * (scratch[word] & bit != 0) + 1
        scratch[word] |= bit
    varies, position = scratch[value] < len(rows), 0
    for word in range(4):
        bits, scratch[OCCUPIED + word] = scratch[OCCUPIED + word], 0
        while bits:
            cell = uintp(64 * word + trailing_zeros(bits))
            position, scratch[cell] = position + scratch[cell], position
            bits &= bits - 1
    if varies:
        for record in rows:
            own = bins[uintp((record >> 32) + offset)]
            in_order[uintp(scratch[own])] = np.int64(own) << 32 | record & 0xFFFFFFFF
            scratch[own] += 1
    return varies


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
