"""An RDD of `LabeledPoint`s or `(label, features)` pairs."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, compress, islice
from operator import itemgetter
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyspark import RDD, cloudpickle

from noisefilter.containers.rdd_elements import (
    dense_points,
    label_and_features,
    with_label,
    with_planted_label,
)
from noisefilter.containers.spark import SparkContainer, collect_rows
from noisefilter.data.chunk import MAX_BYTES, MAX_ROWS, Chunk
from noisefilter.data.hashing import key_texts
from noisefilter.data.labels import label_array
from noisefilter.data.vectors import VECTOR, Vectors, from_matrix, from_objects
from noisefilter.engines.cluster import spare_modules_from_gc
from noisefilter.engines.protocol import Dataset, T
from noisefilter.engines.spark import SparkDataset, SparkEngine, rdd_of
from noisefilter.errors import InputError
from noisefilter.names import TRUE_LABEL

if TYPE_CHECKING:
    import pandas as pd

SECONDS_TO_SAVE_A_WORKER = 1.5


class SparkRDD(SparkContainer):
    engine: SparkEngine

    def __init__(self, rdd: RDD[Any]) -> None:
        self.rdd = rdd
        self.engine = SparkEngine(rdd.context)
        self.names = ["label", "features"]
        self.computed: dict[str, Callable[[Any], Any]] = {}

    def column_type(self, name: Hashable) -> pa.DataType | None:
        return None if name != "features" else pa.large_string() if self.holds_text else VECTOR

    @cached_property
    def holds_text(self) -> bool:
        with self.engine.stage("looking at the first element"):
            return any(self.rdd.mapPartitions(_starts_with_text).take(1))

    def group_column(self, group: Any) -> Hashable:
        return self.computed_column("group", group)

    def computed_column(self, role: str, function: Any) -> Hashable:
        if not callable(function):
            raise InputError(
                f"For an RDD, {role} must be a function of an element; got {function!r}."
            )
        self.computed[role] = function
        self.names.append(role)
        return role

    def chunks(self, names: Sequence[Hashable]) -> Dataset[Chunk]:
        has_text = self.holds_text if "features" in names else None
        pack = partial(_pack, "label" in names, self.computed, has_text)
        return SparkDataset(self.engine, self.rdd.mapPartitions(pack).keyBy(lambda _: 0))

    def keyed(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        numbered = rdd_of(chunks).values().zipWithIndex()
        return SparkDataset(self.engine, numbered.map(lambda pair: (pair[1], pair[0])))

    def column_reader(self, name: Hashable) -> Callable[[Chunk], pa.Array]:
        if name in self.names:
            return lambda chunk: chunk.batch[name]

        def read(chunk: Chunk) -> pa.Array:
            try:
                return _plain([getattr(one, str(name)) for one in _elements(chunk)], str(name))
            except AttributeError:
                hint = "; add_noise gives one" if name == TRUE_LABEL else ""
                raise InputError(f"The RDD's elements have no {name}{hint}.") from None

        return read

    def filter(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> RDD[Any]:
        return self._beside_elements(masks, np.ndarray.tolist).filter(itemgetter(1)).keys()

    def to_pandas(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> pd.DataFrame:
        import pandas as pd

        rows = collect_rows(masks, lambda *pair: map(label_and_features, _elements(*pair)))
        return pd.DataFrame(rows, columns=["label", "features"])

    def annotate(
        self,
        values: Dataset[tuple[Chunk, list[pa.Array]]],
        record: Any,
        types: Sequence[pa.DataType | Hashable],
    ) -> RDD[Any]:
        return self._beside_elements(
            values, lambda columns: map(record, *(column.to_pylist() for column in columns))
        )

    def relabel(
        self, labels: Dataset[tuple[Chunk, pa.Array]], label: Hashable, keep_true_label: bool
    ) -> RDD[Any]:
        pairs = self._beside_elements(labels, lambda new: new.to_pylist())
        change = with_planted_label if keep_true_label else with_label
        return pairs.map(lambda pair: change(*pair))

    def _beside_elements(
        self, pairs: Dataset[tuple[Chunk, T]], per_row: Callable[[T], Iterable[Any]]
    ) -> RDD[tuple[Any, Any]]:
        self.engine.gave_rows = True
        return self.engine.as_rdd(pairs).flatMap(
            lambda pair: zip(_elements(pair[0]), per_row(pair[1]), strict=True)
        )


def _starts_with_text(elements: Iterable[Any]) -> Iterable[bool]:
    spare_modules_from_gc()
    elements = iter(elements)
    features = (label_and_features(element, labelled=False) for element in elements)
    known = (found for _, found in features if not _is_missing(found))
    answer = [isinstance(found, str) for found in islice(known, 1)]
    # Spark ends a worker that leaves input unread, and its successor must import everything anew.
    deadline = monotonic() + SECONDS_TO_SAVE_A_WORKER
    for _ in elements:
        if monotonic() > deadline:
            break
    return answer


def _is_missing(features: Any) -> bool:
    """Where no label is needed, a pair without features passes for two bare ones."""
    return features is None or (isinstance(features, tuple | list) and list(features[1:]) == [None])


def _pack(
    labelled: bool,
    computed: dict[str, Callable[[Any], Any]],
    has_text: bool | None,
    elements: Iterable[Any],
) -> Iterator[Chunk]:
    spare_modules_from_gc()
    elements = iter(elements)
    for first in elements:
        n_rows = min(MAX_ROWS, MAX_BYTES // (2 * len(cloudpickle.dumps(first))))
        run = list(chain([first], islice(elements, max(n_rows - 1, 0))))
        if dense := dense_points(run):  # pickling these would cost more than all the rest
            labels, vectors, pickled = dense[0], from_matrix(dense[1]), b""
        else:
            labels, features = zip(*(label_and_features(one, labelled) for one in run), strict=True)
            vectors, pickled = _features(features, has_text), cloudpickle.dumps(run)
        columns = {"features": vectors, "label": _plain(labels, "label")}
        for role, function in computed.items():
            values = list(map(function, run))
            columns[role] = _groups(values) if role == "group" else _plain(values, role)
        yield Chunk.packed(pa.record_batch(columns), pickled)


def _elements(chunk: Chunk, wanted: np.ndarray | None = None) -> Iterable[Any]:
    """The user's own elements again: all, or those whose mask is true."""
    batch = chunk.batch
    wanted = np.ones(len(batch), bool) if wanted is None else wanted
    if chunk.elements:
        return compress(pickle.loads(chunk.elements), wanted.tolist())
    from pyspark.mllib.linalg import DenseVector
    from pyspark.mllib.regression import LabeledPoint

    rows = Vectors(batch["features"]).values.reshape(len(batch), -1)[wanted]
    labels = batch["label"].to_numpy(False)[wanted]
    return map(LabeledPoint, labels.tolist(), map(DenseVector, rows))


def _features(values: Sequence[Any], has_text: bool | None) -> pa.Array:
    """`has_text` is None where the features are not needed."""
    if has_text is None:
        return pa.nulls(len(values))
    if has_text and not all(value is None or isinstance(value, str) for value in values):
        raise InputError("The RDD's features must be all strings or all vectors.")
    return pa.array(values, pa.large_string()) if has_text else from_objects(values, "features")


def _groups(keys: list[Any]) -> pa.Array:
    try:
        return key_texts(keys) if any(isinstance(key, tuple) for key in keys) else label_array(keys)
    except (pa.ArrowException, TypeError):
        return key_texts(keys)


def _plain(values: Sequence[Any], what: str) -> pa.Array:
    try:
        return label_array(values)
    except (pa.ArrowException, TypeError):
        kinds = sorted({type(value).__name__ for value in values})
        raise InputError(
            f"Every {what} must be a plain value of one type; got {', '.join(kinds)}."
        ) from None
