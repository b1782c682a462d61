"""What every container does on every engine: all that pandas does, with the same verdicts.

On Spark the work is done by executors, except under the names that end in "driver".
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from conftest import DRIVER_ROWS
from pyspark.ml.linalg import Vectors
from pyspark.mllib.regression import LabeledPoint
from sklearn.tree import DecisionTreeClassifier
from tables import FILTERS, as_frame, as_pairs, assert_same_verdicts, blobs, matrix, to_pandas

import noisefilter as nf
from noisefilter.learners.neighbors import learner as neighbors
from noisefilter.learners.neighbors import shards

QUICK = nf.HomogeneousFilter(n_trees=10)
CLEAN = blobs(sizes=(80, 80, 80), gap=3)
NOISY = nf.add_noise(CLEAN, seed=3).drop(columns="true_label")


@dataclass
class Kind:
    name: str
    make: Callable
    """Puts a pandas DataFrame into this container."""

    @property
    def is_rdd(self):
        return self.name in ("points", "pairs", "pairs driver")

    def rows(self, data):
        """The features and then the label, in the container's order."""
        if self.name == "points":
            return [[*point.features, point.label] for point in data.collect()]
        if self.is_rdd:
            return [[*features, label] for label, features in data.collect()]
        if self.name == "arrays":
            return np.column_stack(data).tolist()
        return to_pandas(data)[list(CLEAN)].to_numpy().tolist()

    def predictions(self, data):
        found = data.values().collect() if self.is_rdd else to_pandas(data).itertuples()
        return [(row.prediction, list(row.probability)) for row in found]


def as_points(spark, data):
    points = [LabeledPoint(*row) for row in zip(data.label, matrix(data), strict=True)]
    return spark.sparkContext.parallelize(points, 3)


def as_vectors(spark, data):
    vectors = [
        Vectors.sparse(len(row), enumerate(row)) if at % 2 else Vectors.dense(row)
        for at, row in enumerate(matrix(data))
    ]
    return as_frame(spark, data[["label"]].assign(features=vectors))


IN_MEMORY = {
    "arrow": lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(50)),
    "batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "arrays": lambda frame: (matrix(frame), frame.label.to_numpy()),
}
ON_SPARK = {
    "classic": ("spark", as_frame),
    "classic driver": ("spark", as_frame),
    "points": ("spark", as_points),
    "pairs": ("spark", as_pairs),
    "pairs driver": ("spark", as_pairs),
    "connect": ("connect", as_frame),
    "connect driver": ("connect", as_frame),
    "serverless": ("serverless", as_frame),
}
ENGINES = ["arrow", "classic", "connect"]
CONTAINERS = [*ENGINES, "polars", "arrays", "pairs"]


def over(names):
    return pytest.mark.parametrize("kind", names, indirect=True)


@pytest.fixture
def kind(request):
    name = request.param
    if name in IN_MEMORY:
        yield Kind(name, IN_MEMORY[name])
        return
    fixture, make = ON_SPARK[name]
    session = request.getfixturevalue(fixture)
    before = session.conf.get(DRIVER_ROWS, "10000")
    session.conf.set(DRIVER_ROWS, 10_000 if name.endswith("driver") else 0)
    yield Kind(name, lambda frame: make(session, frame))
    session.conf.set(DRIVER_ROWS, before)


@cache
def in_pandas(method="quick"):
    return (QUICK if method == "quick" else FILTERS[method]()).run(NOISY)


@over([*IN_MEMORY, *ON_SPARK])
def test_rows_come_back_in_their_container_and_outlive_the_result(kind):
    data, expected = kind.make(NOISY), in_pandas()
    with QUICK.run(data) as result:
        assert_same_verdicts(result, expected)
        assert result.summary.accuracy == expected.summary.accuracy
        suspects = result.most_suspect(3)[["label", "noise_score"]].to_numpy().tolist()
        assert suspects == expected.most_suspect(3)[["label", "noise_score"]].to_numpy().tolist()
        assert kind.rows(result.clean) == expected.clean.to_numpy().tolist()
        assert kind.rows(result.relabeled) == expected.relabeled.to_numpy().tolist()
        noisy = result.noisy
    assert isinstance(noisy, type(data))
    assert kind.rows(noisy) == expected.noisy.to_numpy().tolist()


