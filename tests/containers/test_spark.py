import datetime
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.mllib.regression import LabeledPoint
from pyspark.sql import Row, functions
from sklearn.tree import DecisionTreeClassifier
from tables import (
    FILTERS,
    as_frame,
    as_pairs,
    assert_same_verdicts,
    blobs,
    flags,
    matrix,
    noisy_blobs,
)

import noisefilter as nf
from noisefilter.learners.neighbors import learner as neighbors
from noisefilter.learners.neighbors import shards

QUICK = nf.HomogeneousFilter(n_trees=10)


def as_points(spark, data, partitions=3):
    points = [LabeledPoint(*row) for row in zip(data.label, matrix(data), strict=True)]
    return spark.sparkContext.parallelize(points, partitions)


def as_vectors(spark, data):
    def vector(at, row):
        return Vectors.sparse(len(row), enumerate(row)) if at % 2 else Vectors.dense(row)

    return as_frame(
        spark, data[["label"]].assign(features=[vector(*r) for r in enumerate(matrix(data))])
    )


@pytest.mark.usefixtures("distributed")
@pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)
def test_every_container_gives_the_verdicts_of_pandas(spark, make):
    data = noisy_blobs(gap=3)
    expected = make().run(data)
    for container in (as_frame(spark, data, 3), as_points(spark, data)):
        with make().run(container) as result:
            assert_same_verdicts(result, expected)
            assert result.summary.accuracy == expected.summary.accuracy


@pytest.mark.usefixtures("distributed")
def test_data_larger_than_every_sample_gives_the_verdicts_of_pandas(spark, monkeypatch):
    monkeypatch.setattr("noisefilter.data.training_set.BASE_SAMPLE_ROWS", 500)
    monkeypatch.setattr("noisefilter.data.sampling.SAMPLE_BYTES", 60_000)
    monkeypatch.setattr(neighbors, "MAX_EXACT_ROWS", 100)
    monkeypatch.setattr(shards, "SHARD_BYTES", 100_000)
    data = noisy_blobs(sizes=(2_000, 2_000, 50), gap=3).sort_values("label")
    learners = [nf.RandomForest(10, max_samples=400), nf.LogisticRegression(), nf.RandomFerns(20)]
    noise_filter = nf.EnsembleFilter([*learners, DecisionTreeClassifier(), nf.NearestNeighbors()])
    with noise_filter.run(as_vectors(spark, data)) as result:
        assert_same_verdicts(result, noise_filter.run(data))
        assert result.summary.neighbor_recall >= 0.99
        assert result.summary.accuracy["RandomForest"] > 0.75


@pytest.mark.usefixtures("distributed")
def test_an_rdd_gets_its_own_elements_back_in_order(spark):
    data = noisy_blobs().assign(label=lambda frame: frame.label.map({0: "a", 1: "b", 2: None}))
    pairs = [
        (label if label == label else None, tuple(row))
        for label, row in zip(data.label, matrix(data), strict=True)
    ]
    expected = QUICK.run(data)
    with QUICK.run(spark.sparkContext.parallelize(pairs, 3)) as result:
        assert result.scored.keys().collect() == pairs
        assert result.noisy.collect() == [pairs[at] for at in np.flatnonzero(flags(expected))]
        assert result.clean.collect() == [pairs[at] for at in np.flatnonzero(~flags(expected))]
        assert [label or "" for label in result.relabeled.keys().collect()] == list(
            expected.relabeled.label.fillna("")
        )
        assert list(result.most_suspect(3).noise_score) == list(
            expected.most_suspect(3).noise_score
        )


@pytest.mark.parametrize("container", [as_frame, as_points, as_pairs])
def test_noise_is_planted_and_evaluated_as_in_pandas(spark, container):
    expected = QUICK.run(nf.add_noise(blobs(gap=3), seed=3))
    original = container(spark, blobs(gap=3))
    with QUICK.run(nf.add_noise(original, seed=3)) as result:
        assert nf.evaluate(result) == nf.evaluate(expected)
        mended = result.relabeled.collect()
        assert isinstance(mended[0], type(original.first()))
        assert [
            getattr(row, "label", None) if container is not as_pairs else row[0] for row in mended
        ] == list(expected.relabeled.label)
        assert [row.true_label for row in mended] == list(expected.relabeled.true_label)


def test_elements_of_a_class_defined_on_the_spot_come_back_as_such(spark):
    Case = namedtuple("Case", "features label note")
    data = noisy_blobs()
    cases = [Case(tuple(row), y, "kept") for row, y in zip(matrix(data), data.label, strict=True)]
    with QUICK.run(spark.sparkContext.parallelize(cases, 2)) as result:
        mended = result.relabeled.collect()
    assert [case.label for case in mended] == list(QUICK.run(data).relabeled.label)
    assert {case.note for case in mended} == {"kept"}


