"""Any scikit-learn classifier as a learner."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from noisefilter.data.block import Block, take_rows
from noisefilter.data.folds import Folds
from noisefilter.data.sampling import SAMPLE_BYTES
from noisefilter.data.training_set import TrainingSet
from noisefilter.display import listed, shorten
from noisefilter.engines.protocol import Engine, Shared
from noisefilter.errors import InputError
from noisefilter.learners.adapters import estimators
from noisefilter.learners.adapters.inputs import Columns, Input
from noisefilter.learners.base import MAX_MODEL_BYTES, Learner, Predictor, normalized
from noisefilter.randomness import uniform

ROWS_A_FIT, MIN_ROWS_A_FIT = 100_000, 500
MAX_FITS_A_FOLD = 8
ROWS_A_PREDICTION = 4_096
REFUSALS = ValueError, TypeError, LookupError, AttributeError, pd.errors.InvalidIndexError
"""What an estimator raises when it is given a form of features that it cannot read."""


class RefusedError(Exception):
    """The estimator could not be fitted. It says why in one line."""


@dataclass(frozen=True)
class FittedEstimator:
    model: Any
    """None where the rows had a single class, which many classifiers refuse."""
    classes: np.ndarray
    """The numbers of the classes that it saw."""
    targets: np.ndarray
    """What it knows them as."""

    def add_votes(self, features: Any, scores: np.ndarray) -> None:
        if self.model is None:
            scores[:, self.classes] += 1
        elif hasattr(self.model, "predict_proba"):
            known = getattr(self.model, "classes_", self.targets)
            scores[:, self._numbers(known)] += self.model.predict_proba(features)
        else:
            scores[np.arange(len(scores)), self._numbers(self.model.predict(features))] += 1

    def _numbers(self, targets: Any) -> np.ndarray:
        return self.classes[pd.Index(self.targets).get_indexer(np.ravel(targets))]


@dataclass(frozen=True)
class ScikitModels(Predictor):
    form: Input
    by_fold: list[list[FittedEstimator]]
    class_weight: np.ndarray

    @property
    def reads_columns(self) -> bool:
        return isinstance(self.form, Columns)

    def predict(self, block: Block) -> np.ndarray:
        taken, scores = self.form.take(block), np.zeros((len(block), len(self.class_weight)))
        for fold, in_fold in block.folds():
            for rows in np.array_split(in_fold, ceil(len(in_fold) / ROWS_A_PREDICTION)):
                features, votes = self.form.prepare(take_rows(taken, rows)), scores[rows]
                for fitted in self.by_fold[fold]:
                    fitted.add_votes(features, votes)
                scores[rows] = votes
        return normalized(scores * self.class_weight)


@dataclass(frozen=True)
class ScikitLearner(Learner):
    """It sees the user's labels, and the user's columns if it can read them, or else numbers."""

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
        estimator, labels = estimators.seeded(self.estimator, data.seed), data.classes.to_pylist()
        causes = []
        for form in estimators.inputs_for(self.estimator, data):
            form, sample = form.sample(data, ROWS_A_FIT * MAX_FITS_A_FOLD)
            job = data.engine.share(_Job(estimator, form, sample.block, labels, data.seed))
            try:
                return ScikitModels(form, self._fit_shares(job, data), sample.class_weight)
            except RefusedError as refusal:
                causes.append(str(refusal))
            finally:
                data.engine.release(job)
        raise InputError(
            f"{self.name} could not be fitted on the features {listed(data.encoder.names)}. "
            + " ".join(dict.fromkeys(causes))
        )

    def _fit_shares(self, job: Shared[_Job], data: TrainingSet) -> list[list[FittedEstimator]]:
        """The sample is cut into shares, and more of them where a model would be too large."""
        folds, n_rows = data.folds.held_out, len(job.value.sample)
        limit, n_shares = (
            min(SAMPLE_BYTES, MAX_MODEL_BYTES // len(folds)),
            ceil(n_rows / ROWS_A_FIT),
        )
        while True:
            tasks = [(fold, 0, n_shares) for fold in folds]
            fitted, largest = _fit_and_fetch(data.engine, job, tasks, limit)
            if fitted:
                break
            n_shares = ceil(n_shares * largest / limit)
            if n_rows / n_shares < MIN_ROWS_A_FIT:
                raise InputError(
                    f"A fitted {self.name} takes {largest >> 20:,} MiB, and the limit is "
                    f"{limit >> 20} MiB for each fold. Give it settings that make it smaller."
                )
        n_used = min(n_shares, MAX_FITS_A_FOLD, MAX_MODEL_BYTES // (len(folds) * max(largest, 1)))
        if tasks := [(fold, share, n_shares) for share in range(1, n_used) for fold in folds]:
            fitted += _fit_and_fetch(data.engine, job, tasks, SAMPLE_BYTES * 3 // 2)[0]
        return [fitted[at :: len(folds)] for at in range(len(folds))]


@dataclass(frozen=True)
class _Job:
    estimator: Any
    form: Input
    sample: Block
    labels: list[Any]
    seed: int

    def fit(self, fold: int, share: int, n_shares: int) -> FittedEstimator:
        rows = Folds.training_rows(self.sample, fold)
        shares = (uniform(self.sample.row[rows], self.seed, "share") * n_shares).astype(int)
        block = self.sample[rows[shares == share]]
        present, label = np.unique(block.label, return_inverse=True)
        if len(present) < 2:
            return FittedEstimator(None, present, present)
        model, targets = estimators.for_classes(self.estimator, self.labels, present)
        with estimators.own_random_state(model):
            model.fit(self.form.prepare(block.features), targets[label])
        fitted = FittedEstimator(model, present, targets)
        trial = self.form.prepare(block[:2].features)  # some read the features only to predict
        fitted.add_votes(trial, np.zeros((2, len(self.labels))))
        return fitted


def _fit_and_fetch(
    engine: Engine, job: Shared[_Job], tasks: list[tuple[int, int, int]], limit: int
) -> tuple[list[FittedEstimator], int]:
    """The models, unless one has more bytes than the limit, and the size of the largest.

    They wait on the workers, and come to the driver a bounded batch at a time.
    """
    waiting = engine.spread(tasks).map(partial(_fit_or_explain, job)).cache()
    try:
        sizes = waiting.map(lambda f: f if isinstance(f, str) else estimators.pickled_bytes(f))
        found: list[Any] = sizes.collect()
        if causes := [cause for cause in found if isinstance(cause, str)]:
            raise RefusedError(causes[0])
        largest = max(found)
        fetched: list[FittedEstimator] = []
        if largest <= limit:
            step = max(SAMPLE_BYTES // max(largest, 1), 1)
            for first in range(0, len(tasks), step):
                batch = waiting.items().map(partial(_if_among, range(first, first + step)))
                fetched += filter(None, batch.collect())
        return fetched, largest
    finally:
        engine.release(waiting)


def _fit_or_explain(job: Shared[_Job], task: tuple[int, int, int]) -> FittedEstimator | str:
    try:
        return job.value.fit(*task)
    except REFUSALS as error:
        return f"{type(error).__name__}: {shorten(' '.join(str(error).split()), 300)}"


def _if_among(keys: range, item: tuple[int, Any]) -> Any:
    return item[1] if item[0] in keys else None
