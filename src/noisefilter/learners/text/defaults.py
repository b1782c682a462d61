"""The learners for a table with free text: one for the text, and the usual ones for the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.training_set import TrainingSet
from noisefilter.learners.base import Learner, Predictor
from noisefilter.learners.text.learner import NgramClassifier
from noisefilter.storage import stored


def with_text(data: TrainingSet, choose: Callable[[TrainingSet], list[Learner]]) -> list[Learner]:
    """`choose` picks the learners for a table without text.

    The noise score weighs each learner by what it adds, so text that says nothing of the label
    costs the other columns nothing, nor they the text.
    """
    if not data.encoder.text_names:
        return choose(data)
    if data.encoder.text_names == data.encoder.names:
        return [NgramClassifier()]
    return [NgramClassifier(), *map(WithoutText, choose(_without_text(data)))]


@dataclass(frozen=True)
class WithoutText(Learner):
    """A learner that sees the table as if it had no text."""

    learner: Learner

    @property
    def name(self) -> str:
        return self.learner.name

    @property
    def informs_score(self) -> bool:
        return self.learner.informs_score

    def fit(self, data: TrainingSet) -> Predictor:
        return OnColumns(self.learner.fit(_without_text(data)), *_other_columns(data))


@stored("OnColumns")
@dataclass(frozen=True)
class OnColumns(Predictor):
    """A predictor that was trained on some columns of a sparse feature matrix."""

    predictor: Predictor
    columns: np.ndarray
    sparse: bool

    def predict(self, block: Block) -> np.ndarray:
        selected = block.features[:, self.columns]
        features = selected if self.sparse else selected.toarray()
        return self.predictor.predict(replace(block, features=features))


def _without_text(data: TrainingSet) -> TrainingSet:
    return data.without(dict.fromkeys(data.encoder.text_names, "text"))


def _other_columns(data: TrainingSet) -> tuple[np.ndarray, bool]:
    """The columns of the matrix that are not text, and whether they alone make a sparse one."""
    text = data.encoder.text_names
    spans = [span for feature, span in data.encoder.spans() if feature.name not in text]
    columns = np.concatenate([np.arange(span.start, span.stop) for span in spans])
    return columns, data.encoder.without(text).sparse
