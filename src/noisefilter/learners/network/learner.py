"""The neural network as a learner."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from noisefilter.data.training_set import TrainingSet
from noisefilter.errors import InputError, check_count
from noisefilter.learners.base import MAX_WEIGHTS, Learner
from noisefilter.learners.fold_models import FoldModels, FoldTraining, TrainingRows
from noisefilter.learners.network.inputs import Inputs, plan_inputs
from noisefilter.learners.network.training import BATCH_ROWS, train_network
from noisefilter.storage import stored

MIN_STEPS = 150
VALUES_AT_ONCE = 1 << 15
"""A layer's values for this many rows × units stay in the cache."""


@stored("Network")
@dataclass(frozen=True)
class Network:
    column: np.ndarray
    """The binned column that each input reads."""
    tables: np.ndarray
    """Bins × inputs."""
    layers: list[np.ndarray]
    """Weights. The last unit that each layer reads is always 1."""

    def scores(self, bins: np.ndarray) -> np.ndarray:
        # In float64, how BLAS splits a block cannot show in the float32 probabilities.
        tables, first, *later = (part.astype(np.float64) for part in (self.tables, *self.layers))
        scores = np.empty((len(bins), later[-1].shape[1]))
        n_inputs, n_rows = len(self.column), max(VALUES_AT_ONCE // max(first.shape), 64)
        for start in range(0, len(bins), n_rows):
            cells = bins[start : start + n_rows, self.column] * np.intp(n_inputs)
            values = tables.take(cells + np.arange(n_inputs)) @ first[:-1] + first[-1]
            for weights in later:
                np.maximum(values, 0, out=values)[:, -1] = 1
                values = values @ weights
            scores[start : start + n_rows] = values
        return scores


@dataclass(frozen=True)
class NeuralNetwork(Learner):
    """Three layers of rectified units, on a learnt curve for each number and embedded categories.

    Args:
        width: The units in each hidden layer.
        n_epochs: How often it reads its rows. A small table is read more often, for 150 steps.
        max_samples: About the most rows for one network.
    """

    width: int = 48
    n_epochs: int = 8
    max_samples: int = 500_000

    def __post_init__(self) -> None:
        check_count("width", self.width, 2, 1_024)
        check_count("n_epochs", self.n_epochs, 1)
        check_count("max_samples", self.max_samples, 10)

    def fit(self, data: TrainingSet) -> FoldModels:
        training = FoldTraining.of(data, self.max_samples)
        binner = training.binner
        categorical = np.flatnonzero(np.isin(binner.columns, list(data.encoder.category_counts())))
        inputs = plan_inputs(binner(data.base_sample), binner.n_bins, set(categorical.tolist()))
        n_weights = inputs.unit.size + self.width * (len(inputs.column) + data.n_classes)
        if n_weights > MAX_WEIGHTS:
            raise InputError(
                f"A network on {len(binner.columns):,} features needs {n_weights:,} weights; the "
                f"limit is {MAX_WEIGHTS:,}. Use fewer features."
            )
        model_bytes = 4 * (n_weights + 2 * self.width**2)
        return training.run(data, partial(self._train, inputs), model_bytes)

    def _train(self, inputs: Inputs, rows: TrainingRows) -> Network:
        n_steps = max(ceil(self.n_epochs * len(rows.label) / BATCH_ROWS), MIN_STEPS)
        tables, layers = train_network(
            inputs, rows.bins, rows.label, rows.log_prior, self.width,
            n_steps if len(rows.label) else 0, rows.seed,
        )  # fmt: skip
        return Network(inputs.column, tables, layers)
