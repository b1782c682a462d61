"""Labels that Arrow cannot compute on: periods, intervals, UUIDs and integers beyond 64 bits.

Each is held as JSON text in a column of the type `OBJECT`, which gives the value itself back.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import lru_cache
from numbers import Integral
from typing import Any
from uuid import UUID

import pyarrow as pa


class ObjectScalar(pa.ExtensionScalar):
    def as_py(self, **options: Any) -> Any:
        return None if self.value is None else _parse(self.value.as_py())


class ObjectType(pa.ExtensionType):
    def __init__(self) -> None:
        super().__init__(pa.string(), "noisefilter.object")

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, serialized: bytes) -> ObjectType:
        return cls()

    def __arrow_ext_scalar_class__(self) -> type:
        return ObjectScalar

    def __hash__(self) -> int:
        return hash(self.extension_name)


OBJECT = ObjectType()
pa.register_extension_type(OBJECT)


def needs_object_type(value: Any) -> bool:
    if isinstance(value, int):
        return not -(2**63) <= value < 2**63
    return isinstance(value, UUID) or _pandas_class(value) in ("Period", "Interval")


def object_array(values: Iterable[Any]) -> pa.Array:
    texts = [None if value is None else json.dumps(_describe(value)) for value in values]
    return OBJECT.wrap_array(pa.array(texts, pa.string()))


def as_feature(objects: pa.Array) -> pa.Array:
    """Integers as floats, periods as the times at which they start, and the rest as text."""
    coded = objects.storage.dictionary_encode()
    values = [_parse(text) for text in coded.dictionary.to_pylist()]
    if values and all(isinstance(value, int) for value in values):
        return pa.array([float(str(value)) for value in values]).take(coded.indices)
    if values and all(_pandas_class(value) == "Period" for value in values):
        starts = [value.asfreq("s", "start").ordinal for value in values]
        return pa.array(starts, pa.timestamp("s")).take(coded.indices)
    return pa.array(map(str, values), pa.string()).take(coded.indices)


def _pandas_class(value: Any) -> str | None:
    """Its name, found without importing pandas."""
    return type(value).__name__ if type(value).__module__.startswith("pandas") else None


def _describe(value: Any) -> Any:
    match _pandas_class(value):
        case "Period":
            return ["period", value.ordinal, value.freqstr]
        case "Interval":
            return ["interval", _describe(value.left), _describe(value.right), value.closed]
        case "Timestamp":
            return ["timestamp", value.isoformat(), value.tz and str(value.tz)]
        case "Timedelta":
            return ["timedelta", value.isoformat()]
    if isinstance(value, UUID):
        return ["uuid", value.hex]
    if isinstance(value, Integral):
        return int(value)
    return value if isinstance(value, str) else float(value)


@lru_cache(8_192)
def _parse(text: str) -> Any:
    return _rebuild(json.loads(text))


def _rebuild(described: Any) -> Any:
    if not isinstance(described, list):
        return described
    if described[0] == "uuid":
        return UUID(described[1])
    import pandas as pd

    match described:
        case ["period", ordinal, frequency]:
            return pd.Period(ordinal=ordinal, freq=frequency)
        case ["interval", left, right, closed]:
            return pd.Interval(_rebuild(left), _rebuild(right), closed)
        case ["timestamp", moment, zone]:
            return pd.Timestamp(moment).tz_convert(zone) if zone else pd.Timestamp(moment)
    return pd.Timedelta(described[1])
