"""Numbers and booleans."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from noisefilter.data.features.base import Feature, as_floats
from noisefilter.storage import stored


@stored("number")
@dataclass(frozen=True)
class NumberFeature(Feature):
    kind = "number"
    origin: int = 0
    """Taken off whole numbers that are too large for float64 to tell apart."""

    @classmethod
    def reads(cls, column: pa.DataType) -> bool:
        tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal
        return types.is_null(column) or any(test(column) for test in tests)

    def looks_like_id(self, sample: pa.Array) -> bool:
        """All-distinct whole numbers that only rise or only fall."""
        whole = types.is_integer(sample.type)
        values = sample.drop_null().to_numpy() if whole else as_floats(sample)[:, 0]
        values = values[values == values]
        ordered = (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()
        return bool(ordered and len(values) > max(len(sample) // 2, 2) and (values % 1 == 0).all())

    def fitted(self, sample: pa.Array) -> Self:
        if not (types.is_integer(sample.type) and len(known := sample.drop_null().to_numpy())):
            return self
        median = int(np.partition(known, len(known) // 2)[len(known) // 2])
        return replace(self, origin=median if abs(median) > 2**52 else 0)

    def encode(self, column: pa.Array, sparse: bool) -> np.ndarray:
        if self.origin and types.is_integer(column.type):
            exact = pa.decimal128(21, 0)
            return as_floats(pc.subtract(column.cast(exact), pa.scalar(self.origin, exact)))
        return as_floats(column) - self.origin

    @property
    def is_plain(self) -> bool:
        return not self.origin
