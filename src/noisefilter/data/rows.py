"""What is known of a row beside its features: its class, its source, its unit and its fold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.data.block import Block
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import Roles
from noisefilter.data.copies.keys import Copies
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.folds import Folds
from noisefilter.data.hashing import MISSING, hash_keys
from noisefilter.data.labels import class_numbers
from noisefilter.data.sources import Sources
from noisefilter.storage import stored


@stored("RowEncoder")
@dataclass(frozen=True)
class RowEncoder:
    label: str
    group: str | None
    classes: pa.Array
    folds: Folds
    copies: Copies | None = None
    """Without it, a row that has no group is dealt by its number."""
    sources: Sources | None = None

    @classmethod
    def of(cls, roles: Roles, classes: pa.Array, folds: Folds) -> RowEncoder:
        group = None if roles.group is None else str(roles.group)
        return cls(str(roles.label), group, classes, folds)

    def encode(self, batch: pa.RecordBatch, first_row: int, features: Any = None) -> Block:
        """The features may be left out only as long as there are no `copies`."""
        row = np.arange(first_row, first_row + len(batch))
        key = None if self.copies is None else self.copies.keys(features)
        if self.group is not None:
            group = hash_keys(batch[self.group])
            key = group if key is None else np.where(group == MISSING, key, group)
        return Block(
            row,
            class_numbers(batch[self.label], self.classes),
            *self.folds.deal(row, key),
            features=np.empty((len(row), 0)) if features is None else features,
            source=None if self.sources is None else self.sources.numbers(batch),
        )


def encode_block(rows: RowEncoder, features: FeatureEncoder, chunk: Chunk) -> Block:
    batch = chunk.batch
    block = rows.encode(batch, chunk.first_row, features.encode(features.condense(batch)))
    return replace(block, origin=replace(chunk, columns=batch, elements=b""))
