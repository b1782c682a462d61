"""How rows are dealt into folds, and how a fold is held out of training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.hashing import MISSING
from noisefilter.data.numbering import NumberedRows
from noisefilter.errors import InputError
from noisefilter.randomness import scramble
from noisefilter.storage import stored

NO_FOLD = -1


@stored("Folds")
@dataclass(frozen=True)
class Folds:
    n_folds: int | None
    """None: learners train on all rows, and leave out the unit that they judge if they can."""
    seed: int
    listed_groups: np.ndarray | None = None
    """The hashes of all groups, where they are few."""

    def check_enough(self, rows: NumberedRows) -> None:
        n_folds, groups, survey = self.n_folds, self.listed_groups, rows.survey
        # Rows without a group make up for missing groups only if they can fill a fold.
        need_groups = survey.n_ungrouped < rows.n_rows / (n_folds or 2)
        for count, what in (
            (survey.labels.total(), "labelled rows"),
            (
                len(groups) if groups is not None and need_groups else None,
                f"groups in {rows.roles.group!r}",
            ),
        ):
            if count is not None and count < (n_folds or 2):
                needs = f"{n_folds} folds need {n_folds}" if n_folds else "holding one out needs 2"
                raise InputError(f"There are only {count} {what}, and {needs}.")

    def deal(self, row: np.ndarray, group: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's unit and fold, from its number and the hash of its group or its copies."""
        n_folds, unit = self.n_folds or 1, scramble(row, self.seed, "unit")
        # Each run of n_folds rows is dealt one to a fold, so folds are even whatever the order.
        first_turn = scramble(row // n_folds, self.seed, "fold") >> np.uint64(1)
        turn = first_turn + row.astype(np.uint64)
        if group is not None:
            unit = np.where(group == MISSING, unit, scramble(group, self.seed, "group"))
            turn = np.where(group == MISSING, turn, self._turn_of_group(unit))
        return unit, (turn % np.uint64(n_folds)).astype(np.int32)

    @property
    def held_out(self) -> Sequence[int]:
        """For each model that a learner trains, the fold that it must not see."""
        return range(self.n_folds) if self.n_folds else [NO_FOLD]

    @staticmethod
    def training_rows(block: Block, held_out: int | np.ndarray) -> np.ndarray:
        """The positions of the rows outside one fold, or outside several."""
        return np.flatnonzero(~np.isin(block.fold, held_out))

    def training_sums(self, by_fold: np.ndarray) -> np.ndarray:
        """Turn each fold's own counts, in place, into those of all the other folds."""
        if self.n_folds:
            np.subtract(by_fold.sum(axis=0, dtype=by_fold.dtype), by_fold, out=by_fold)
        return by_fold

    def held_out_by_member(self, n_judges: int, share_needed: float = 1) -> np.ndarray:
        """Folds × members of an ensemble, such that `n_judges` members never see a given fold.

        A member that needs only a share of the rows trains on no more folds than hold that share.
        It judges all the rest, so large data needs fewer members in all.
        """
        if self.n_folds is None:
            return np.zeros((1, n_judges), bool)
        n_seen = min(ceil(share_needed * self.n_folds), self.n_folds - 1)
        folds = np.arange(self.n_folds)
        first_seen = np.repeat(folds, ceil(n_judges / (self.n_folds - n_seen)))
        return (folds[:, None] - first_seen) % self.n_folds >= n_seen

    def _turn_of_group(self, unit: np.ndarray) -> np.ndarray:
        if self.listed_groups is None:
            return unit
        # Left to chance, a few groups could all fall into one fold.
        in_order = np.sort(scramble(self.listed_groups, self.seed, "group"))
        return np.searchsorted(in_order, unit).astype(np.uint64)
