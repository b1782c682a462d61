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
    return [point.label for point in elements], np.concatenate(rows).reshape(len(rows), -1)


def _kinds(values: list[Any]) -> set[str]:
    return {f"{kind.__module__}.{kind.__name__}" for kind in set(map(type, values))}


def with_label(element: Any, new: Any) -> Any:
    """A copy of the element under the label `new`, or the element itself where that is None."""
    if new is None:
        return element
    given, features = label_and_features(element)
    label = type(given)(new) if isinstance(given, int | float) else new
    if hasattr(element, "__fields__"):  # a Row
        return type(element)(**element.asDict() | {"label": label})
    if hasattr(element, "_replace"):  # a named tuple
        field = "label" if hasattr(element, "label") else element._fields[0]
        return element._replace(**{field: label})
    if isinstance(element, NoisyPair):
        return _remembering(NoisyPair((label, features)), element.true_label)
    if isinstance(element, tuple | list):
        return type(element)((label, features))
    changed = copy(element)
    changed.label = label
    return changed


def with_planted_label(element: Any, new: Any) -> Any:
    """As `with_label`, and the former label becomes `true_label`."""
    truth, _ = label_and_features(element)
    changed = with_label(element, new)
    if hasattr(changed, "__fields__"):
        return type(changed)(**changed.asDict(), true_label=truth)
    if isinstance(changed, tuple | list):
        return _remembering(NoisyPair(label_and_features(changed)), truth)
    if type(changed).__name__ == "LabeledPoint":
        return noisy_point(changed.label, changed.features, truth)
    return _remembering(copy(changed), truth)


def _remembering(element: Any, true_label: Any) -> Any:
    element.true_label = true_label
    return element


def noisy_point(label: float, features: Any, true_label: Any) -> Any:
    """A `LabeledPoint` that keeps `true_label` when it is pickled."""
    return _remembering(_noisy_point_class()(label, features), true_label)


@cache
def _noisy_point_class() -> Any:
    from pyspark.mllib.regression import LabeledPoint  # slow to import, and pairs do without

    class NoisyPoint(LabeledPoint):
        true_label: float

        def __reduce__(self) -> Any:
            return noisy_point, (self.label, self.features, self.true_label)

    return NoisyPoint
