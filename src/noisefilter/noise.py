"""Plant label noise, and measure how much of it a filter finds."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
from scipy.optimize import brentq

from noisefilter.containers import open_container
from noisefilter.containers.base import Container
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import Roles, assign_roles, check_absent
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.folds import Folds
from noisefilter.data.labels import class_numbers
from noisefilter.data.numbering import Offsets, count_rows
from noisefilter.data.rows import RowEncoder, encode_block
from noisefilter.data.training_set import TrainingSet
from noisefilter.errors import InputError, check_count
from noisefilter.learners.base import MAX_PROBABILITIES, Predictor
from noisefilter.learners.trees.forest import RandomForest
from noisefilter.names import TRUE_LABEL
from noisefilter.randomness import uniform
from noisefilter.result import Result

NoiseKind = Literal["uniform", "one_sided", "hard"]
WEAK_FOREST = RandomForest(n_trees=20, max_depth=6, max_samples=10_000, min_samples_leaf=5)
LEAST_DOUBT = 0.01
"""Even the easiest row can get a wrong label, and so any rate can be reached."""


class Evaluation(NamedTuple):
    """The flagged rows against the wrong labels, each figure from 0 to 1."""

    precision: float
    recall: float
    f1: float


def add_noise(
    data: Any,
    rate: float = 0.2,
    *,
    kind: NoiseKind = "uniform",
    matrix: Any = None,
    label: Any = "label",
    features: Sequence[Hashable] | str | None = None,
    seed: int = 0,
) -> Any:
    """A copy of the data with some labels changed, and the former ones in `true_label`.

    Args:
        data: As for `run`. In an RDD, each element gets the attribute `true_label`.
        rate: The chance that an affected row gets another label.
        kind: "uniform" moves any row to any other class. "one_sided" moves rows of every second
            class (the first, the third...) to the next, in the labels' sorted order. "hard"
            errs as people do: a row moves with a chance in proportion to a shallow forest's doubt
            about its class, to a class drawn from the forest's others. `rate` is the mean chance.
        matrix: In place of `rate` and `kind`, the chance of each label for each true class:
            rows in the labels' sorted order, or `{truth: {label: chance}}`.
        features: What that forest learns from, as for `run`.
    """
    if not 0 <= rate <= 1:
        raise InputError(f"rate must be from 0 to 1; got {rate!r}.")
    if kind not in get_args(NoiseKind):
        raise InputError(f'kind must be "uniform", "one_sided" or "hard"; got {kind!r}.')
    check_count("seed", seed, 0)
    container, given = open_container(data, label)
    label = given.label
    check_absent([TRUE_LABEL], container.names)
    hard = kind == "hard" and matrix is None
    roles = assign_roles(container, label, features if hard else [])
    noise: ByClass | ByRow | None = ByRow.fit(container, roles, rate, seed) if hard else None
    with container.engine.stage("counting the labels"):
        chunks = container.keyed(container.chunks(roles.columns))
        offsets, _, _, survey = count_rows(chunks, roles)
    classes, _ = survey.classes(roles)
    if noise is None:
        chances = (
            _matrix_for(kind, rate, len(classes)) if matrix is None else _read(matrix, classes)
        )
        noise = ByClass(np.cumsum(chances, axis=1))
    planter = Planter(str(label), classes, noise, offsets, seed)
    return container.relabel(chunks.items().map(planter), label, keep_true_label=True)


def evaluate(result: Result, truth: Any = TRUE_LABEL) -> Evaluation:
    """How well the rows flagged as noise match those whose label differs from `truth`."""
    flagged, wrong, caught = result.count_against(truth)
    return Evaluation(
        caught / max(flagged, 1), caught / max(wrong, 1), 2 * caught / max(flagged + wrong, 1)
    )


@dataclass(frozen=True)
class ByClass:
    """Noise that depends on the true class alone."""

    cumulative: np.ndarray

    def draw(self, chunk: Chunk, true: np.ndarray, luck: np.ndarray) -> np.ndarray:
        given = true.copy()
        for label in np.unique(true[true >= 0]):
            cumulative, rows = self.cumulative[label], true == label
            given[rows] = np.searchsorted(cumulative, luck[rows] * cumulative[-1], "right")
        return given


@dataclass(frozen=True)
class ByRow:
    """Noise that falls on the rows which a weak forest doubts."""

    row_encoder: RowEncoder
    encoder: FeatureEncoder
    forest: Predictor
    factor: float
    """From a row's doubt to its chance of a wrong label."""

    @classmethod
    def fit(cls, container: Container, roles: Roles, rate: float, seed: int) -> ByRow:
        try:
            data = TrainingSet.of(container.zipWithIndex(roles), Folds(None, seed))
            with data.engine.stage("finding the hard rows"):
                forest = WEAK_FOREST.fit_standalone(data)
                sample = data.sample(
                    lambda block: _other_classes(forest.predict(block), block.label),
                    MAX_PROBABILITIES // max(data.n_classes, 128),
                    4 * data.n_classes,
                )
        finally:
            container.engine.release()
        doubt, weight = sample.block.features.sum(axis=1), sample.class_weight[sample.block.label]

        def excess(factor: float) -> float:
            return float(np.average(np.minimum(factor * doubt, 1) - rate, weights=weight))

        return cls(data.row_encoder, data.encoder, forest, brentq(excess, 0, 4 / LEAST_DOUBT))

    def draw(self, chunk: Chunk, true: np.ndarray, luck: np.ndarray) -> np.ndarray:
        given, block = true.copy(), encode_block(self.row_encoder, self.encoder, chunk)
        labelled, size = (
            np.flatnonzero(true >= 0),
            MAX_PROBABILITIES // len(self.row_encoder.classes),
        )
        for start in range(0, len(labelled), size):
            rows = labelled[start : start + size]
            bounds = _other_classes(self.forest.predict(block[rows]), true[rows]).cumsum(axis=1)
            bounds = bounds * np.minimum(self.factor, 1 / bounds[:, -1:])
            passed = (luck[rows, None] >= bounds).sum(axis=1)
            given[rows] = np.where(passed < bounds.shape[1], passed, true[rows])
        return given


