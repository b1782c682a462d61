"""Which rows a sample draws. Under one seed, a sample holds every smaller one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from noisefilter.data.block import Block, as_dense
from noisefilter.data.row_hashes import n_repeated
from noisefilter.randomness import uniform

SAMPLE_BYTES = 128 << 20
"""The most that one sample brings to the driver."""
BYTES_BESIDE_FEATURES = 24
RARE_SHARE = 0.1
"""The most of a sample that goes to rare classes, and again to rare categories."""
MANY_COPIES, NO_CONFLICT = 0.05, 0.98
RARE_FLAG_SHARE = 0.005
CATEGORY_FLOORS = 256, 128, 64, 32, 16, 8


@dataclass(frozen=True)
class Sample:
    block: Block
    class_weight: np.ndarray
    """How many rows of each class one sampled row stands for."""

    def without_copies(self) -> Sample:
        """One row for each unit and label, where many repeat. The classes keep their weight.

        A wrong label that comes several times would look like a pattern, and like more evidence.
        Where equal rows conflict, they were labelled one by one, and each is evidence.
        """
        block, n_classes = self.block, len(self.class_weight)
        keys = block.unit + block.label.astype(np.uint64)
        n_copies, n_alike = n_repeated(keys), n_repeated(block.unit)
        if n_copies < max(MANY_COPIES * len(block), NO_CONFLICT * n_alike):
            return self
        kept = block[np.sort(np.unique(keys, return_index=True)[1])]
        before, after = (np.bincount(rows.label, minlength=n_classes) for rows in (block, kept))
        return Sample(kept, self.class_weight * before.clip(1) / after.clip(1))


def rows_that_fit(row_bytes: float) -> int:
    return int(SAMPLE_BYTES // (row_bytes + BYTES_BESIDE_FEATURES))


def quotas(counts: np.ndarray, n_rows: float) -> np.ndarray:
    """Share about `n_rows` among classes by their size, but leave none with too few to learn."""
    if n_rows >= counts.sum():
        return counts.astype(float)
    floor = np.minimum(counts, max(RARE_SHARE * n_rows / len(counts), 1))
    proportional = np.maximum(counts * (n_rows / counts.sum()), floor)
    spare = proportional - floor
    return floor + spare * max(n_rows - floor.sum(), 0) / max(spare.sum(), 1)


class RareFlags(NamedTuple):
    """Numeric columns with one value in nearly all rows, such as a rare category's indicator."""

    columns: np.ndarray
    usual: np.ndarray
    sizes: np.ndarray
    """About how many rows have another value. One that a sample lacks may still be there."""

    @classmethod
    def among(cls, sample: Block, rates: Rates, categorical: Collection[int]) -> RareFlags:
        usual = np.sort(sample.features[:: len(sample) // 9 + 1], axis=0)
        differs = sample.features != (usual := usual[len(usual) // 2])
        columns = np.flatnonzero(differs.sum(axis=0) < RARE_FLAG_SHARE * len(sample))
        columns = columns[~np.isin(columns, list(categorical))]
        weight = 1 / rates.by_class[sample.label]
        sizes = np.einsum("i,ij->j", weight, differs[:, columns]) + weight.max()
        return cls(columns, usual[columns], sizes.astype(np.float32))


@dataclass(frozen=True)
class CategorySizes:
    """How many rows each category has, so that a sample can keep enough of the rare ones."""

    by_column: dict[int, np.ndarray]
    """For columns of the feature matrix: the size of each code, infinite where it is unknown."""
    flags: RareFlags | None = None

    @property
    def sizes(self) -> np.ndarray:
        return np.concatenate([self.flags.sizes if self.flags else [], *self.by_column.values()])

    def rare_below(self, rate: float, n_rows: int) -> tuple[float, float]:
        """The largest `Rates.rare_below` that such a sample has room for, and the smallest size."""
        sizes = self.sizes
        for floor in CATEGORY_FLOORS:
            rare = sizes[sizes < floor / rate]
            if (rare.clip(max=floor) - rate * rare).sum() <= RARE_SHARE * n_rows:
                return floor / rate, sizes.min(initial=np.inf)
        return 0, np.inf

    def rarest(self, block: Block) -> np.ndarray:
        """For each row, the size of its smallest category."""
        smallest = np.full(len(block), np.inf, np.float32)
        for column, sizes in self.by_column.items():
            code = as_dense(block.features[:, [column]])[:, 0]
            np.minimum(smallest, sizes[np.nan_to_num(code, nan=-1).astype(int)], out=smallest)
        if self.flags:
            rows, flag = np.nonzero(block.features[:, self.flags.columns] != self.flags.usual)
            np.minimum.at(smallest, rows, self.flags.sizes[flag])
        return smallest


@dataclass(frozen=True)
class Rates:
    """The chance that a row is drawn."""

    by_class: np.ndarray
    rare_below: float = 0
    """A smaller category is drawn so much more often that it keeps as many rows as one this big."""
    smallest_category: float = np.inf

    @classmethod
    def of(cls, class_counts: np.ndarray, n_rows: int, sizes: CategorySizes | None = None) -> Rates:
        rare = sizes.rare_below(min(n_rows / class_counts.sum(), 1), n_rows) if sizes else ()
        return cls(quotas(class_counts, n_rows) / class_counts, *rare)

    def draws(self, block: Block, seed: int, rarest: np.ndarray | float = np.inf) -> np.ndarray:
        """A row without a label is never drawn."""
        rate = np.append(self.by_class, 0)[block.label] * np.maximum(self.rare_below / rarest, 1)
        return uniform(block.row, seed, "sample") < rate

    def within(self, other: Rates) -> bool:
        """Whether the other sample holds all the rows of this one."""
        return bool((self._extremes() <= other._extremes() * (1 + 1e-9)).all())

    def _extremes(self) -> np.ndarray:
        """Each class's rate in a common category, and in the rarest."""
        most = max(self.rare_below / self.smallest_category, 1)
        return np.minimum([self.by_class, most * self.by_class], 1)