def test_groups_work_as_in_pandas(spark):
    data = noisy_blobs(gap=3).assign(site=lambda frame: (frame.x3 * 3).round().astype(int))
    expected = QUICK.run(data, group="site")
    with QUICK.run(as_frame(spark, data), group="site") as result:
        assert_same_verdicts(result, expected)
    with QUICK.run(as_pairs(spark, data), group=lambda pair: round(pair[1][3] * 3)) as result:
        assert_same_verdicts(result, expected)


@pytest.mark.usefixtures("distributed")
def test_odd_names_and_types_come_out_as_they_went_in(spark):
    schema = (
        "`a.b` double, `my col` double, `tick``y` string, `the.label` string, "
        "price decimal(30, 8), point struct<x: int, y: string>, tags map<string, int>, "
        "blob binary, at timestamp, "
        "day date, id long, words array<string>, small float, nothing void"
    )
    rows = [
        (
            x0, x1, "uv"[at % 2], [None, "a", "b"][label],
            Decimal("123456789012345678901.12345678"),
            Row(x=at, y=None), {"k": at}, bytearray([at % 256]),
            datetime.datetime(2026, 3, 29, 1, 2, at % 60, 123456), datetime.date(1500, 1, 1),
            None if at % 3 else 2**62 + at % 7, ["w", None], 0.5, None,
        )
        for at, (x0, x1, label) in enumerate(blobs()[["x0", "x1", "label"]].itertuples(index=False))
    ]  # fmt: skip
    frame = spark.createDataFrame(rows, schema).withMetadata("id", {"note": "kept"})
    original = frame.collect()
    with QUICK.run(frame, label="the.label") as result:
        assert result.clean.schema == frame.schema
        scored = result.scored.collect()
        assert [row[:-3] for row in scored] == list(map(tuple, original))
        assert result.clean.collect() == [
            a for a, b in zip(original, scored, strict=True) if not b.is_noise
        ]
        assert all((row.noise_score is None) == (row["the.label"] is None) for row in scored)
        assert {"a.b", "tick`y", "at", "price"} < set(result.summary.features)
        assert len(result.most_suspect(4)) == 4


def test_many_numbers_of_one_type_keep_their_places_and_their_nulls(spark):
    kinds = ["long", "double", "decimal(38, 10)", "tinyint", "string"]
    frame = spark.range(0, 101, 1, 2).selectExpr(
        "id % 2 AS label",
        *(
            f"CAST(IF(id % {n + 2} = 1, NULL, id % 7 + {n}) AS {kind}) AS `{letter} {kind}`"
            for n, letter in enumerate("aAbBc")
            for kind in kinds
        ),
    )
    with QUICK.run(frame) as result:
        assert [row[:-3] for row in result.scored.collect()] == list(map(tuple, frame.collect()))


def test_models_train_and_predict_alike_in_every_container(spark):
    data = blobs(gap=3)
    local = nf.train(nf.RandomFerns(30), data)
    expected = np.stack(local.predict(data).probability)
    frame, points = as_frame(spark, data), as_points(spark, data)
    model = nf.train(nf.RandomFerns(30), frame)
    assert model.oob_confusion.equals(local.oob_confusion)
    assert (np.array([row.probability for row in model.predict(frame).collect()]) == expected).all()
    wrong = model.oob_predict(frame).where("prediction != label").count()
    assert wrong / 600 == pytest.approx(local.oob_error)
    model.unpersist()

    model = nf.train(nf.RandomFerns(30), points)
    predictions = model.predict(points.map(lambda point: point.features)).values().collect()
    assert (np.array([found.probability for found in predictions]) == expected).all()
    model.unpersist()


def test_bad_rows_get_a_plain_error_on_the_driver(spark):
    context = spark.sparkContext
    cases = {
        "LabeledPoints or \\(label, features\\) pairs; got 'text'": context.parallelize(["text"]),
        "some have 1 numbers and some 2": context.parallelize([(0, [1.0]), (1, [1.0, 2.0])], 2),
        "flat lists of numbers": context.parallelize([(0, ["red"])]),
        "no rows": context.emptyRDD(),
        "has no rows": spark.createDataFrame([], "x double, label int"),
        "streaming": spark.readStream.format("rate").load(),
        "2 columns are named 'id'": spark.range(5).select(
            "id", "id", functions.lit(1).alias("label")
        ),
    }
    for message, data in cases.items():
        with pytest.raises(nf.InputError, match=message):
            QUICK.run(data)


def test_a_spark_connect_frame_is_refused():
    connect = pytest.importorskip("pyspark.sql.connect.dataframe", exc_type=ImportError)
    with pytest.raises(nf.InputError, match="Spark Connect has no RDDs"):
        QUICK.run(object.__new__(connect.DataFrame))
