"""Spark's types in Arrow, and stand-ins for the few that cannot cross to Python as they are."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import (
    ArrayType,
    DataType,
    IntegerType,
    MapType,
    NullType,
    StringType,
    StructField,
    StructType,
)

TAKES_TIMEZONE = "timezone" in inspect.signature(to_arrow_type).parameters  # not in PySpark 3.5
STAND_INS = {"YearMonthIntervalType": IntegerType(), "CalendarIntervalType": StringType()}
"""Spark casts to each of these and back without loss."""
VOID = NullType()
EMPTY = ArrayType(VOID, False), MapType(VOID, VOID, False)


def arrow_type(spark_type: DataType) -> pa.DataType:
    zone: dict[str, Any] = {"timezone": "UTC"} if TAKES_TIMEZONE else {}
    return to_arrow_type(spark_type, **zone)


def with_stand_ins(kind: Any, crossing: bool = True) -> Any:
    """The type as which values of this one cross, or else the one as which they can come back.

    Both are mostly the type itself. Arrow has no column of nulls that may not be null, which is
    what the elements of `array()` and the keys of `map()` are.
    """
    inner = partial(with_stand_ins, crossing=crossing)
    if isinstance(kind, ArrayType):
        return ArrayType(inner(kind.elementType), kind.containsNull or kind.elementType == VOID)
    if isinstance(kind, MapType):
        key = StringType() if kind.keyType == VOID else inner(kind.keyType)
        return MapType(key, inner(kind.valueType), kind.valueContainsNull or kind.valueType == VOID)
    if isinstance(kind, StructType):
        numbered = crossing and len(set(kind.names)) < len(kind)
        return StructType(
            [
                StructField(
                    str(at) if numbered else f.name, inner(f.dataType), f.nullable, f.metadata
                )
                for at, f in enumerate(kind)
            ]
        )
    return STAND_INS.get(type(kind).__name__, kind) if crossing else kind


def cast(frame: DataFrame, have: StructType, wanted: StructType) -> DataFrame:
    """Column by column, whatever their names."""
    if have == wanted:
        return frame
    names = [f"c{at}" for at in range(len(have))]
    plain = frame.toDF(*names).selectExpr(*map(_empty_again, names, wanted))
    columns = []
    for name, old, new in zip(names, have, wanted, strict=True):
        column = plain[name]
        if old != new and new.dataType not in EMPTY:
            column = column.cast(with_stand_ins(new.dataType, crossing=False))
        columns.append(column.alias(new.name, metadata=new.metadata))
    return plain.select(columns)


def _empty_again(name: str, wanted: StructField) -> str:
    """No cast leads to the types that can only be empty."""
    if wanted.dataType not in EMPTY:
        return name
    empty = f"{wanted.dataType.typeName()}()"
    return (
        f"IF({name} IS NULL, NULL, {empty}) AS {name}" if wanted.nullable else f"{empty} AS {name}"
    )
