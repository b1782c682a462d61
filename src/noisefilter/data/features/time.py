"""Dates, times of day, timestamps and durations, in seconds."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import types

from noisefilter.data.features.base import Feature, as_floats
from noisefilter.storage import stored

TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


@stored("time")
@dataclass(frozen=True)
class TimeFeature(Feature):
    kind = "time"

    @classmethod
    def reads(cls, column: pa.DataType) -> bool:
        tests = types.is_timestamp, types.is_date, types.is_time, types.is_duration
        return any(test(column) for test in tests)

    def encode(self, column: pa.Array, sparse: bool) -> np.ndarray:
        if types.is_date(column.type) or types.is_null(column.type):
            column = column.cast(pa.timestamp("ms"))
        elif types.is_time(column.type):
            column = column.cast(pa.time64("ns"))
        return as_floats(column.cast(pa.int64())) / TICKS_A_SECOND[column.type.unit]
