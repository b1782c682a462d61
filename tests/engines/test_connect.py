"""Spark Connect's own bounds. The contract suite holds it to the verdicts of every other engine."""

from operator import add

import numpy as np
import pytest
from tables import as_frame, assert_same_verdicts, noisy_blobs

import noisefilter as nf
from noisefilter.engines.connect import ConnectEngine

QUICK = nf.HomogeneousFilter(n_trees=10)


def cached_rdds(spark):
    return set(spark.sparkContext._jsc.getPersistentRDDs().keys())


def test_a_large_value_travels_beside_the_plan_and_comes_back_whole(connect):
    engine, large = ConnectEngine(connect), np.arange(1 << 20)
    shared = engine.share(large)
    dataset = engine.spread([1, 2]).map(lambda factor: shared.value * factor).cache()
    assert dataset.source.frame._plan.to_proto(connect.client).ByteSize() < 100_000
    assert (np.array(dataset.collect()) == [large, 2 * large]).all()
    engine.release()


def test_many_partitions_merge_their_summaries_on_the_executors(connect):
    ones = ConnectEngine(connect).spread(range(5))
    assert ones.repartition({key: 4 * key for key in range(5)}, 17).reduce(add) == 10
    ones.engine.release()


def test_an_input_that_changes_is_read_once_or_else_refused(spark, connect, request):
    before = cached_rdds(spark)
    frame = as_frame(connect, noisy_blobs()).where("reflect('java.lang.Math', 'random') < '0.8'")
    with QUICK.run(frame) as result:
        assert result.clean.count() == result.summary.n_clean
        assert cached_rdds(spark) > before
    assert cached_rdds(spark) == before
    request.getfixturevalue("serverless")
    with pytest.raises(nf.InputError, match="the input gave other rows"):
        QUICK.run(frame)


def test_one_large_partition_is_shared_among_the_cores_in_order(connect, monkeypatch):
    monkeypatch.setattr("noisefilter.containers.spark.MIN_TASK_ROWS", 300)
    rows = connect.range(0, 21_000, 1, 1).selectExpr("id", "sin(id) as x", "sin(id) > 0 as label")
    with QUICK.run(rows) as result:
        assert result.clean.selectExpr("spark_partition_id()").distinct().count() == 2
        assert_same_verdicts(result, QUICK.run(rows.toArrow()))


def test_a_spark_classifier_is_refused_as_a_voter(connect, monkeypatch):
    from pyspark.ml.classification import NaiveBayes

    noise_filter = nf.EnsembleFilter([NaiveBayes()])
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")  # as `builder.remote` sets it
    with pytest.raises(nf.InputError, match="cannot vote over Spark Connect"):
        noise_filter.run(as_frame(connect, noisy_blobs()))