@over(ENGINES)
@pytest.mark.parametrize("method", ["hte", "enn", "auto"])
def test_every_filter_gives_the_verdicts_of_pandas(kind, method):
    with FILTERS[method]().run(kind.make(NOISY)) as result:
        assert_same_verdicts(result, in_pandas(method))


@over(CONTAINERS)
def test_groups_of_two_parts_are_held_out_together(kind):
    def site(features):
        return "ab"[int(features[0] > 0)], round(features[3] * 3)

    sites = list(map(site, matrix(NOISY)))
    expected = QUICK.run(NOISY.assign(site=sites), group="site")
    assert not expected.scored.noise_score.equals(in_pandas().scored.noise_score)
    if kind.is_rdd or kind.name == "arrays":
        data, group = kind.make(NOISY), (lambda pair: site(pair[1])) if kind.is_rdd else sites
    else:
        structs = sites if kind.name in ON_SPARK else [{"a": a, "b": b} for a, b in sites]
        data, group = kind.make(NOISY.assign(site=structs)), "site"
    with QUICK.run(data, group=group) as result:
        assert_same_verdicts(result, expected)


@over([*CONTAINERS, "points"])
def test_noise_is_planted_and_evaluated_as_in_pandas(kind):
    planted = nf.add_noise(kind.make(CLEAN), seed=3)
    truth = CLEAN.label if kind.name == "arrays" else "true_label"
    with QUICK.run(planted) as result:
        assert nf.evaluate(result, truth) == nf.evaluate(in_pandas(), CLEAN.label)


@over(CONTAINERS)
def test_a_model_trains_and_predicts_as_in_pandas(kind):
    expected = nf.train(nf.RandomFerns(30), NOISY)
    data = kind.make(NOISY)
    model = nf.train(nf.RandomFerns(30), data)
    assert model.oob_confusion.equals(expected.oob_confusion)
    predicted, out_of_bag = model.predict(data), model.oob_predict(data)
    model.unpersist()
    plain = Kind("pandas", None)
    assert kind.predictions(predicted) == plain.predictions(expected.predict(NOISY))
    assert kind.predictions(out_of_bag) == plain.predictions(expected.oob_predict(NOISY))


@over(CONTAINERS)
def test_a_fitted_filter_judges_new_rows_as_in_pandas(kind):
    new = nf.add_noise(blobs(sizes=(30, 30, 30), gap=3, seed=1)).drop(columns="true_label")
    expected = in_pandas().fitted.run(new)
    with in_pandas().fitted.run(kind.make(new)) as result:
        assert_same_verdicts(result, expected)
        assert result.summary.n_noisy == expected.summary.n_noisy > 0
        assert result.most_suspect(1).noise_score.item() == expected.scored.noise_score.max()


@pytest.mark.parametrize("session", ["spark", "connect"])
@pytest.mark.usefixtures("distributed")
def test_data_larger_than_every_sample_gives_the_verdicts_of_pandas(session, request, monkeypatch):
    monkeypatch.setattr("noisefilter.data.training_set.BASE_SAMPLE_ROWS", 500)
    monkeypatch.setattr("noisefilter.data.sampling.SAMPLE_BYTES", 60_000)
    monkeypatch.setattr(neighbors, "MAX_EXACT_ROWS", 100)
    monkeypatch.setattr(shards, "SHARD_BYTES", 100_000)
    data = nf.add_noise(blobs(sizes=(2_000, 2_000, 50), gap=3), 0.1).sort_values("label")
    learners = [nf.RandomForest(10, max_samples=400), nf.LogisticRegression(), nf.RandomFerns(20)]
    noise_filter = nf.EnsembleFilter([*learners, DecisionTreeClassifier(), nf.NearestNeighbors()])
    with noise_filter.run(as_vectors(request.getfixturevalue(session), data)) as result:
        assert_same_verdicts(result, noise_filter.run(data))
        assert result.summary.neighbor_recall >= 0.99
        assert result.summary.accuracy["RandomForest"] > 0.75


@over(CONTAINERS)
def test_one_class_gets_a_plain_error(kind):
    with pytest.raises(nf.InputError, match="only one class"):
        QUICK.run(kind.make(NOISY.assign(label=1)))
