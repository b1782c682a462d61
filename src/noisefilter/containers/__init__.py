"""The kinds of data that users hand in, and get back."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

from noisefilter.errors import InputError

if TYPE_CHECKING:  # workers that only pack rows are spared its import of Numba
    from noisefilter.containers.base import Container

HOW_TO_JOIN = "On Spark, {} must name a column, since rows have no position to match an array by."


class RoleColumns(NamedTuple):
    """For each part that a column can play, what stands for it in the container."""

    label: Any = None
    group: Any = None
    source: Any = None
    checked: Any = None
    probabilities: Any = None


def open_container(data: Any, label: Any = None, **others: Any) -> tuple[Container, RoleColumns]:
    """Wrap the user's data. A library is imported only if the data belongs to it.

    In memory, `label` and the other fields of `RoleColumns` may be arrays with a value for each
    row. Each becomes a column, whose name is returned. Anything else is returned as it came.
    The pair `(X, y)` stands for `X` with the label `y`.
    """
    if isinstance(data, tuple) and len(data) == 2 and hasattr(data[0], "shape"):
        data, label = data
    given = RoleColumns(label, **others)
    arrays = {role: value for role, value in given._asdict().items() if _is_array(role, value)}
    container = _on_spark(data)
    if container is None:
        from noisefilter.containers.arrays import with_arrays

        container, names = with_arrays(_in_memory(data), arrays, label is not None)
        given = given._replace(**names)
    elif arrays:
        raise InputError(HOW_TO_JOIN.format(next(iter(arrays))))
    elif computed_column := getattr(container, "computed_column", None):
        functions = {role: f for role, f in others.items() if role != "group" and callable(f)}
        given = given._replace(**{role: computed_column(role, f) for role, f in functions.items()})
    keys = given.label, given.group, given.source, given.checked
    container.key_columns = [name for name in keys if isinstance(name, str | int | tuple)]
    return container, given


def _on_spark(data: Any) -> Container | None:
    if _is_instance(data, "pyspark.sql.connect.dataframe", "DataFrame"):
        from noisefilter.containers.spark_frame import SparkFrame
        from noisefilter.engines.connect import ConnectEngine

        return SparkFrame(data, ConnectEngine(data.sparkSession))
    if _is_instance(data, "pyspark.sql", "DataFrame"):
        from noisefilter.containers.classic_frame import ClassicFrame

        return ClassicFrame(data)
    if _is_instance(data, "pyspark", "RDD"):
        from noisefilter.containers.spark_rdd import SparkRDD

        return SparkRDD(data)
    return None


def _in_memory(data: Any) -> Any:
    if _is_instance(data, "pandas", "DataFrame"):
        from noisefilter.containers.pandas_frame import PandasFrame

        return PandasFrame(data)
    if _is_instance(data, "pyarrow", "Table") or _is_instance(data, "pyarrow", "RecordBatch"):
        from noisefilter.containers.arrow_table import ArrowTable

        return ArrowTable(data)
    if _is_instance(data, "polars", "DataFrame"):
        from noisefilter.containers.polars_frame import PolarsFrame

        return PolarsFrame(data)
    if _is_instance(data, "polars", "LazyFrame"):
        raise InputError("This is a Polars LazyFrame. Pass data.collect().")
    if _is_instance(data, "pyspark.pandas", "DataFrame"):
        raise InputError("This is a pandas-on-Spark DataFrame. Pass data.to_spark().")
    if isinstance(data, list) or hasattr(data, "__array__") or hasattr(data, "tocsr"):
        from noisefilter.containers.matrix import open_matrix

        return open_matrix(data)
    raise InputError(
        "Expected a pandas, Polars or Spark DataFrame, an Arrow table, an RDD, or a NumPy or "
        f"SciPy matrix; got {type(data).__name__}."
    )


def _is_array(role: str, value: Any) -> bool:
    if role == "checked" and hasattr(value, "columns"):  # a review sheet
        return False
    if role == "probabilities" and isinstance(value, list):  # may name columns
        return any(isinstance(row, list | tuple) or getattr(row, "ndim", 0) for row in value[:1])
    if role == "probabilities" and getattr(value, "ndim", 2) == 1 and value.dtype.kind in "OU":
        return not isinstance(next(iter(value), ""), str)
    is_sequence = isinstance(value, list | range) or hasattr(type(value), "__array__")
    return is_sequence and getattr(value, "ndim", 1) > 0


def _is_instance(data: Any, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
