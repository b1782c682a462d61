"""Features as one byte each, binned once for all folds and trees."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy import uintp

from noisefilter.data.block import Block, as_dense
from noisefilter.data.sampling import Sample
from noisefilter.data.training_set import TrainingSet
from noisefilter.jit import kernel
from noisefilter.storage import stored

MAX_BINS = 255
MAX_SPARSE_COLUMNS = 2048
"""Of sparse features, trees and ferns read those that are set most often."""
FEW_CODES = 32
"""Among this many categories, trees find any one without help."""
TILE_ROWS = 256
DENSE_AT_ONCE = 32


@stored("Binner")
@dataclass(frozen=True)
class Binner:
    columns: np.ndarray
    """The columns of the feature matrix that are binned."""
    edges: np.ndarray
    """Columns × a power of two, padded with infinity. Bin 0 is for missing values."""
    coded: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    """Rows of (position among the columns, number of codes), for those of many categories.

    Their bins merge the rarest, so two more bytes at the end of a row hold each one's code plus 1.
    """

    @classmethod
    def fit(
        cls, sample: Any, max_bins: int, categorical: Mapping[int, int], n_classes: int = 2,
        few_codes: int = FEW_CODES, always: Collection[int] = (),
    ) -> Binner:  # fmt: skip
        """`categorical` gives the number of codes in each column that holds codes.

        Of sparse features it reads those, the columns in `always`, and the commonest others.
        """
        # Edges in a thin tail find a rare class, but among many classes Gini wastes levels on them.
        by_width = 0.4 / n_classes
        if isinstance(sample, np.ndarray):
            columns, values = np.arange(sample.shape[1]), iter(sample.T)
        else:
            columns = commonest_columns(sample, MAX_SPARSE_COLUMNS)
            columns = np.union1d(columns, np.array([*categorical, *always], int))
            by_column = sample[:, columns].T.tocsr()
            starts = range(0, len(columns), DENSE_AT_ONCE)
            values = chain.from_iterable(
                by_column[at : at + DENSE_AT_ONCE].toarray() for at in starts
            )
        found = [
            np.arange(min(categorical[column], MAX_BINS) - 1) + 0.5
            if column in categorical
            else _find_edges(column_values, max_bins, by_width)
            for column, column_values in zip(columns.tolist(), values, strict=True)
        ]
        edges = np.full((len(found), 1 << max(map(len, found)).bit_length()), np.inf)
        for padded, column_edges in zip(edges, found, strict=True):
            padded[: len(column_edges)] = column_edges
        coded = [(columns.searchsorted(at), n) for at, n in categorical.items() if n > few_codes]
        return cls(columns, edges, np.array(coded, int).reshape(-1, 2))

    @property
    def row_bytes(self) -> int:
        return len(self.columns) + 2 * len(self.coded)

    def bytes_of(self, column: int) -> list[int]:
        """Where a binned row holds the column at that position."""
        first = len(self.columns) + 2 * np.flatnonzero(self.coded[:, 0] == column)
        return [column, *first, *first + 1]

    @property
    def n_bins(self) -> np.ndarray:
        """For each column, with the bin for missing values."""
        return np.isfinite(self.edges).sum(axis=1) + 2

    def __call__(self, block: Block) -> np.ndarray:
        features = block.features
        dense = isinstance(features, np.ndarray)
        bins = self._bin(features) if dense else self._bin_sparse(features[:, self.columns])
        if not len(self.coded):
            return bins
        codes = as_dense(features[:, self.columns[self.coded[:, 0]]])
        codes = np.nan_to_num(codes + 1).astype("<u2", order="C")
        return np.hstack([bins, codes.view(np.uint8)])

    def _bin(self, matrix: np.ndarray) -> np.ndarray:
        bins = np.empty(matrix.shape, np.uint8)
        _bin_values(
            *flatten(matrix), self.edges, np.empty(TILE_ROWS), np.empty(TILE_ROWS, np.uint32), bins
        )
        return bins

    def _bin_sparse(self, matrix: Any) -> np.ndarray:
        """All cells start in the bin of zero, so that only the others need a search."""
        bins = self._bin(np.zeros((1, matrix.shape[1]))).repeat(matrix.shape[0], axis=0)
        below = np.zeros(matrix.nnz, np.intp)
        for power in reversed(range(self.edges.shape[1].bit_length() - 1)):
            probed = self.edges[matrix.indices, below + (1 << power) - 1]
            below += (probed < matrix.data) << power
        rows = np.arange(len(bins)).repeat(np.diff(matrix.indptr))
        bins[rows, matrix.indices] = np.where(np.isnan(matrix.data), 0, below + 1)
        return bins


def binner_for(data: TrainingSet, max_bins: int) -> Binner:
    """The same one for all learners of a run that ask for as many bins."""
    if (key := ("binner", max_bins)) not in data.reused:
        sample, categorical = data.base_sample.features, data.encoder.category_counts()
        always = single_columns(data)
        data.reused[key] = Binner.fit(sample, max_bins, categorical, data.n_classes, always=always)
    return data.reused[key]


def single_columns(data: TrainingSet) -> list[int]:
    """Those of the user's own, which no text or sparse vector beside them may crowd out."""
    return [span.start for _, span in data.encoder.spans() if len(span) == 1]


