"""The rows whose labels a person has checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from noisefilter.data.block import Block


class Round(NamedTuple):
    """Rows that were picked for checking in one way."""

    row: np.ndarray
    given: np.ndarray
    shown: np.ndarray
    """The class that was checked. It differs from `given` if the data was corrected since."""
    checked: np.ndarray
    chance: np.ndarray
    """That of being picked, or NaN throughout."""
    complete: bool = False
    """Whether these are known to be all the rows that were picked."""

    def take(self, rows: np.ndarray) -> Round:
        return self._replace(**{name: getattr(self, name)[rows] for name in self._fields[:-1]})


@dataclass(frozen=True)
class Checks:
    """All checked rows, in order."""

    row: np.ndarray
    given: np.ndarray
    checked: np.ndarray

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> Checks:
        """No row is in two rounds."""
        parts = (np.array([one.row, one.given, one.checked]) for one in rounds)
        table = np.hstack([np.empty((3, 0), int), *parts])
        return cls(*table[:, table[0].argsort()])

    def __len__(self) -> int:
        return len(self.row)

    @property
    def n_wrong(self) -> int:
        return int(np.count_nonzero((self.given != self.checked) & (self.given >= 0)))

    def recount(self, given_counts: np.ndarray) -> np.ndarray:
        """The rows that train each class. One that loses them all counts as having one."""
        n_classes = len(given_counts)
        lost = np.bincount(self.given[self.given >= 0], minlength=n_classes)
        return (given_counts - lost + np.bincount(self.checked, minlength=n_classes)).clip(1)

    def holds(self, row: np.ndarray) -> np.ndarray:
        return self._find(row)[0]

    def checked_labels(self, row: np.ndarray, label: np.ndarray) -> np.ndarray:
        return self._overwritten(row, label, self.checked)

    def as_checked(self, block: Block) -> Block:
        return replace(block, label=self.checked_labels(block.row, block.label))

    def as_given(self, block: Block) -> Block:
        return replace(block, label=self._overwritten(block.row, block.label, self.given))

    def _find(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not len(self):
            return np.zeros(len(row), bool), self.row
        at = np.searchsorted(self.row, row).clip(max=len(self) - 1)
        return (found := self.row[at] == row), at[found]

    def _overwritten(self, row: np.ndarray, label: np.ndarray, new: np.ndarray) -> np.ndarray:
        found, at = self._find(row)
        if len(at):
            label = label.copy()
            label[found] = new[at]
        return label


def without_repeats(rounds: Sequence[Round]) -> list[Round]:
    """A row stays in the first round that has it, under the label that the last one gave it."""
    kept: list[Round] = []
    for later in rounds:
        newer, fresh = Checks.of([later]), ~Checks.of(kept).holds(later.row)
        kept = [r._replace(checked=newer.checked_labels(r.row, r.checked)) for r in kept]
        kept += [later.take(fresh)] if fresh.any() else []
    return kept
