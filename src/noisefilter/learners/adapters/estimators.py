"""What a scikit-learn estimator's parts tell of the labels and columns that it can take."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

from noisefilter.data.training_set import TrainingSet
from noisefilter.learners.adapters.inputs import Columns, Input, Numbers

PARTS_THAT_READ_COLUMNS = ("Encoder", "Imputer", "MissingIndicator", "FunctionTransformer")
SETTINGS_THAT_NAME_COLUMNS = ("categorical_features", "monotonic_cst", "interaction_cst")
_C_RANDOM_STATE = threading.Lock()


def inputs_for(estimator: Any, data: TrainingSet) -> Iterator[Input]:
    """The forms to try, in order."""
    parts, features = _parts(estimator), data.encoder.features
    names = list(data.rows.roles.features)
    used = [name for name in names if str(name) in data.encoder.names]
    is_matrix = len(features) == 1 and features[0].kind == "vector"
    selects = any(isinstance(part, ColumnTransformer) for part in parts)
    vectorizes = any(isinstance(part, CountVectorizer | HashingVectorizer) for part in parts)

    if not is_matrix and (selects or vectorizes):
        text = [name for name in used if str(name) in data.encoder.text_names] or used
        if not selects and len(text) == 1:
            yield Columns(text, keeps_gaps=False, as_series=True)
        left_out = [name for name in names if name not in used]
        yield from (Columns(names, left_out, keeps_gaps) for keeps_gaps in (True, False))
        return  # among numbers, a position would be another column's
    if not is_matrix and any(map(_may_read_columns, parts)):
        yield from (Columns(used, keeps_gaps=keeps_gaps) for keeps_gaps in (True, False))
    yield (numbers := Numbers.of(data))
    if numbers.scaler.sparse:
        yield Numbers.of(data, dense=True)


def seeded(estimator: Any, seed: int) -> Any:
    """A copy in which every `random_state` that was None is the seed."""
    settings = estimator.get_params()
    unseeded = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed % 2**32))


def for_classes(estimator: Any, labels: list[Any], present: np.ndarray) -> tuple[Any, np.ndarray]:
    """A copy to fit on the classes that are present, and the `y` that stands for each of them.

    That is the user's own label, except where it would be refused: XGBoost takes only 0, 1, 2...
    with none missing, and scikit-learn no fractions, dates or other objects.
    """
    own = [labels[number] for number in present]
    targets = np.array(own, object if isinstance(own[0], str) else None)
    is_xgboost = any(type(part).__module__.startswith("xgboost") for part in _parts(estimator))
    is_whole = targets.dtype.kind in "biuf" and not (targets % 1).any()
    if is_xgboost or not (is_whole or isinstance(own[0], str)):
        targets = np.arange(len(own))
    estimator, absent = clone(estimator), set(labels) - set(own)
    target_of = dict(zip(own, targets.tolist(), strict=True))
    for key, weights in estimator.get_params().items():
        if key.endswith("class_weight") and isinstance(weights, dict):
            kept = {target_of.get(k, k): w for k, w in weights.items() if k not in absent}
            estimator.set_params(**{key: kept})
    return estimator, targets


def own_random_state(estimator: Any) -> AbstractContextManager[Any]:
    """liblinear and libsvm each draw from one generator, which all threads share."""
    draws = any(
        getattr(part, "solver", None) == "liblinear"
        or (
            type(part).__module__.startswith("sklearn.svm")
            and getattr(part, "probability", True) is True
        )
        for part in _parts(estimator)
    )
    return _C_RANDOM_STATE if draws else nullcontext()


def pickled_bytes(model: Any) -> int:
    """Without its classes and functions, which in memory need not be able to be pickled."""
    counter = _ByteCounter()
    with suppress(TypeError, pickle.PicklingError):
        _DataPickler(counter, protocol=5).dump(model)
    return counter.n_bytes


class _ByteCounter:
    n_bytes = 0

    def write(self, written: Any) -> None:
        self.n_bytes += memoryview(written).nbytes


class _DataPickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        return "code" if isinstance(value, type | FunctionType) else None


def _parts(estimator: Any) -> list[Any]:
    return [estimator, *(v for v in estimator.get_params().values() if hasattr(v, "get_params"))]


def _may_read_columns(part: Any) -> bool:
    return (
        not type(part).__module__.startswith("sklearn.")
        or type(part).__name__.endswith(PARTS_THAT_READ_COLUMNS)
        or any(
            not isinstance(getattr(part, setting, None), str | None)
            for setting in SETTINGS_THAT_NAME_COLUMNS
        )
    )
