"""Gives each of up to 65,535 categories a bin, so that those which matter stand apart.

A category matters when its rows' labels differ from what the other features lead one to expect,
by more than chance explains among so many. Those get the last bins, with like next to like. The
rest keep their order of frequency, and the rarest of them share a bin.

An order is learnt from labels, so each model has its own, from its training rows alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, log
from typing import TypeVar

import numpy as np

from noisefilter.data.sampling import SAMPLE_BYTES, Sample
from noisefilter.engines.local import LocalEngine
from noisefilter.errors import InputError
from noisefilter.jit import kernel
from noisefilter.learners.binning import MAX_BINS, Binner
from noisefilter.learners.trees.builder import TreeBuilder, TreeSettings
from noisefilter.storage import stored

T = TypeVar("T")

MIN_ORDINARY_BINS = 64
FALSE_DISCOVERY_RATE = 0.5
"""Of the Benjamini-Hochberg rule. The bound that stands in for p makes the true rate far lower."""
EXPECTING_ROWS, EXPECTING_DEPTH, EXPECTING_LEAF = 8_192, 6, 20


@stored("CategoryOrders")
@dataclass(frozen=True)
class CategoryOrders:
    columns: list[int]
    """Among the bins. Their codes are in the last two bytes of a row for each: see `Binner`."""
    bin_of_code: list[np.ndarray]
    """For each of those columns: models × codes."""

    @classmethod
    def fit(
        cls, binner: Binner, sample: Sample, rows_of: Callable[[T], np.ndarray], models: Sequence[T]
    ) -> CategoryOrders:
        """`rows_of` gives the positions of a model's training rows in the binned sample."""
        if not len(binner.coded):
            return cls([], [])
        if (size := len(models) * binner.coded[:, 1].sum()) > SAMPLE_BYTES:
            raise InputError(
                f"{len(models):,} orders of {binner.coded[:, 1].sum():,} categories would take "
                f"{size >> 20:,} MiB; the limit is {SAMPLE_BYTES >> 20}. Use fewer trees or folds."
            )
        tables = LocalEngine().spread(models).map(rows_of).map(partial(_order, binner, sample))
        by_column = zip(*tables.collect(), strict=True)
        return cls(binner.coded[:, 0].tolist(), list(map(np.stack, by_column)))

    def apply(self, model: int, bins: np.ndarray) -> np.ndarray:
        """Rewrite the bins in place, in that model's order."""
        if not self.columns:
            return bins
        codes = _codes(bins, len(self.columns))
        for column, code, tables in zip(self.columns, codes, self.bin_of_code, strict=True):
            bins[:, column] = tables[model].take(code)
        return bins


def _codes(bins: np.ndarray, n_columns: int) -> np.ndarray:
    """Columns × rows, with 0 for a missing value."""
    return np.ascontiguousarray(bins[:, bins.shape[1] - 2 * n_columns :]).view("<u2").T.copy()


def _order(binner: Binner, sample: Sample, rows: np.ndarray) -> list[np.ndarray]:
    n_classes = len(sample.class_weight)
    bins, label = sample.block.features[rows], sample.block.label[rows]
    expected = _expected_class(binner, bins, label, n_classes)
    outcome = expected * n_classes + label
    by_outcome = np.argsort(outcome, kind="stable")
    outcome, codes = outcome[by_outcome], _codes(bins, len(binner.coded))[:, by_outcome]
    tables = []
    for code, n_codes in zip(codes, binner.coded[:, 1] + 1, strict=True):
        surprise, likeness = np.zeros((2, n_codes))
        counts = np.zeros((2, n_codes), np.int64)
        n_tests = _measure(code.copy(), outcome, n_classes, counts, surprise, likeness)
        tables.append(_bins_in_order(_discoveries(surprise[1:], n_tests), likeness[1:]))
    return tables


def _expected_class(
    binner: Binner, bins: np.ndarray, label: np.ndarray, n_classes: int
) -> np.ndarray:
    """What one small tree on the other columns makes of each row."""
    others = np.setdiff1d(np.arange(len(binner.columns)), binner.coded[:, 0])
    if not (len(others) and len(label)):
        return np.zeros(len(label), np.int64)
    bins, some = (
        bins.take(others, axis=1),
        np.arange(0, len(label), ceil(len(label) / EXPECTING_ROWS)),
    )
    settings = TreeSettings(
        binner.n_bins[others], len(others), EXPECTING_DEPTH, EXPECTING_LEAF, np.ones(n_classes)
    )
    tree = TreeBuilder(settings, bins, some, label[some]).grow(np.ones(len(some), np.uint16), 0)
    leaf = tree.leaves(bins, EXPECTING_DEPTH).astype(np.int64)
    counts = np.bincount(leaf * n_classes + label, minlength=len(tree.nodes) * n_classes)
    return counts.reshape(-1, n_classes).argmax(axis=1)[leaf]


def _discoveries(surprise: np.ndarray, n_tests: int) -> np.ndarray:
    ranked = np.sort(surprise)[::-1]
    needed = np.log(max(n_tests, 1) / FALSE_DISCOVERY_RATE / np.arange(1, len(ranked) + 1))
    passing = ranked[ranked > np.maximum(needed, 1)]
    return surprise >= passing.min(initial=np.inf)


def _bins_in_order(matters: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """A bin for each code, after bin 0 for a missing value."""
    n_bins, n_matter = min(len(matters), MAX_BINS), int(matters.sum())
    n_ordinary = min(len(matters) - n_matter, max(n_bins - n_matter, MIN_ORDINARY_BINS))
    bins = np.minimum(np.cumsum(~matters), n_ordinary)
    in_order = np.flatnonzero(matters)[np.argsort(likeness[matters], kind="stable")]
    bins[in_order] = (
        n_ordinary + 1 + np.arange(n_matter) * (n_bins - n_ordinary) // max(n_matter, 1)
    )
    return np.append(0, bins).astype(np.uint8)


@kernel
def _measure(
    code: np.ndarray, outcome: np.ndarray, n_classes: int,
    counts: np.ndarray, surprise: np.ndarray, likeness: np.ndarray,
) -> int:  # fmt: skip
    """For each code, the label that it has most improbably often, among rows expected alike.

    Rows come sorted by outcome: expected class, then label. The surprise is a binomial log
    likelihood ratio. Likeness sorts by that label, the expected class and the label's share.
    Returns how many pairs of a code and an expected class were tested.
    """
    n_alike, n_labelled = counts[0], counts[1]
    start = n_tests = 0
    while start < len(code):
        expected, stop, n_labels = outcome[start] // n_classes, start, 0
        while stop < len(code) and outcome[stop] < (expected + 1) * n_classes:
            n_labels += stop == start or outcome[stop] != outcome[stop - 1]
            n_tests += n_alike[code[stop]] == 0
            n_alike[code[stop]] += 1
            stop += 1
        first = start
        while first < stop:
            last = first
            while last < stop and outcome[last] == outcome[first]:
                n_labelled[code[last]] += 1
                last += 1
            usual = (last - first) / (stop - start)
            for one in code[first:last]:
                hits, n, n_labelled[one] = n_labelled[one], n_alike[one], 0
                if hits > usual * n:
                    ratio = hits * log(hits / (n * usual)) - log(n_labels)
                    ratio += (n - hits) * log(max(n - hits, 1) / (n * (1 - usual)))
                    if ratio > surprise[one]:
                        pair = outcome[first] % n_classes * n_classes + expected
                        surprise[one], likeness[one] = ratio, pair + hits / (n + 1)
            first = last
        for one in code[start:stop]:
            n_alike[one] = 0
        start = stop
    return n_tests
