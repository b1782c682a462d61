"""What is known of a row before its features: its class, its unit and its fold."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from noisefilter.encoding.block import Block
from noisefilter.encoding.columns import Roles
from noisefilter.encoding.hashing import MISSING
from noisefilter.encoding.survey import class_numbers, group_keys
from noisefilter.randomness import scramble


@dataclass(frozen=True)
class RowEncoder:
    roles: Roles
    classes: pa.Array
    listed_groups: np.ndarray | None
    n_folds: int
    seed: int

    def encode(self, batch: pa.RecordBatch, first_row: int) -> Block:
        """A block that has no features yet."""
        row = np.arange(first_row, first_row + len(batch))
        unit = scramble(row, self.seed, "unit")
        # Each run of n_folds rows is dealt one to a fold, so folds are even whatever the order.
        first_turn = scramble(row // self.n_folds, self.seed, "fold") >> np.uint64(1)
        turn = first_turn + row.astype(np.uint64)
        if self.roles.group is not None:
            keys = group_keys(batch, self.roles)
            unit = np.where(keys == MISSING, unit, scramble(keys, self.seed, "group"))
            turn = np.where(keys == MISSING, turn, self._turn_of_group(unit))
        label = class_numbers(batch[str(self.roles.label)], self.classes)
        fold = (turn % np.uint64(self.n_folds)).astype(np.int32)
        return Block(row, label, unit, fold, np.empty((len(row), 0)))

    def _turn_of_group(self, unit: np.ndarray) -> np.ndarray:
        if self.listed_groups is None:
            return unit
        # Left to chance, a few groups could all fall into one fold.
        in_order = np.sort(scramble(self.listed_groups, self.seed, "group"))
        return np.searchsorted(in_order, unit).astype(np.uint64)
