"""The kinds of data that users hand in, and get back."""

import sys
from typing import Any

from noisefilter.containers.base import Container
from noisefilter.errors import InputError


def open_container(data: Any) -> Container:
    """Wrap the user's data. A library is imported only if the data belongs to it."""
    if _is_instance(data, "pandas", "DataFrame"):
        from noisefilter.containers.pandas_frame import PandasFrame

        return PandasFrame(data)
    if _is_instance(data, "pyspark.sql.connect.dataframe", "DataFrame"):
        raise InputError(
            "This is a Spark Connect DataFrame, and Spark Connect has no RDDs. "
            "Use a classic SparkSession, or pass data.toPandas()."
        )
    if _is_instance(data, "pyspark.sql", "DataFrame"):
        from noisefilter.containers.spark_frame import SparkFrame

        return SparkFrame(data)
    if _is_instance(data, "pyspark", "RDD"):
        from noisefilter.containers.spark_rdd import SparkRDD

        return SparkRDD(data)
    raise InputError(
        f"Expected an RDD, a Spark DataFrame or a pandas DataFrame; got {type(data).__name__}."
    )


def _is_instance(data: Any, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
