"""The elements of an RDD come back as they went in, whatever their class."""

import copy
import pickle
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from pyspark.mllib.regression import LabeledPoint
from pyspark.mllib.tree import DecisionTree
from pyspark.sql import Row
from tables import as_frame, as_pairs, assert_same_verdicts, blobs, matrix, noisy_blobs

import noisefilter as nf
from noisefilter.containers.rdd_elements import label_and_features, with_label, with_planted_label

QUICK = nf.HomogeneousFilter(n_trees=10)
Case = namedtuple("Case", "note features label")
Pair = namedtuple("Pair", "y x")


@dataclass(frozen=True)
class Frozen:
    label: int
    features: list


SHAPES = {
    "tuple": lambda y, x: (y, x),
    "list": lambda y, x: [y, x],
    "named pair": Pair,
    "named tuple": lambda y, x: Case("kept", x, y),
    "row": lambda y, x: Row(y=y, x=x),
    "row, features first": lambda y, x: Row(features=x, target=y),
    "wide row": lambda y, x: Row(note="kept", features=x, label=y),
    "dataclass": Frozen,
    "point": LabeledPoint,
}


@pytest.mark.parametrize("make", SHAPES.values(), ids=SHAPES)
def test_an_element_is_relabelled_in_its_own_field_and_keeps_the_rest(make):
    from pyspark import cloudpickle

    given = make(1, [0.5, 2.0])
    assert repr(with_label(given, 2)) == repr(make(2, [0.5, 2.0]))
    planted = pickle.loads(cloudpickle.dumps(with_planted_label(given, 2)))
    for element, label in ((planted, 2), (with_label(planted, 0), 0), (copy.deepcopy(planted), 2)):
        assert isinstance(element, type(given))
        assert (label_and_features(element)[0], element.true_label) == (label, 1)
        assert list(label_and_features(element)[1]) == [0.5, 2.0]
        assert getattr(element, "note", None) == getattr(given, "note", None)
    assert label_and_features(given)[0] == 1


def test_mllib_trains_on_planted_points_which_still_know_the_truth(spark):
    data = blobs()
    points = [LabeledPoint(*row) for row in zip(data.label, matrix(data), strict=True)]
    planted = nf.add_noise(spark.sparkContext.parallelize(points, 2)).cache()
    assert [point.true_label for point in planted.collect()] == list(data.label)
    with QUICK.run(planted) as result:
        for rows in (planted, result.clean):
            assert DecisionTree.trainClassifier(rows, 3, {}, maxDepth=2).predict([0, 5, 0, 0]) == 1
    planted.unpersist()


def test_elements_of_a_class_defined_on_the_spot_come_back_as_such(spark):
    Local = namedtuple("Local", "features label note")
    data = noisy_blobs()
    labels = [["a", "b", None][label] for label in data.label]
    rows = [Local(tuple(row), y, "kept") for row, y in zip(matrix(data), labels, strict=True)]
    expected = QUICK.run(data.assign(label=np.array(labels))).relabeled.label.fillna("")
    with QUICK.run(spark.sparkContext.parallelize(rows, 2)) as result:
        mended = result.relabeled.collect()
    assert [(row.label or "", row.note) for row in mended] == [(y, "kept") for y in expected]


def test_features_may_be_text_and_a_function_gives_the_source(spark):
    words = ["good fine great", "bad poor awful"]
    texts = [f"case {at} was {words[at % 2]} on the whole" for at in range(120)]
    data = nf.add_noise(blobs(sizes=(60, 60))[[]].assign(features=texts, label=[0, 1] * 60), 0.1)
    expected = QUICK.run(data, source=[len(text) % 2 for text in texts])
    pairs = spark.sparkContext.parallelize(list(zip(data.label, texts, strict=True)), 2)
    with QUICK.run(pairs, source=lambda pair: len(pair[1]) % 2) as result:
        assert_same_verdicts(result, expected)
        assert result.summary.sources == expected.summary.sources


def test_bad_rows_get_a_plain_error_on_the_driver(spark):
    context = spark.sparkContext
    cases = {
        "LabeledPoints or \\(label, features\\) pairs; got 'text'": context.parallelize(["text"]),
        "some have 1 numbers and some 2": context.parallelize([(0, [1.0]), (1, [1.0, 2.0])], 2),
        "flat lists of numbers": context.parallelize([(0, ["red"])]),
        "all strings or all vectors": context.parallelize([(0, "red"), (1, [1.0])]),
        "no rows": context.emptyRDD(),
        "has no rows": spark.createDataFrame([], "x double, label int"),
        "2 columns are named 'id'": spark.range(5).selectExpr("id", "id", "1 AS label"),
    }
    for message, data in cases.items():
        with pytest.raises(nf.InputError, match=message):
            QUICK.run(data)
    for data in (as_pairs(spark, blobs()), as_frame(spark, blobs())):
        with pytest.raises(nf.InputError, match="must name a column"):
            QUICK.run(data, blobs().label)
