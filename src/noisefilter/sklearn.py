"""A classifier for scikit-learn's pipelines and searches."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, has_fit_parameter

from noisefilter.errors import InputError
from noisefilter.filters import EnsembleFilter, NoiseFilter

ACTIONS = "drop", "relabel", "weight"


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class FilteredClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Filters the training rows, then fits a classifier. Rows to predict for are never touched.

    Args:
        estimator: Any classifier or pipeline.
        noise_filter: `NoiseFilter()` if None. A grid can name its settings: `noise_filter__vote`.
        action: "drop" the noisy rows, "relabel" them, or "weight" every row by the probability
            that its label is right.
        text: The columns that the filter reads as free text. Left out, their cells tell.

    Attributes:
        estimator_: The fitted classifier.
        summary_: The filter's `Summary` of the training rows.
        verdicts_: A DataFrame with the verdict on each training row, in their order.
    """

    def __init__(
        self,
        estimator: Any,
        noise_filter: EnsembleFilter | None = None,
        action: str = "drop",
        *,
        text: Sequence[Hashable] | str | None = None,
    ) -> None:
        self.estimator = estimator
        self.noise_filter = noise_filter
        self.action = action
        self.text = text

    def set_params(self, **params: Any) -> Self:
        """As for any estimator. A setting of the filter gives this one a new filter."""
        prefix = "noise_filter__"
        own = [name for name in params if name.startswith(prefix)]
        settings = {name.removeprefix(prefix): params.pop(name) for name in own}
        super().set_params(**params)
        if settings:
            self.noise_filter = self._filter().with_settings(**settings)
        return self

    def fit(self, X: Any, y: Any, groups: Any = None, **fit_params: Any) -> Self:
        """Rows of one of the `groups` never vouch for each other.

        Further keywords go to the estimator, and those with a value a row lose the dropped rows.
        """
        if self.action not in ACTIONS:
            raise InputError(f"action must be one of {', '.join(ACTIONS)}; got {self.action!r}.")
        estimator = clone(self.estimator)
        weight_name = _weight_parameter(estimator) if self.action == "weight" else ""
        X, y = _checked(X, y)
        is_text = self.text is None and not hasattr(X, "columns") and X.ndim == 1
        seen, text = (np.asarray(X, object), [0]) if is_text else (X, self.text)
        result = self._filter().run(seen, y, group=groups, text=text)
        verdicts = result.scored[["is_noise", "noise_score", "suggested_label"]]

        is_noise = verdicts["is_noise"].to_numpy(bool)
        if self.action == "weight":
            chance_right = 1 - verdicts["noise_score"].to_numpy(float)
            given = fit_params.get(weight_name)
            fit_params[weight_name] = chance_right * (1 if given is None else np.asarray(given))
        elif self.action == "relabel":
            y = y.copy()
            y[is_noise] = verdicts["suggested_label"][is_noise].tolist()
        else:
            kept = np.flatnonzero(~is_noise)
            for name, value in fit_params.items():
                if _has_a_value_a_row(value, len(y)):
                    fit_params[name] = _safe_indexing(value, kept)
            X, y = _safe_indexing(X, kept), y[kept]

        self.estimator_ = estimator.fit(X, y, **fit_params)
        self.summary_, self.verdicts_ = result.summary, verdicts
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The fitted classifier's, for every row."""
        return self._fitted().predict(X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The fitted classifier's, in the order of `classes_`."""
        return self._fitted().predict_proba(X)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The fitted classifier's, in the order of `classes_`."""
        return self._fitted().predict_log_proba(X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The fitted classifier's."""
        return self._fitted().decision_function(X)

    @property
    def classes_(self) -> np.ndarray:
        """The labels that the classifier was fitted on."""
        return self._fitted().classes_

    @property
    def n_features_in_(self) -> int:
        """The fitted classifier's."""
        return self._fitted().n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The fitted classifier's."""
        return self._fitted().feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("sparse", "allow_nan", "positive_only", "string", "categorical"):
            setattr(tags.input_tags, name, getattr(inner.input_tags, name))
        if inner.classifier_tags:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def _filter(self) -> EnsembleFilter:
        if not isinstance(self.noise_filter, EnsembleFilter | None):
            raise InputError(f"noise_filter must be a filter; got {self.noise_filter!r:.80}.")
        return self.noise_filter or NoiseFilter()


def _checked(X: Any, y: Any) -> tuple[Any, np.ndarray]:
    """Tables, and a Series of texts, stay as they are. All else becomes an array."""
    if y is None:
        raise InputError("FilteredClassifier requires y to be passed, but the target y is None.")
    y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(y)
    if isinstance(X, list | tuple) and X and isinstance(X[0], str):
        X = np.array(X, object)  # NumPy's own strings would each take the room of the longest
    is_texts = getattr(X, "ndim", 2) == 1 and np.asarray(X).dtype.kind in "OUT"
    if not (is_texts or hasattr(X, "columns")):
        X = check_array(X, "csr", dtype=None, ensure_all_finite=False)
    return indexable(X, y)


def _weight_parameter(estimator: Any) -> str:
    """The keyword under which the classifier, or a pipeline's last step, takes weights."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f'{type(estimator).__name__} takes no sample_weight. Set action to "drop" or "relabel".'
        )
    return "sample_weight"


def _has_a_value_a_row(value: Any, n_rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[:1] == (n_rows,)
