"""Numbers and booleans."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from noisefilter.data.features.base import Feature, as_floats
from noisefilter.storage import stored

MIN_ID_STEPS = 30


@stored("number")
@dataclass(frozen=True)
class NumberFeature(Feature):
    kind = "number"
    origin: int = 0
    """Taken off whole numbers and decimals that are too large for float64 to tell apart."""

    @classmethod
    def reads(cls, column: pa.DataType) -> bool:
        tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal
        return types.is_null(column) or any(test(column) for test in tests)

    def looks_like_id(self, sample: pa.Array) -> bool:
        """Distinct whole numbers that only rise or fall, or lie too close to be so by chance."""
        whole = types.is_integer(sample.type)
        if whole:
            values = sample.drop_null().to_numpy()
        else:
            values = self.fitted(sample).encode(sample, sparse=False)[:, 0]
        values = values[np.isfinite(values)]
        if len(values) <= max(len(sample) // 2, 2) or not (whole or _all_whole(values)):
            return False
        if (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all():
            return True
        gaps = np.diff(np.sort(values))
        # Measurements tie about half as often as they lie one step apart.
        return bool(gaps.min() > 0 and np.count_nonzero(gaps == gaps.min()) >= MIN_ID_STEPS)

    def fitted(self, sample: pa.Array) -> Self:
        if not (_is_exact(sample.type) and len(known := sample.drop_null())):
            return self
        middle = len(known) // 2
        median = int(known[pc.partition_nth_indices(known, middle)[middle].as_py()].as_py())
        return replace(self, origin=median if abs(median) > 2**52 else 0)

    def encode(self, column: pa.Array, sparse: bool) -> np.ndarray:
        if self.origin and _is_exact(column.type):
            exact = pa.decimal256(75, getattr(column.type, "scale", 0))
            return as_floats(pc.subtract(column.cast(exact), pa.scalar(self.origin, exact)))
        return as_floats(column) - self.origin

    @property
    def is_plain(self) -> bool:
        return not self.origin


def _is_exact(column: pa.DataType) -> bool:
    return types.is_integer(column) or types.is_decimal128(column) or types.is_decimal256(column)


def _all_whole(values: np.ndarray) -> bool:
    return all(bool((part == np.rint(part)).all()) for part in (values[:16], values))
