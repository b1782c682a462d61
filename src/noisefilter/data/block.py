"""Numbered rows as numbers: all that a learner ever sees."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.data.chunk import Chunk


@dataclass(frozen=True)
class Block:
    row: np.ndarray
    """Each row's number in the input."""
    label: np.ndarray
    """Class numbers, with -1 for a row that has no label and so trains nothing."""
    unit: np.ndarray
    """Random bits that a group's rows, or a row's copies, share. Bags take or leave whole units."""
    fold: np.ndarray
    features: Any
    """A matrix with a row for each row: the encoded features, or a learner's view of them."""
    answers: dict[int, np.ndarray] = field(default_factory=dict)
    """What remote predictors said of the rows, by the learner's index in the filter."""
    source: np.ndarray | None = None
    """Who or what gave each label, with -1 for unknown."""
    origin: Chunk | None = None
    """The chunk that the rows came from, for as long as the features are the encoded ones."""

    @classmethod
    def unseen(cls, features: Any) -> Block:
        """Rows that no model has trained on."""
        zeros = np.zeros(features.shape[0], np.int32)
        return cls(np.arange(len(zeros)), zeros - 1, zeros.astype(np.uint64), zeros, features)

    @classmethod
    def concatenate(cls, blocks: Sequence[Block]) -> Block:
        columns = zip(*((b.row, b.label, b.unit, b.fold) for b in blocks), strict=True)
        row, label, unit, fold = map(np.concatenate, columns)
        sources = [block.source for block in blocks if block.source is not None]
        features = stack_rows([block.features for block in blocks])
        return cls(
            row, label, unit, fold, features, {}, np.concatenate(sources) if sources else None
        )

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, rows: np.ndarray | slice) -> Block:
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        columns = self.row[rows], self.label[rows], self.unit[rows], self.fold[rows]
        answers = {index: said[rows] for index, said in self.answers.items()}
        source = None if self.source is None else self.source[rows]
        return Block(*columns, take_rows(self.features, rows), answers, source, self.origin)

    def with_features(self, features: Any) -> Block:
        return replace(self, features=features, answers={}, origin=None)

    def columns(self) -> pa.RecordBatch:
        """The user's own columns for these rows, the label among them."""
        assert self.origin is not None
        return self.origin.batch.take(self.row - self.origin.first_row)

    def pieces(self, max_rows: int) -> Iterator[Block]:
        max_rows = max(max_rows, 1)
        if len(self) <= max_rows:
            return iter([self])
        return (self[start : start + max_rows] for start in range(0, len(self), max_rows))

    def folds(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each fold that has rows here, with their positions."""
        for fold in np.flatnonzero(np.bincount(self.fold)):
            yield int(fold), np.flatnonzero(self.fold == fold)


def as_dense(matrix: Any) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def stack_rows(matrices: Sequence[Any]) -> Any:
    if isinstance(matrices[0], np.ndarray):
        return np.concatenate(matrices)
    if isinstance(matrices[0], pa.Table):
        return pa.concat_tables(matrices, promote_options="permissive")
    from scipy.sparse import vstack

    return vstack(matrices, format="csr")


def take_rows(matrix: Any, rows: np.ndarray | slice) -> Any:
    """`matrix[rows]`, by the quickest way for the matrix's layout."""
    if isinstance(matrix, pa.Table) and not isinstance(rows, slice):
        return matrix.take(rows)
    if isinstance(rows, slice) or not isinstance(matrix, np.ndarray):
        return matrix[rows]
    return matrix.take(rows, axis=0) if matrix.flags.c_contiguous else matrix.T.take(rows, axis=1).T
