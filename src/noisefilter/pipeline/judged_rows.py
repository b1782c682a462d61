"""The user's rows beside their verdicts, and the ways to get them back."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from noisefilter.containers.base import Container
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import check_absent
from noisefilter.data.labels import class_numbers, known_labels
from noisefilter.engines.protocol import Dataset, T
from noisefilter.names import Verdict
from noisefilter.pipeline.judging import Verdicts

if TYPE_CHECKING:
    import pandas as pd

Selection = Callable[[Verdicts], np.ndarray]


@dataclass(frozen=True)
class JudgedRows:
    container: Container
    label: Hashable
    classes: pa.Array
    verdicts: Dataset[Verdicts]
    pairs: Dataset[tuple[Chunk, Verdicts]]
    trained_on: bool = True
    """If not, the label column's type may be unable to hold every class."""
    selection: Selection = lambda verdicts: np.ones(len(verdicts.row), bool)

    def filter(self, selection: Selection) -> JudgedRows:
        return replace(self, selection=selection)

    def untouched(self) -> Any:
        """The selected rows, in the kind of container that went in."""
        return self.container.filter(self._beside_chunks(self.selection))

    def scored(self) -> Any:
        check_absent(Verdict._fields, self.container.names)
        columns = self._beside_chunks(partial(_verdict_columns, self.classes))
        suggested = self.label if self.trained_on else self.classes.type
        return self.container.annotate(columns, Verdict, (pa.bool_(), pa.float64(), suggested))

    def relabeled(self) -> Any:
        classes = self.classes
        new = self._beside_chunks(lambda v: classes.take(pa.array(v.suggested, mask=~v.is_noise)))
        return self.container.relabel(new, self.label, keep_true_label=False)

    def highest(self, n: int, priority: Callable[[Verdicts], np.ndarray]) -> Verdicts:
        """The verdicts of the `n` rows with the highest priority. NaN leaves a row out."""

        def best(verdicts: Verdicts) -> Verdicts:
            rank = -priority(verdicts)
            order = np.lexsort((verdicts.row, rank))[:n]
            return verdicts.take(order[~np.isnan(rank[order])])

        return self.verdicts.map(best).reduce(lambda *two: best(Verdicts.concatenate([*two])))

    def to_pandas(self, rows: np.ndarray) -> pd.DataFrame:
        """The rows with these numbers, in the order given."""
        frame = self.container.to_pandas(self._beside_chunks(lambda v: np.isin(v.row, rows)))
        frame = frame.take(np.unique(rows, return_inverse=True)[1])
        return (frame if self.container.has_index else frame.reset_index(drop=True)).copy()

    def count_against(self, truth: Hashable) -> tuple[int, int, int]:
        count = partial(_count_against, self.container.column_reader(truth), self.classes)
        flagged, wrong, caught = self.pairs.map(count).reduce(add).tolist()
        return flagged, wrong, caught

    def _beside_chunks(self, values: Callable[[Verdicts], T]) -> Dataset[tuple[Chunk, T]]:
        return self.pairs.map(lambda pair: (pair[0], values(pair[1])))


def _verdict_columns(classes: pa.Array, verdicts: Verdicts) -> list[pa.Array]:
    score = pa.array(verdicts.score, mask=np.isnan(verdicts.score))
    return [pa.array(verdicts.is_noise), score, classes.take(verdicts.suggested)]


def _count_against(
    read: Callable[[Chunk], pa.Array], classes: pa.Array, pair: tuple[Chunk, Verdicts]
) -> np.ndarray:
    truth, verdicts = known_labels(read(pair[0])), pair[1]
    known = ~np.isnan(verdicts.score) & truth.is_valid().to_numpy(False)
    wrong = known & ((class_numbers(truth, classes) != verdicts.label) | (verdicts.label < 0))
    return np.array([verdicts.is_noise.sum(), wrong.sum(), (verdicts.is_noise & wrong).sum()])
