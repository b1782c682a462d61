"""What is known of a row before its features: its class, its unit and its fold."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from noisefilter.data.block import Block
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import Roles
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.folds import Folds
from noisefilter.data.hashing import hash_keys
from noisefilter.data.labels import class_numbers
from noisefilter.storage import stored


@stored("RowEncoder")
@dataclass(frozen=True)
class RowEncoder:
    label: str
    group: str | None
    classes: pa.Array
    folds: Folds

    @classmethod
    def of(cls, roles: Roles, classes: pa.Array, folds: Folds) -> RowEncoder:
        return cls(
            str(roles.label), None if roles.group is None else str(roles.group), classes, folds
        )

    def encode(self, batch: pa.RecordBatch, first_row: int) -> Block:
        """A block that has no features yet."""
        row = np.arange(first_row, first_row + len(batch))
        unit, fold = self.folds.deal(row, hash_keys(batch[self.group]) if self.group else None)
        label = class_numbers(batch[self.label], self.classes)
        return Block(row, label, unit, fold, np.empty((len(row), 0)))


def encode_block(rows: RowEncoder, features: FeatureEncoder, chunk: Chunk) -> Block:
    batch = chunk.batch
    return replace(
        rows.encode(batch, chunk.first_row),
        features=features.encode(features.condense(batch)),
        origin=replace(chunk, columns=batch, elements=b""),
    )
