"""Any scikit-learn classifier as a learner."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from noisefilter.data.block import Block
from noisefilter.data.folds import Folds
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import Shared
from noisefilter.errors import InputError
from noisefilter.learners.base import Learner, Predictor, normalized
from noisefilter.learners.scaling import Scaler

ROWS_A_FIT = 100_000
MAX_FITS_A_FOLD = 8


@dataclass(frozen=True)
class ScikitModels(Predictor):
    scaler: Scaler
    by_fold: list[list[Any]]
    class_weight: np.ndarray

    def predict(self, block: Block) -> np.ndarray:
        features = self.scaler(block)
        scores = np.zeros((len(block), len(self.class_weight)))
        for fold, rows in block.folds():
            for model in self.by_fold[fold]:
                if hasattr(model, "predict_proba"):
                    scores[np.ix_(rows, model.classes_)] += model.predict_proba(features[rows])
                else:
                    scores[rows, model.predict(features[rows])] += 1
        return normalized(scores * self.class_weight)


@dataclass(frozen=True)
class ScikitLearner(Learner):
    """It sees the features in their own units, with gaps filled and categories one-hot."""

    estimator: Any

    def __post_init__(self) -> None:
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        if tags and tags().estimator_type not in ("classifier", None):
            raise InputError(f"{self.name} is not a classifier.")

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def users_code(self) -> object:
        return self.estimator

    def fit(self, data: TrainingSet) -> ScikitModels:
        base_sample = data.base_sample.features
        scaler = Scaler.fit(base_sample, data.encoder.category_counts(), "raw")
        sample = data.sample(scaler, ROWS_A_FIT * MAX_FITS_A_FOLD, scaler.row_bytes(base_sample))
        n_shares = min(ceil(len(sample.block) / ROWS_A_FIT), MAX_FITS_A_FOLD)
        tasks = [(fold, share) for fold in data.folds.held_out for share in range(n_shares)]
        shared = data.engine.share((sample.block, self._seeded(data.seed)))
        models = data.engine.spread(tasks).map(partial(_fit, shared, n_shares)).collect()
        data.engine.release(shared)
        by_fold = [models[start : start + n_shares] for start in range(0, len(models), n_shares)]
        return ScikitModels(scaler, by_fold, sample.class_weight)

    def _seeded(self, seed: int) -> Any:
        settings = self.estimator.get_params()
        unseeded = [
            key for key in settings if key.endswith("random_state") and settings[key] is None
        ]
        return clone(self.estimator).set_params(**dict.fromkeys(unseeded, seed % 2**32))


def _fit(shared: Shared[tuple[Block, Any]], n_shares: int, task: tuple[int, int]) -> Any:
    (sample, estimator), (fold, share) = shared.value, task
    rows = sample[Folds.training_rows(sample, fold)]
    rows = rows[rows.unit % np.uint64(n_shares) == share]
    if len(np.unique(rows.label)) < 2:  # many classifiers refuse a single class
        return DummyClassifier().fit([[0]], rows.label[:1] if len(rows) else [0])
    return clone(estimator).fit(rows.features, rows.label)