def _other_classes(proba: np.ndarray, true: np.ndarray) -> np.ndarray:
    others = proba + LEAST_DOUBT / (proba.shape[1] - 1)
    others[np.arange(len(true)), true] = 0
    return others


@dataclass(frozen=True)
class Planter:
    label: str
    classes: pa.Array
    noise: ByClass | ByRow
    offsets: Offsets
    seed: int

    def __call__(self, item: tuple[int, Chunk]) -> tuple[Chunk, pa.Array]:
        key, chunk = item
        true = class_numbers(chunk.batch[self.label], self.classes)
        # Should the input change between actions, each row still gets its own true label.
        first_row, _ = self.offsets.get(key, (key, 0))
        luck = uniform(first_row + np.arange(len(true)), self.seed, "planting")
        given = self.noise.draw(replace(chunk, first_row=first_row), true, luck)
        return chunk, self.classes.take(pa.array(given, mask=given == true))


def _matrix_for(kind: str, rate: float, n_classes: int) -> np.ndarray:
    if kind == "uniform":
        chances = np.full((n_classes, n_classes), rate / (n_classes - 1))
        np.fill_diagonal(chances, 1 - rate)
        return chances
    chances, moved = np.eye(n_classes), np.arange(0, n_classes - 1, 2)
    chances[moved, moved], chances[moved, moved + 1] = 1 - rate, rate
    return chances


def _read(matrix: Any, classes: pa.Array) -> np.ndarray:
    labels = classes.to_pylist()
    if isinstance(matrix, Mapping):
        named = {*matrix, *(label for row in matrix.values() for label in row)}
        if unknown := named - set(labels):
            raise InputError(f"matrix names {unknown.pop()!r}, but the labels are {labels!r:.200}.")
        rows = [matrix.get(truth, {}) for truth in labels]
        matrix = [
            [row.get(label, (1 - sum(row.values())) * (label == truth)) for label in labels]
            for truth, row in zip(labels, rows, strict=True)
        ]
    chances = np.asarray(matrix, float)
    square = chances.shape == (len(labels), len(labels))
    if not (square and (chances > -1e-12).all() and np.allclose(chances.sum(axis=1), 1)):
        raise InputError(
            f"matrix must be {len(labels)} × {len(labels)}, for the labels {labels!r:.200}, and "
            "each row must hold chances that sum to 1."
        )
    return chances.clip(0)
