"""What a kind of feature does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Feature(ABC):
    """One of the user's columns, and how it becomes columns of the feature matrix.

    A column is first condensed, to a bounded size a row. A condensed sample fits the feature,
    which then encodes any condensed column.
    """

    kind: ClassVar[str]
    """What the column holds, in a word for messages."""
    name: str
    width: int = 1

    @classmethod
    @abstractmethod
    def reads(cls, column: pa.DataType) -> bool: ...

    @classmethod
    def measure(cls, column: pa.Array) -> tuple[list[int], int] | None:
        """Where the rows set the width: their lengths, and how many numbers are not zero."""
        return None

    def condense(self, column: pa.Array, sparse: bool) -> pa.Array:
        return column

    def looks_like_id(self, sample: pa.Array) -> bool:
        return False

    def fitted(self, sample: pa.Array) -> Self:
        return self

    @abstractmethod
    def encode(self, column: pa.Array, sparse: bool) -> Any:
        """Rows × width in float64, with NaN for what is missing. It may be CSR if `sparse`."""

    @property
    def is_plain(self) -> bool:
        """Whether its numbers go into the matrix as they stand."""
        return False

    @property
    def n_codes(self) -> int:
        """How many codes a categorical feature has, and 0 for any other."""
        return 0

    def column_name(self, offset: int) -> str:
        return self.name


def as_floats(column: pa.Array) -> np.ndarray:
    """Rows × 1."""
    return column.cast(pa.float64(), safe=False).to_numpy(False)[:, None]
