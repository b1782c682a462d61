"""Any learner as a classifier of its own."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import xor
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from noisefilter import storage
from noisefilter.classifier.out_of_bag import Diagnostics, Outcomes, diagnostic_sample, fingerprint
from noisefilter.containers import open_container
from noisefilter.containers.base import Container
from noisefilter.data.block import Block
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import (
    assign_roles,
    check_absent,
    fitted_columns,
    own_names,
)
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.folds import Folds
from noisefilter.data.numbering import count_rows, number
from noisefilter.data.rows import RowEncoder, encode_block
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import Dataset, Engine, Shared
from noisefilter.errors import InputError, check_count
from noisefilter.learners.adapters import as_learner
from noisefilter.learners.bagging import BaggedEnsemble
from noisefilter.learners.base import Predictor
from noisefilter.names import Prediction
from noisefilter.storage import stored

if TYPE_CHECKING:
    import pandas as pd


@stored("Classifier")
@dataclass(frozen=True)
class Classifier:
    """The part of a model that tasks need."""

    encoder: FeatureEncoder
    predictor: Predictor
    classes: pa.Array
    label: str
    seed: int


def train(
    learner: Any,
    data: Any,
    label: Any = "label",
    features: Sequence[Hashable] | str | None = None,
    *,
    exclude: Sequence[Hashable] | str = (),
    text: Sequence[Hashable] | str | None = None,
    seed: int = 0,
) -> Model:
    """Train a learner on all labelled rows. The arguments are those of `EnsembleFilter.run`."""
    learner = as_learner(learner)
    check_count("seed", seed, 0)
    container, given = open_container(data, label)
    label = given.label
    roles = assign_roles(container, label, features, exclude, text=text)
    try:
        with container.engine.stage(f"training {learner.name}"):
            training = TrainingSet.of(container.zipWithIndex(roles), Folds(None, seed))
            predictor = learner.fit_standalone(training)
        classifier = Classifier(training.encoder, predictor, training.classes, str(label), seed)
        if not isinstance(predictor, BaggedEnsemble):
            return Model(classifier, None, lambda: None)
        with training.engine.stage("predicting out of bag"):
            outcomes = Outcomes.count(predictor, training)
        diagnose = partial(Diagnostics.measure, predictor, *diagnostic_sample(predictor, training))
        return Model(classifier, outcomes, diagnose)
    finally:
        container.engine.release()


class Model:
    """A trained classifier. The out-of-bag figures are None for a learner that has no bags."""

    def __init__(
        self,
        classifier: Classifier,
        outcomes: Outcomes | None,
        diagnose: Callable[[], Diagnostics | None],
    ) -> None:
        self._classifier, self._outcomes = classifier, outcomes
        self._diagnostics = cache(diagnose)
        self._shared: dict[Any, tuple[Engine, Shared[Classifier]]] = {}

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of `probability`."""
        return self._classifier.classes.to_pylist()

    @property
    def features(self) -> list[str]:
        """The columns that `predict` needs."""
        return self._classifier.encoder.names

    def predict(self, data: Any) -> Any:
        """Every row, plus `prediction` and `probability`; for an RDD, `(element, Prediction)`."""
        container, _ = open_container(data)
        chunks = container.chunks(fitted_columns(container, self._classifier.encoder.features))
        return self._annotate(container, chunks, None)

    def oob_predict(self, training_data: Any) -> Any:
        """As `predict`, but by the members that never drew the row, and null where all did."""
        if self._outcomes is None:
            raise InputError("Only forests, bagged trees and ferns have out-of-bag predictions.")
        classifier = self._classifier
        container, given = open_container(training_data, classifier.label)
        [label] = own_names(container, [str(given.label)])
        roles = assign_roles(
            container, label, fitted_columns(container, classifier.encoder.features)
        )
        keyed = container.keyed(container.chunks(roles.columns))
        offsets = count_rows(keyed, roles).offsets
        chunks = keyed.items().map(lambda item: number(offsets, *item))
        rows = RowEncoder.of(roles, classifier.classes, Folds(None, classifier.seed))
        encoder, by_features = classifier.encoder, self._outcomes.fingerprints_features
        marks = chunks.map(
            lambda chunk: fingerprint(encode_block(rows, encoder, chunk), by_features)
        )
        if marks.reduce(xor) != self._outcomes.fingerprint:
            raise InputError("oob_predict needs the training rows, in the order they had then.")
        return self._annotate(container, chunks, rows)

    @property
    def oob_confusion(self) -> pd.DataFrame | None:
        """Out-of-bag rows by true label (down) and prediction (across)."""
        if self._outcomes is None:
            return None
        import pandas as pd

        labels = self.classes
        counts = self._outcomes.confusion(len(labels))
        return pd.DataFrame(
            counts, pd.Index(labels, name="label"), pd.Index(labels, name="prediction")
        )

    @property
    def oob_error(self) -> float | None:
        """The share of wrong predictions, among the rows that were ever out of bag."""
        if self._outcomes is None or not self._outcomes.counts.sum():
            return None
        confusion = self._outcomes.confusion(len(self._classifier.classes))
        return float(1 - confusion.trace() / confusion.sum())

    @property
    def oob_counts(self) -> dict[Any, int] | None:
        """For each label, how many of its rows were ever out of bag."""
        confusion = self.oob_confusion
        return None if confusion is None else confusion.sum(axis=1).to_dict()

    @property
    def oob_class_error(self) -> dict[Any, float | None] | None:
        """For each label; None for one that has no out-of-bag rows."""
        if self._outcomes is None:
            return None
        confusion = self._outcomes.confusion(len(self._classifier.classes))
        by_class = zip(self.classes, confusion.diagonal(), confusion.sum(axis=1), strict=True)
        return {label: float(1 - right / n) if n else None for label, right, n in by_class}

    @property
    def oob_error_curve(self) -> np.ndarray | None:
        """The out-of-bag error of the first 1, 2, 3... trees or ferns."""
        diagnostics = self._diagnostics()
        return None if diagnostics is None else diagnostics.error_curve

    @property
    def importances(self) -> dict[str, float] | None:
        """How far the out-of-bag probability of the true label falls when a feature is permuted.

        The numbers in a vector column are named `column[0]`, `column[1]` and so on.
        """
        predictor, diagnostics = self._classifier.predictor, self._diagnostics()
        if diagnostics is None or not isinstance(predictor, BaggedEnsemble):
            return None
        names = self._classifier.encoder.column_names(predictor.binner.columns)
        return dict(zip(names, diagnostics.importances.tolist(), strict=True))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, whole or not at all."""
        storage.write(path, [self._classifier, self._outcomes, self._diagnostics()])

    def unpersist(self) -> None:
        """Free the broadcast that predicting on Spark made. Earlier predictions end with it."""
        while self._shared:
            self._shared.popitem()[1][0].release()

    def __reduce__(self) -> Any:
        return Model, (self._classifier, self._outcomes, partial(_given, self._diagnostics()))

    def _annotate(
        self, container: Container, chunks: Dataset[Chunk], rows: RowEncoder | None
    ) -> Any:
        check_absent(Prediction._fields, container.names)
        engine, classifier = container.engine, self._classifier
        if engine.cluster not in self._shared:
            self._shared[engine.cluster] = engine, engine.share(classifier)
        predictions = chunks.map(partial(_predict, self._shared[engine.cluster][1], rows))
        types = classifier.classes.type, pa.list_(pa.float64())
        return container.annotate(predictions, Prediction, types)


def _predict(
    shared: Shared[Classifier], rows: RowEncoder | None, chunk: Chunk
) -> tuple[Chunk, list[pa.Array]]:
    classifier, batch = shared.value, chunk.batch
    predictor, encoder = classifier.predictor, classifier.encoder
    features = encoder.encode(encoder.condense(batch))
    if rows is not None and isinstance(predictor, BaggedEnsemble):
        block = rows.encode(batch, chunk.first_row, features)
        proba, n_judges = predictor.predict_binned(predictor.binned(block))
        unjudged = n_judges == 0
    else:
        block = replace(Block.unseen(features), origin=Chunk(batch))
        proba, unjudged = predictor.predict(block), np.zeros(len(batch), bool)
    offsets = pa.array(np.arange(len(proba) + 1) * proba.shape[1], pa.int32())
    probability = pa.ListArray.from_arrays(
        offsets, proba.ravel().astype(float), mask=pa.array(unjudged)
    )
    prediction = classifier.classes.take(pa.array(proba.argmax(axis=1), mask=unjudged))
    return chunk, [prediction, probability]


def _given(value: Any) -> Any:
    return value
