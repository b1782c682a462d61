"""Rows against whose labels the learners can have no evidence, and which therefore stay."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.sampling import Sample
from noisefilter.storage import stored

LONE_SHARE, LONE_DISPUTED = 1 / 3, 0.8


@stored("LoneGroups")
@dataclass(frozen=True)
class LoneGroups:
    """Groups that hold much of a class, which the learners cannot learn from the other groups."""

    unit: np.ndarray
    label: np.ndarray

    @classmethod
    def find(cls, evidence: Sample, grouped: bool) -> LoneGroups:
        block = evidence.block if grouped else evidence.block[:0]
        _, first, of_row, sizes = np.unique(_keys(block.unit, block.label), True, True, True)
        disputed = np.bincount(of_row, block.features.mean(axis=1).argmax(axis=1) != block.label)
        class_sizes = np.bincount(block.label)[block.label[first]]
        lone = (sizes > 1) & (sizes > LONE_SHARE * class_sizes) & (disputed > LONE_DISPUTED * sizes)
        return cls(block.unit[first[lone]], block.label[first[lone]])

    def hold(self, block: Block) -> np.ndarray:
        return np.isin(_keys(block.unit, block.label), _keys(self.unit, self.label))


def is_blank(block: Block) -> np.ndarray:
    """Rows without any feature. In a sparse matrix, an empty text stores nothing."""
    features = block.features
    if not isinstance(features, np.ndarray):
        n_known = np.append(0, np.cumsum(features.data == features.data))
        return np.diff(n_known[features.indptr]) == 0
    blank = np.isnan(features[:, 0])
    blank[blank] = np.isnan(features[blank]).all(axis=1)
    return blank


def _keys(unit: np.ndarray, label: np.ndarray) -> np.ndarray:
    return unit + label.astype(np.uint64)
