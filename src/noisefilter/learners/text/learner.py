"""A linear classifier over the n-grams of the text columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from noisefilter.data.block import Block
from noisefilter.data.folds import Folds
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.local import LocalEngine
from noisefilter.errors import InputError, check_count
from noisefilter.learners.base import Learner, Predictor, softmax
from noisefilter.learners.text import bayes
from noisefilter.learners.text.blend import fit_blend
from noisefilter.learners.text.kernels import (
    Rows,
    add_scores,
    descend,
    measure_columns,
    select,
)
from noisefilter.randomness import scramble
from noisefilter.storage import stored

MAX_WEIGHTS, MAX_RARE_WEIGHTS = 1 << 24, 1 << 23
"""For all folds together: 64 MiB of each."""
MAX_BLEND_ROWS, MAX_BLEND_SCORES = 32_768, 1 << 20
OWN_FOLDS = 5
"""A classifier of its own is the mean of this many, since the blend needs held-out rows."""

DESCENTS = [(1.0, 1), (4.0, 2)]
"""The rate and epochs of each. The first suits many wrong labels; the next goes on from it."""
DOUBT = 0.5
"""A label is as likely wrong as right where the model gives it this share of its prior."""


@stored("NgramModel")
@dataclass(frozen=True)
class NgramModel(Predictor):
    common: np.ndarray
    """The columns of the feature matrix that have a weight for every class."""
    weights: np.ndarray
    """Folds × common columns × classes."""
    rare: np.ndarray
    """With many classes, the further columns. They have weights for only a few classes each."""
    rare_weights: list[Any]
    """For each fold, a CSR matrix of rare columns × classes."""
    intercepts: np.ndarray

    def predict(self, block: Block) -> np.ndarray:
        scores, rows = np.tile(self.intercepts, (len(block), 1)), np.arange(len(block))
        add_scores(_select(block.features, rows, self.common), block.fold, self.weights, scores)
        if len(self.rare):
            rare = _select_matrix(block.features, rows, self.rare)
            _add_rare_scores(rare, block, self.rare_weights, scores)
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
        sample = self._sample(data, MAX_WEIGHTS // (n_folds * n_classes))
        block, common, rare = sample.block, sample.common, sample.rare

        models = np.zeros((1 + len(DESCENTS), n_folds, len(common), n_classes), np.float32)
        folds = LocalEngine().spread(range(n_folds))
        rare_weights = folds.map(partial(_fit_fold, sample, n_texts, models)).collect()

        first = block[: min(MAX_BLEND_ROWS, MAX_BLEND_SCORES // n_classes)]
        scores = np.zeros((len(models) + 1, len(first), n_classes), np.float32)
        for weights, their_scores in zip(models, scores[:-1], strict=True):
            add_scores(sample.in_common, first.fold, weights, their_scores)
        _add_rare_scores(sample.in_rare, first, rare_weights, scores[-1])
        prior = data.class_counts / data.n_labelled
        trust, intercepts = fit_blend(scores, first.label, sample.class_weight[first.label], prior)

        del sample  # which makes room for the blend
        weights = np.einsum("m,mfck->fck", trust[:-1], models)
        rare_weights = [of_fold * trust[-1] for of_fold in rare_weights]
        if not data.n_folds:
            weights = weights.mean(axis=0, keepdims=True)
            rare_weights = [sum(rare_weights) / n_folds]
        return NgramModel(common, weights, rare, rare_weights, intercepts)

    def _sample(self, data: TrainingSet, max_common: int) -> _Sample:
        view = partial(_text_alone, data.encoder.text_spans())
        row_bytes = 8 * view(data.base_sample).nnz / len(data.base_sample)
        sample = data.training_sample(view, self.max_samples, row_bytes)
        block, features = sample.block, sample.block.features
        if not data.n_folds:
            block = replace(block, fold=(block.unit % OWN_FOLDS).astype(np.int32))
        common, rare = np.split(_weightiest_columns(features), [max_common])
        order = np.argsort(scramble(block.row, data.seed, "descent"))
        return _Sample(
            block.with_features(np.empty((len(block), 0)))[order], sample.class_weight,
            common, _select(features, order, common), rare, _select_matrix(features, order, rare),
        )  # fmt: skip


class _Sample(NamedTuple):
    """It is shuffled once and for all, since reading rows in order is several times as fast."""

    block: Block
    class_weight: np.ndarray
    common: np.ndarray
    in_common: Rows
    rare: np.ndarray
    in_rare: Any


def _fit_fold(sample: _Sample, n_texts: int, models: np.ndarray, fold: int) -> Any:
    """Fill in the fold's weights, of naive Bayes and of each descent. Gives the rare ones."""
    block, (_, n_folds, _, n_classes) = sample.block, models.shape
    rows = Folds.training_rows(block, fold)
    bayes.fit_dense(sample.in_common, rows, block.label, models[0, fold])

    counts = np.bincount(block.label[rows], minlength=n_classes) + 0.5
    prior = (counts / counts.sum()).astype(np.float32)
    reached: Any = 0
    for weights, (rate, n_epochs) in zip(models[1:, fold], DESCENTS, strict=True):
        weights[:] = reached
        descend(
            sample.in_common, np.tile(rows, n_epochs), block.label, np.log(prior), DOUBT * prior,
            rate / n_texts, weights, np.empty(n_classes, np.float32),
        )  # fmt: skip
        reached = weights
    limit = MAX_RARE_WEIGHTS // n_folds
    return bayes.fit_sparse(sample.in_rare, rows, block.label, n_classes, limit)


def _add_rare_scores(rare: Any, block: Block, weights: list[Any], scores: np.ndarray) -> None:
    for fold, rows in block.folds():
        scores[rows] += (rare[rows] @ weights[fold]).toarray()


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
    if len(columns):
        select((features.indptr, features.indices, features.data), rows, position, kept)
    return kept


def _select_matrix(features: Any, rows: np.ndarray, columns: np.ndarray) -> Any:
    starts, kept_columns, values = _select(features, rows, columns)
    return csr_array((values, kept_columns, starts), shape=(len(rows), len(columns)))
