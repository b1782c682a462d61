"""Plant label noise, and measure how much of it a filter finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from noisefilter.containers import open_container
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import assign_roles, check_absent
from noisefilter.data.labels import class_numbers
from noisefilter.data.numbering import Offsets, count_rows
from noisefilter.errors import InputError, check_count
from noisefilter.names import TRUE_LABEL
from noisefilter.randomness import uniform
from noisefilter.result import Result


class Evaluation(NamedTuple):
    precision: float
    recall: float
    f1: float


def add_noise(
    data: Any,
    rate: float = 0.2,
    *,
    kind: Literal["uniform", "one_sided"] = "uniform",
    matrix: Any = None,
    label: Any = "label",
    seed: int = 0,
) -> Any:
    """A copy of the data with some labels changed, and the former ones in `true_label`.

    Args:
        data: As for `run`. In an RDD, each element gets the attribute `true_label`.
        rate: The chance that an affected row gets another label.
        kind: "uniform" moves any row to any other class. "one_sided" moves rows of every second
            class (the first, the third...) to the next, in the labels' sorted order.
        matrix: In place of `rate` and `kind`, the chance of each label for each true class:
            rows in the labels' sorted order, or `{truth: {label: chance}}`.
    """
    if not 0 <= rate <= 1:
        raise InputError(f"rate must be from 0 to 1; got {rate!r}.")
    if kind not in ("uniform", "one_sided"):
        raise InputError(f'kind must be "uniform" or "one_sided"; got {kind!r}.')
    check_count("seed", seed, 0)
    container, given = open_container(data, label)
    label = given.label
    check_absent([TRUE_LABEL], container.names)
    roles = assign_roles(container, label, features=[])
    with container.engine.stage("counting the labels"):
        chunks = container.keyed(container.chunks(roles.columns))
        offsets, _, _, survey = count_rows(chunks, roles)
    classes, _ = survey.classes(roles)
    chances = _matrix_for(kind, rate, len(classes)) if matrix is None else _read(matrix, classes)
    planter = Planter(str(label), classes, np.cumsum(chances, axis=1), offsets, seed)
    return container.relabel(chunks.items().map(planter), label, keep_true_label=True)


def evaluate(result: Result, truth: Any = TRUE_LABEL) -> Evaluation:
    """How well the rows flagged as noise match those whose label differs from `truth`."""
    flagged, wrong, caught = result.count_against(truth)
    return Evaluation(
        caught / max(flagged, 1), caught / max(wrong, 1), 2 * caught / max(flagged + wrong, 1)
    )


@dataclass(frozen=True)
class Planter:
    label: str
    classes: pa.Array
    cumulative: np.ndarray
    offsets: Offsets
    seed: int

    def __call__(self, item: tuple[int, Chunk]) -> tuple[Chunk, pa.Array]:
        key, chunk = item
        true = class_numbers(chunk.batch[self.label], self.classes)
        # Should the input change between actions, each row still gets its own true label.
        first_row, _ = self.offsets.get(key, (key, 0))
        luck = uniform(first_row + np.arange(len(true)), self.seed, "planting")
        given = true.copy()
        for label in np.unique(true[true >= 0]):
            cumulative, rows = self.cumulative[label], true == label
            given[rows] = np.searchsorted(cumulative, luck[rows] * cumulative[-1], "right")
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
