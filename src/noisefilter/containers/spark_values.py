"""Arrow's values as the Python values that Spark's own `collect` gives, where it can give any."""

from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql.types import (
    ArrayType,
    DataType,
    MapType,
    NumericType,
    Row,
    StringType,
    StructType,
    UserDefinedType,
)


def python_value(value: pa.Scalar, kind: DataType) -> Any:
    if not value.is_valid:
        return None
    if isinstance(kind, UserDefinedType):
        return kind.deserialize(python_value(value, kind.sqlType()))
    if isinstance(kind, StructType):
        return Row(*kind.names)(*(python_value(value[at], f.dataType) for at, f in enumerate(kind)))
    if isinstance(kind, ArrayType) and not isinstance(kind.elementType, NumericType):
        return [python_value(element, kind.elementType) for element in value.values]
    if isinstance(kind, MapType):
        keys = (python_value(entry[0], kind.keyType) for entry in value.values)
        values = (python_value(entry[1], kind.valueType) for entry in value.values)
        return {
            str(k) if isinstance(k, list | dict) else k: v
            for k, v in zip(keys, values, strict=True)
        }
    if isinstance(kind, StringType):
        return value.as_buffer().to_pybytes().decode(errors="replace")
    if pa.types.is_timestamp(value.type) or pa.types.is_date(value.type):
        try:
            return kind.fromInternal(value.value)
        except (ValueError, OverflowError):  # at or beyond the ends of Python's calendar
            return np.datetime64(value.value, getattr(value.type, "unit", "D"))
    return value.as_py()
