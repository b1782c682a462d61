"""A linear classifier over the n-grams of the text columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.folds import Folds
from noisefilter.data.sampling import Sample
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.local import LocalEngine
from noisefilter.errors import InputError, check_count
from noisefilter.learners.base import Learner, Predictor, softmax
from noisefilter.learners.text.blend import fit_blend
from noisefilter.learners.text.kernels import (
    Rows,
    add_scores,
    descend,
    measure_columns,
    select,
    sum_by_class,
)
from noisefilter.randomness import scramble
from noisefilter.storage import stored

MAX_WEIGHTS = 1 << 24
"""For all folds together."""
MAX_BLEND_ROWS, MAX_BLEND_SCORES = 32_768, 1 << 20
OWN_FOLDS = 5
"""A classifier of its own is the mean of this many, since the blend needs held-out rows."""

SMOOTHING = 0.1
"""What naive Bayes adds to the summed weight of an n-gram in a class of average size."""
DESCENTS = [(1.0, 1), (4.0, 2)]
"""The rate and epochs of each. The first suits many wrong labels; the next goes on from it."""
DOUBT = 0.5
"""A label is as likely wrong as right where the model gives it this share of its prior."""


@stored("NgramModel")
@dataclass(frozen=True)
class NgramModel(Predictor):
    columns: np.ndarray
    """The columns of the feature matrix that have weights."""
    weights: np.ndarray
    """Folds × columns × classes."""
    intercepts: np.ndarray

    def predict(self, block: Block) -> np.ndarray:
        scores = np.tile(self.intercepts, (len(block), 1))
        matrix = _select(block.features, np.arange(len(block)), self.columns)
        add_scores(matrix, block.fold, self.weights, scores)
        return softmax(scores)


@dataclass(frozen=True)
class NgramClassifier(Learner):
    """Naive Bayes and logistic regression on the text columns, blended into one linear model.

    It reads no other column. Held-out rows decide the blend, so there is no penalty to tune.

    Args:
        max_samples: The most rows to fit on.
    """

    max_samples: int = 1_000_000

    def __post_init__(self) -> None:
        check_count("max_samples", self.max_samples, 10)

    def fit(self, data: TrainingSet) -> NgramModel:
        if not (n_texts := len(data.encoder.text_names)):
            raise InputError(f"{self.name} needs a column of free text. Name one with text=.")
        n_folds, n_classes = data.n_folds or OWN_FOLDS, data.n_classes
        sample, columns = self._shuffled_sample(data, MAX_WEIGHTS // (n_folds * n_classes))
        block = sample.block
        if not data.n_folds:
            block = replace(block, fold=(block.unit % n_folds).astype(np.int32))

        models = np.zeros((1 + len(DESCENTS), n_folds, len(columns), n_classes), np.float32)
        fit_fold = partial(_fit_fold, block, n_texts, models)
        LocalEngine().spread(range(n_folds)).map(fit_fold).collect()

        label = block.label[: min(MAX_BLEND_ROWS, MAX_BLEND_SCORES // n_classes)]
        scores = np.zeros((len(models), len(label), n_classes), np.float32)
        for weights, their_scores in zip(models, scores, strict=True):
            add_scores(block.features, block.fold, weights, their_scores)
        prior = data.class_counts / data.n_labelled
        trust, intercepts = fit_blend(scores, label, sample.class_weight[label], prior)

        weights = np.einsum("m,mfck->fck", trust, models)
        weights = weights if data.n_folds else weights.mean(axis=0, keepdims=True)
        return NgramModel(columns, weights, intercepts)

    def _shuffled_sample(self, data: TrainingSet, max_columns: int) -> tuple[Sample, np.ndarray]:
        """Its features are `Rows`, of the columns that come with it.

        They are shuffled once and for all, since reading in order is several times as fast.
        """
        view = partial(_text_alone, data.encoder.text_spans())
        row_bytes = 8 * view(data.base_sample).nnz / len(data.base_sample)
        sample = data.sample(view, self.max_samples, row_bytes)
        block = sample.block
        columns = _weightiest_columns(block.features)[:max_columns]
        order = np.argsort(scramble(block.row, data.seed, "descent"))
        shuffled = block.with_features(block.row)[order]
        shuffled = shuffled.with_features(_select(block.features, order, columns))
        return replace(sample, block=shuffled), columns


def _fit_fold(block: Block, n_texts: int, models: np.ndarray, fold: int) -> None:
    """Fill in the fold's weights: those of naive Bayes, then those of each descent."""
    rows = Folds.training_rows(block, fold)
    bayes, *descents = models[:, fold]
    n_classes = bayes.shape[1]

    sum_by_class(block.features, rows, block.label, bayes)
    totals = bayes.sum(axis=0, dtype=float) + 1
    bayes *= (totals.mean() / totals / SMOOTHING).astype(np.float32)
    np.log(np.add(bayes, 1, out=bayes), out=bayes)

    counts = np.bincount(block.label[rows], minlength=n_classes) + 0.5
    prior = (counts / counts.sum()).astype(np.float32)
    reached: Any = 0
    for weights, (rate, n_epochs) in zip(descents, DESCENTS, strict=True):
        weights[:] = reached
        descend(
            block.features, np.tile(rows, n_epochs), block.label, np.log(prior), DOUBT * prior,
            rate / n_texts, weights, np.empty(n_classes, np.float32),
        )  # fmt: skip
        reached = weights


def _text_alone(spans: list[range], block: Block) -> Any:
    """The matrix in float32, with nothing left in the other columns."""
    features = block.features.astype(np.float32)
    if sum(map(len, spans)) < features.shape[1]:
        is_text = np.zeros(features.shape[1], bool)
        for span in spans:
            is_text[span.start : span.stop] = True
        features.data[~is_text[features.indices]] = 0
        features.eliminate_zeros()
    return features


def _weightiest_columns(features: Any) -> np.ndarray:
    """The weightiest first. A column that only one row sets can tell nothing of another."""
    n_rows, squares = np.zeros((2, features.shape[1]), np.float32)
    measure_columns((features.indptr, features.indices, features.data), n_rows, squares)
    repeated = np.flatnonzero(n_rows > 1)
    return repeated[np.argsort(-squares[repeated], kind="stable")]


def _select(features: Any, rows: np.ndarray, columns: np.ndarray) -> Rows:
    """`features[rows][:, columns]` in float32, in a fraction of SciPy's time and memory."""
    position = np.full(features.shape[1], -1, np.int32)
    position[columns] = np.arange(len(columns))
    starts = np.zeros(len(rows) + 1, np.int32)
    kept = starts, np.empty(features.nnz, np.int32), np.empty(features.nnz, np.float32)
    select((features.indptr, features.indices, features.data), rows, position, kept)
    return kept
