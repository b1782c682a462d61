"""The shapes that an element of an RDD may have."""

from collections.abc import Sequence
from copy import copy, deepcopy
from functools import cache
from typing import Any

import numpy as np

from noisefilter.errors import InputError
from noisefilter.names import TRUE_LABEL


def label_and_features(element: Any, labelled: bool = True) -> tuple[Any, Any]:
    """Take an element apart. Where no label is needed, bare features will do."""
    at = _label_position(element)
    if hasattr(element, "features"):
        return getattr(element, "label", None) if at is None else element[at], element.features
    if at is not None and at < 2:
        label, features = element[at], element[1 - at]
        if hasattr(features, "__len__") or (features is None and labelled):
            return label, features
    if not labelled:
        return None, element
    raise InputError(
        f"An RDD must hold LabeledPoints or (label, features) pairs; got {element!r:.80}."
    )


def _label_position(element: Any) -> int | None:
    """In a tuple or list: the field `label`, or else the one of a pair that is not `features`."""
    if not isinstance(element, tuple | list):
        return None
    fields = list(getattr(element, "_fields", None) or getattr(element, "__fields__", ()))
    if "label" in fields and ("features" in fields or len(element) == 2 + (TRUE_LABEL in fields)):
        return fields.index("label")
    if len(element) == 2 or fields[2:] == [TRUE_LABEL]:
        return int(fields[:1] == ["features"])
    return None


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
    given, _ = label_and_features(element)
    label = type(given)(new) if isinstance(given, int | float | np.number) else new
    if (at := _label_position(element)) is None:
        changed = copy(element)
        object.__setattr__(changed, "label", label)  # also of a frozen dataclass
        return changed
    changed = _sequence_like(element, [*element[:at], label, *element[at + 1 :]])
    if hasattr(element, "plain_class"):
        changed.true_label = element.true_label
    return changed


def with_planted_label(element: Any, new: Any) -> Any:
    """As `with_label`, and the former label becomes `true_label`."""
    truth, _ = label_and_features(element)
    changed = with_label(element, new)
    if hasattr(changed, "__fields__"):  # a Row
        if TRUE_LABEL in changed.__fields__:
            raise InputError(
                f"The rows already have a field {TRUE_LABEL}. Rename or drop it first."
            )
        return type(changed)(*changed.__fields__, TRUE_LABEL)(*changed, truth)
    if isinstance(changed, tuple | list):
        return _noisy_sequence(getattr(changed, "plain_class", type(changed)), changed, truth)
    if type(changed).__name__ == "LabeledPoint":
        changed = _noisy_point_class()(changed.label, changed.features)
    changed = copy(changed)
    object.__setattr__(changed, TRUE_LABEL, truth)
    return changed


def _sequence_like(element: Any, values: list[Any]) -> Any:
    if hasattr(element, "__fields__"):
        return type(element)(*element.__fields__)(*values)
    return getattr(type(element), "_make", type(element))(values)


def _noisy_sequence(kind: type, values: Sequence[Any], true_label: Any) -> Any:
    """A tuple, named tuple or list with the same fields as before, and one more attribute."""
    noisy_class = _noisy_sequence_class(kind)
    noisy = getattr(noisy_class, "_make", noisy_class)(values)
    noisy.true_label = true_label
    return noisy


@cache
def _noisy_sequence_class(kind: type) -> Any:
    def reduce(self: Any, protocol: int) -> Any:
        return _noisy_sequence, (kind, list(self), getattr(self, TRUE_LABEL, None))

    return type(kind.__name__, (kind,), {"plain_class": kind, "__reduce_ex__": reduce})


@cache
def _noisy_point_class() -> Any:
    from pyspark.mllib.regression import LabeledPoint  # slow to import, and pairs do without

    class NoisyPoint(LabeledPoint):
        """A `LabeledPoint` whose `true_label` survives pickling, which MLlib can still read.

        MLlib unpickles points in the JVM, which builds only a plain `LabeledPoint` and can give
        it no state. So the truth goes in a second object, which the JVM reads as a dictionary.
        Pickle drops that object after passing it to a function. `Warning` is one that does no
        harm in either language.
        """

        true_label: float

        def __reduce__(self) -> Any:
            truth = _Truth()
            truth.point, truth.true_label = self, self.true_label
            return LabeledPoint, (self.label, self.features), truth, None, None, Warning

        def __copy__(self) -> Any:
            twin = NoisyPoint(self.label, self.features)
            vars(twin).update(vars(self))
            return twin

        def __deepcopy__(self, memo: dict[int, Any]) -> Any:
            twin = copy(self)
            twin.features = deepcopy(self.features, memo)
            return twin

    return NoisyPoint


class _Truth:
    """When Python unpickles it, it gives its point the true label back."""

    point: Any
    true_label: Any

    def __reduce__(self) -> Any:
        return _Truth, (), vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state["point"].__class__ = _noisy_point_class()
        state["point"].true_label = state[TRUE_LABEL]
