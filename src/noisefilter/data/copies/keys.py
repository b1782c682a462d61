"""Copies of a row get one key, by which they share a fold and cannot vouch for each other.

A key comes from the row's own features, so no rows have to meet. What counts as a copy is settled
on a sample: equal rows that arise by chance are separate cases, and must still spread.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from noisefilter.data.block import Block, as_dense
from noisefilter.data.copies.near_dense import SAME_LABEL, NearCopies
from noisefilter.data.copies.near_sparse import SimilarSets
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.features.time import TimeFeature
from noisefilter.data.hashing import MISSING
from noisefilter.data.row_hashes import hash_rows, n_repeated
from noisefilter.storage import stored

MAX_EQUAL_BY_CHANCE = 0.5
"""Where a row can expect more equal ones than this, the features are too coarse to tell copies."""
MANY_REPEATS, FEW_DISTINCT, SOME_CONFLICT = 10, 500, 0.03
COMMON_SHARE, COMMON_ROWS = 0.02, 20
"""A row that fills more of the table than both is a common case, such as a blank form."""
MAX_TRIED_FEATURES, MIN_REVEALED_SHARE = 100, 0.02


@stored("Copies")
@dataclass(frozen=True)
class Copies:
    ignored: list[list[int]] = field(default_factory=list)
    """The start and stop of each run of columns in which copies differ, such as a time."""
    common: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """The keys of rows that are equal without being copies."""
    near: NearCopies | SimilarSets | None = None

    @classmethod
    def find(cls, sample: Block, encoder: FeatureEncoder, n_rows: int) -> Copies | None:
        """None where equal rows are the rule, as with a few discrete columns."""
        features, thinning = sample.features, n_rows / len(sample)
        ignored = _differing_columns(sample, encoder, n_rows)
        copies = cls([[span.start, span.stop] for span in ignored])
        keys, of_row, sizes = np.unique(copies.keys(features), False, True, True)
        is_common = sizes > max(COMMON_SHARE * len(sample), COMMON_ROWS)
        rest = ~is_common[of_row]
        if _is_coarse(features, ignored, n_rows) or _is_repetitive(
            of_row[rest], sample.label[rest], thinning
        ):
            return None
        return replace(copies, common=keys[is_common])

    @property
    def ignored_columns(self) -> list[int]:
        return [column for span in self.ignored for column in range(*span)]

    def keys(self, features: Any) -> np.ndarray:
        """`MISSING` for a common row."""
        keys = hash_rows(features)
        for span in self.ignored:
            keys -= hash_rows(features, range(*span))
        keys |= np.uint64(1)
        if len(self.common):
            keys[np.isin(keys, self.common)] = MISSING
        return keys if self.near is None else self.near.keys(features, keys)


def _differing_columns(sample: Block, encoder: FeatureEncoder, n_rows: int) -> list[range]:
    """Those that hide copies: any one column, the times, and those whose values never recur.

    Leaving them out makes many rows equal, labels and all. Where rows merely lie dense, leaving
    out a further column does so again.
    """
    features, spans = sample.features, [span for _, span in encoder.spans()]
    if not 1 < len(spans) <= MAX_TRIED_FEATURES:
        return []
    terms = [hash_rows(features, span) for span in spans]
    unlabelled = np.sum(terms, axis=0)
    labelled = unlabelled + sample.label.astype(np.uint64)

    def n_equal(without: set[int], hashes: np.ndarray = labelled) -> int:
        return n_repeated(hashes - sum((terms[at] for at in without), np.uint64(0)))

    def is_specific(without: set[int]) -> bool:
        return not _is_coarse(features, [spans[at] for at in without], 10 * n_rows)

    # A sample holds both copies of a row less often than the table does.
    before, least = n_equal(set()), max(MIN_REVEALED_SHARE * len(sample) ** 2 / n_rows, 10)
    times = {at for at, feature in enumerate(encoder.features) if isinstance(feature, TimeFeature)}
    unique = {at for at, term in enumerate(terms) if n_repeated(term) <= before + least}
    trials = [{at} for at in range(len(spans))]
    for always in (times, times | unique) if unique - times else (times,):
        if always and len(always) < len(spans):
            trials += [always, *(always | {at} for at in range(len(spans)) if at not in always)]
    gains = [(n_equal(trial) - before, trial) for trial in trials]
    revealing = [(gain, trial) for gain, trial in gains if gain > least and is_specific(trial)]
    if not revealing:
        return []
    most = max(gain for gain, _ in revealing)
    gain, best = next(found for found in revealing if found[0] > 0.9 * most)  # the fewest columns
    further = (best | {at} for at in range(len(spans)))
    lie_dense = any(n_equal(more) - before > 1.5 * gain and is_specific(more) for more in further)
    agree = gain > SAME_LABEL * (n_equal(best, unlabelled) - n_equal(set(), unlabelled))
    return [spans[at] for at in sorted(best)] if agree and not lie_dense else []


def _is_coarse(features: Any, ignored: list[range], n_rows: int) -> bool:
    """Whether rows would often be equal even if every column were drawn on its own."""
    expected, some = float(n_rows), features[:: 1 + features.shape[0] // 2048]
    columns = np.arange(some.shape[1])
    if not isinstance(some, np.ndarray):  # the columns that are set most often settle it soonest
        some, (columns, n_set) = some.tocsc(), np.unique(some.indices, return_counts=True)
        columns = columns[np.argsort(-n_set, kind="stable")]
    for column in (at for at in columns.tolist() if not any(at in span for span in ignored)):
        values = as_dense(some[:, [column]])
        counts = np.unique(values, return_counts=True)[1]
        expected *= (counts * (counts - 1.0)).sum() / max(len(values) * (len(values) - 1), 1)
        if expected < MAX_EQUAL_BY_CHANCE:
            return False
    return True


def _is_repetitive(of_row: np.ndarray, label: np.ndarray, thinning: float) -> bool:
    """Whether the rows are a few cases that recur, or cases that were labelled many times over."""
    sizes = np.bincount(of_row)
    alike = np.unique(of_row << 16 | label, return_counts=True)[1]
    n_pairs, n_agreeing = ((counts * (counts - 1.0)).sum() for counts in (sizes, alike))
    if 1 + thinning * n_pairs / max(len(of_row), 1) < MANY_REPEATS:
        return False
    few = np.count_nonzero(sizes) < min(FEW_DISTINCT, len(of_row) / MANY_REPEATS)
    return bool(few or n_agreeing < (1 - SOME_CONFLICT) * n_pairs)