def binned_sample(data: TrainingSet, max_bins: int, max_rows: int) -> Sample:
    """A learner that needs no more rows than the one before it makes no pass over the data."""
    binner = binner_for(data, max_bins)
    return data.training_sample(binner, max_rows, binner.row_bytes, keep=True)


def flatten(matrix: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The memory, row step and column step, so that one compiled kernel reads either layout."""
    n_rows, n_columns = matrix.shape
    by_column = matrix.strides[0] < matrix.strides[1]
    flat = matrix.ravel("F" if by_column else "C").view()
    flat.flags.writeable = False  # Numba would compile once more for read-only input
    return (flat, 1, n_rows) if by_column else (flat, n_columns, 1)


def commonest_columns(sparse: Any, limit: int) -> np.ndarray:
    columns, counts = np.unique(np.append(sparse.indices, 0), return_counts=True)
    return np.sort(columns[np.argsort(-counts, kind="stable")[:limit]]).astype(np.int64)


def _find_edges(column: np.ndarray, max_bins: int, by_width: float) -> np.ndarray:
    """Mostly equal shares of the rows, but partly equal widths, so that a gap gets an edge."""
    ordered = np.sort(column)
    ordered = np.minimum(np.maximum(ordered[: ordered.searchsorted(np.nan)], -1e300), 1e300)
    starts = (ordered[1:] != ordered[:-1]).nonzero()[0] + 1  # of each value but the lowest
    if len(ordered) and not len(starts):  # rows outside the sample may still hold a rare flag
        return np.array([np.nextafter(ordered[0], -np.inf), ordered[0]])
    if len(starts) >= max_bins:
        counts = np.concatenate([starts, [len(ordered)]]) - np.concatenate([[0], starts])
        share = np.minimum(counts, len(ordered) / max_bins).cumsum()  # one value needs but one bin
        width = (ordered[starts] - ordered[0]) / (ordered[-1] - ordered[0])
        reach = (1 - by_width) / share[-1] * share[:-1] + by_width * width
        starts = starts[np.unique(reach[:-1].searchsorted(np.arange(1, max_bins) / max_bins))]
    below, above = ordered[starts - 1], ordered[starts]
    between = below + (above - below) / 2
    return np.where(between < above, between, below)


@kernel
def _bin_values(
    values: np.ndarray, row_step: int, column_step: int, edges: np.ndarray,
    tile: np.ndarray, below: np.ndarray, bins: np.ndarray,
) -> None:  # fmt: skip
    """A binary search, one step for a whole tile of rows at a time, so that it needs no branch."""
    for first in range(0, len(bins), TILE_ROWS):
        n_rows = min(TILE_ROWS, len(bins) - first)
        for column in range(bins.shape[1]):
            for at in range(n_rows):
                tile[at] = values[uintp((first + at) * row_step + column * column_step)]
                below[at] = 0
            step = edges.shape[1] >> 1
            while step:
                probed = edges[column, step - 1 :]
                for at in range(n_rows):
                    below[at] += step * (probed[below[at]] < tile[at])
                step >>= 1
            for at in range(n_rows):
                bins[uintp(first + at), column] = (below[at] + 1) * (tile[at] == tile[at])
