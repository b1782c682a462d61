"""The shapes that an element of an RDD may have."""

from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import Any

import numpy as np

from noisefilter.errors import InputError


class NoisyPair(tuple[Any, Any]):
    """A `(label, features)` pair that remembers the label it had before `add_noise`."""

    true_label: Any


def label_and_features(element: Any, labelled: bool = True) -> tuple[Any, Any]:
    """Take an element apart. Where no label is needed, bare features will do."""
    if hasattr(element, "features"):
        return getattr(element, "label", None), element.features
    if isinstance(element, tuple | list) and len(element) == 2:
        label, features = element
        if hasattr(features, "__len__") or (features is None and labelled):
            return label, features
    if not labelled:
        return None, element
    raise InputError(
        f"An RDD must hold LabeledPoints or (label, features) pairs; got {element!r:.80}."
    )


def dense_points(elements: list[Any]) -> tuple[Sequence[Any], np.ndarray] | None:
    """The labels and features, if all elements are plain dense `LabeledPoint`s of one length."""
    if _kinds(elements) != {"pyspark.mllib.regression.LabeledPoint"}:
        return None
    vectors = [point.features for point in elements]
    if _kinds(vectors) != {"pyspark.mllib.linalg.DenseVector"}:
        return None
    rows = [vector.array for vector in vectors]
    if len(set(map(len, rows))) > 1 or not len(rows[0]):
        return None
    return [point.label for point in elements], np.array(rows)


def _kinds(values: list[Any]) -> set[str]:
    return {f"{kind.__module__}.{kind.__name__}" for kind in set(map(type, values))}


def with_label(element: Any, new: Any, keep_true_label: bool) -> Any:
    """A copy of the element under the label `new`, or under its own where that is None."""
    if new is None and not keep_true_label:
        return element
    given, features = label_and_features(element)
    label = given if new is None else type(given)(new) if isinstance(given, int | float) else new
    truth = given if keep_true_label else getattr(element, "true_label", None)
    if hasattr(element, "__fields__"):  # a Row
        fields = element.asDict() | {"label": label}
        return type(element)(**fields, **({"true_label": truth} if keep_true_label else {}))
    if hasattr(element, "_replace") and not keep_true_label:
        return element._replace(
            **{"label" if hasattr(element, "label") else element._fields[0]: label}
        )
    if isinstance(element, tuple | list):
        if not keep_true_label and not isinstance(element, NoisyPair):
            return type(element)((label, features))
        changed: Any = NoisyPair((label, features))
    elif keep_true_label and type(element).__name__ == "LabeledPoint":
        changed = noisy_point(label, features, truth)
    else:
        changed = copy(element)
        changed.label = label
    if keep_true_label or truth is not None:
        changed.true_label = truth
    return changed


def noisy_point(label: float, features: Any, true_label: Any) -> Any:
    """A `LabeledPoint` that keeps `true_label` when it is pickled."""
    point = _noisy_point_class()(label, features)
    point.true_label = true_label
    return point


@cache
def _noisy_point_class() -> Any:
    from pyspark.mllib.regression import LabeledPoint  # slow to import, and pairs do without

    class NoisyPoint(LabeledPoint):
        true_label: float

        def __reduce__(self) -> Any:
            return noisy_point, (self.label, self.features, self.true_label)

    return NoisyPoint
