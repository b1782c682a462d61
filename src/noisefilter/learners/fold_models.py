"""What boosting and the network share: one model on binned rows for each set of held-out folds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple, Protocol

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.folds import Folds
from noisefilter.data.sampling import SAMPLE_BYTES, Sample, rows_that_fit
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import Shared
from noisefilter.errors import InputError
from noisefilter.learners.base import MAX_MODEL_BYTES, Predictor, softmax
from noisefilter.learners.binning import MAX_BINS, Binner, binned_sample, binner_for
from noisefilter.learners.trees.category_orders import CategoryOrders
from noisefilter.randomness import scramble
from noisefilter.storage import stored


class Model(Protocol):
    def scores(self, bins: np.ndarray) -> np.ndarray:
        """Rows × classes: log probabilities, but for a constant in each row."""


class TrainingRows(NamedTuple):
    """For one model."""

    bins: np.ndarray
    label: np.ndarray
    log_prior: np.ndarray
    """Finite even for a class that has no row here."""
    seed: int


@stored("FoldModels")
@dataclass(frozen=True)
class FoldModels(Predictor):
    binner: Binner
    orders: CategoryOrders
    models: list[Model]
    """They take turns at the folds: each has not seen those whose turn it has."""
    class_weight: np.ndarray

    def predict(self, block: Block) -> np.ndarray:
        bins, turn = self.binner(block), block.fold % len(self.models)
        scores = np.empty((len(block), len(self.class_weight)))
        for at in np.flatnonzero(np.bincount(turn)).tolist():
            rows = np.flatnonzero(turn == at)
            scores[rows] = self.models[at].scores(self.orders.apply(at, bins.take(rows, axis=0)))
        return softmax(scores + np.log(self.class_weight))  # undoes the sampling


@dataclass(frozen=True)
class FoldTraining:
    """All that a task needs to train any of the models."""

    binner: Binner
    sample: Sample
    held_out: list[np.ndarray]
    """Each model's folds."""
    orders: CategoryOrders
    seed: int

    @classmethod
    def of(cls, data: TrainingSet, max_samples: int) -> FoldTraining:
        """Where half of the folds hold all the rows that a model wants, two models will do."""
        binner = binner_for(data, MAX_BINS)
        n_folds = data.n_folds or 1
        n_models = n_folds if data.needs_all_folds else min(n_folds, 2)
        n_rows = min(data.n_labelled, rows_that_fit(binner.row_bytes))
        while n_models < n_folds and n_rows * (1 - 1 / n_models) < max_samples:
            n_models += 1
        sample = binned_sample(data, MAX_BINS, ceil(max_samples / (1 - 1 / n_models or 1)))
        held_out = [np.array(data.folds.held_out[at::n_models]) for at in range(n_models)]
        rows_of = partial(Folds.training_rows, sample.block)
        orders = CategoryOrders.fit(binner, sample, rows_of, held_out)
        return cls(binner, sample, held_out, orders, data.seed)

    def run(
        self, data: TrainingSet, train: Callable[[TrainingRows], Model], model_bytes: int
    ) -> FoldModels:
        """Train in waves, so that no job brings more than a sample's bytes to the driver."""
        engine, n_models = data.engine, len(self.held_out)
        if model_bytes > SAMPLE_BYTES or n_models * model_bytes > MAX_MODEL_BYTES:
            raise InputError(
                f"{n_models} models of {model_bytes >> 20:,} MiB pass the limits of "
                f"{SAMPLE_BYTES >> 20} for one and {MAX_MODEL_BYTES >> 20:,} for all. "
                "Use fewer folds or a smaller model."
            )
        shared, wave_size = engine.share(self), SAMPLE_BYTES // model_bytes
        models: list[Model] = []
        for start in range(0, n_models, wave_size):
            wave = engine.spread(range(n_models)[start : start + wave_size])
            models += wave.map(partial(_train_one, shared, train)).collect()
        engine.release(shared)
        return FoldModels(self.binner, self.orders, models, self.sample.class_weight)


def _train_one(
    shared: Shared[FoldTraining], train: Callable[[TrainingRows], Model], at: int
) -> Model:
    training = shared.value
    block = training.sample.block
    rows = Folds.training_rows(block, training.held_out[at])
    bins, label = training.orders.apply(at, block.features.take(rows, axis=0)), block.label[rows]
    counts = np.bincount(label, minlength=len(training.sample.class_weight)) + 0.01
    [seed] = scramble(np.array([at]), training.seed, "model").tolist()
    return train(TrainingRows(bins, label, np.log(counts / counts.sum()), seed))
