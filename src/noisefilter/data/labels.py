"""Columns of labels, whatever their type, as counts and as class numbers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.data.objects import OBJECT, needs_object_type, object_array


def known_labels(column: pa.Array) -> pa.Array:
    """The column's plain values, with null for NaN."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    return column


def count_labels(column: pa.Array) -> Counter[Any]:
    labels = known_labels(column).drop_null()
    values, counts = pc.value_counts(_storage(labels)).flatten()
    counted: Counter[Any] = Counter()
    for value, count in zip(values.cast(labels.type).to_pylist(), counts.to_pylist(), strict=True):
        counted[value] += count  # 0.0 and -0.0 are two values to Arrow
    return counted


def label_array(labels: Sequence[Any], kind: pa.DataType | None = None) -> pa.Array:
    """Python values as an array of the given type, or else of the one that holds them."""
    if kind != OBJECT and not any(map(needs_object_type, labels if kind is None else ())):
        return pa.array(labels, getattr(kind, "value_type", kind), from_pandas=True)
    return object_array(labels)


def class_numbers(column: pa.Array, classes: pa.Array) -> np.ndarray:
    """Each label's position among the classes, and -1 for a row without a label."""
    labels = known_labels(column)
    if OBJECT in (labels.type, classes.type):
        labels, classes = _as_object_text(labels), _as_object_text(classes)
    numbers = pa.types.is_integer(labels.type) or pa.types.is_floating(labels.type)
    if numbers and labels.type != classes.type and pa.types.is_integer(classes.type):
        # New rows may bring a label that the classes' type cannot hold.
        whole = pa.types.is_integer(labels.type)
        classes = classes.cast(pa.decimal128(20, 0) if whole else pa.float64(), safe=False)
    labels = labels.cast(classes.type)
    if pa.types.is_floating(classes.type):
        labels, classes = pc.add(labels, 0.0), pc.add(classes, 0.0)  # -0.0 becomes 0.0
    return pc.index_in(labels, classes).fill_null(-1).to_numpy(False, writable=True)


def _storage(column: pa.Array) -> pa.Array:
    return column.storage if column.type == OBJECT else column


def _as_object_text(column: pa.Array) -> pa.Array:
    return _storage(column if column.type == OBJECT else object_array(column.to_pylist()))
