"""Finds a node's best split, among rows that are records as in `kernel`.

A split's score is the sum, over both sides, of squared class counts divided by the side's count.
Large nodes find the best one in histograms, and small nodes by sorting their rows.
"""

import numpy as np
from numpy import uintp

from noisefilter.jit import step, trailing_zeros

Array = np.ndarray

OCCUPIED, SORT_CELLS = 256, 260  # the sort's scratch: a count a bin, then a bit a bin
CELL_MASK = (1 << 21) - 1
TALLIED_AT_ONCE = 512  # rows that stay in the cache from one group of features to the next


@step
def fill_histogram(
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
def subtract(histogram: Array, part: Array, present: Array) -> None:
    for label in present:
        for cell in range(histogram.shape[1]):
            histogram[uintp(label), cell] -= part[uintp(label), cell]


@step
def best_in_histogram(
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
def best_by_sorting(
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
