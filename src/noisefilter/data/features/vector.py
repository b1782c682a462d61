"""Arrays of numbers, and dense or sparse ML vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from noisefilter.data.features.base import Feature
from noisefilter.data.features.number import NumberFeature
from noisefilter.data.vectors import VECTOR, Vectors, from_matrix, is_vector
from noisefilter.errors import InputError
from noisefilter.storage import stored


@stored("vector")
@dataclass(frozen=True)
class VectorFeature(Feature):
    kind = "vector"

    @classmethod
    def reads(cls, column: pa.DataType) -> bool:
        if types.is_list(column) or types.is_large_list(column) or types.is_fixed_size_list(column):
            return NumberFeature.reads(column.value_type)
        return is_vector(column)

    @classmethod
    def measure(cls, column: pa.Array) -> tuple[list[int], int]:
        vectors = Vectors(column)
        return np.unique(vectors.lengths).tolist(), int(np.count_nonzero(vectors.values))

    def condense(self, column: pa.Array, sparse: bool) -> pa.Array:
        return from_matrix(self.encode(column, sparse)) if sparse else column

    def encode(self, column: pa.Array, sparse: bool) -> Any:
        vectors = Vectors(column.cast(VECTOR) if types.is_null(column.type) else column)
        if len(other := vectors.lengths[vectors.lengths != self.width]):
            raise InputError(
                f"The model was trained on vectors of {self.width} numbers in {self.name!r}, "
                f"but one here has {other[0]}."
            )
        return vectors.to_sparse(self.width) if sparse else vectors.to_dense(self.width)

    def column_name(self, offset: int) -> str:
        return f"{self.name}[{offset}]"
