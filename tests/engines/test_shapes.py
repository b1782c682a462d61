import gc
import time
from pathlib import Path

import pytest
from pyspark.sql import functions
from tables import as_frame, as_pairs, assert_same_verdicts, noisy_blobs

import noisefilter as nf
from noisefilter.engines.spark import SparkEngine

QUICK = nf.HomogeneousFilter(n_trees=10)


def cached_rdds(spark):
    return set(spark.sparkContext._jsc.getPersistentRDDs().keys())


def test_many_thin_partitions_of_an_rdd_are_merged_in_order(spark, distributed):
    data = noisy_blobs()
    with QUICK.run(as_pairs(spark, data, 20)) as result:
        assert result.clean.getNumPartitions() == 1
        assert_same_verdicts(result, QUICK.run(data))


@pytest.mark.parametrize("container", [as_frame, as_pairs])
def test_twenty_rows_in_64_partitions(spark, container):
    data = noisy_blobs(sizes=(10, 10))
    with QUICK.run(container(spark, data, 64)) as result:
        assert_same_verdicts(result, QUICK.run(data))


def test_5000_tiny_partitions_become_a_few(spark):
    def numbers(partitions):
        rows = spark.range(0, 12_000, 1, partitions)
        return rows.selectExpr("sin(id) as x", "sin(id) + cos(id * id) > 0 as label")

    with QUICK.run(numbers(5_000)) as result, QUICK.run(numbers(2)) as expected:
        assert result.clean.rdd.getNumPartitions() <= 8
        assert_same_verdicts(result, expected)


def test_a_query_with_many_partitions_runs_once(spark):
    n_read = spark.sparkContext.accumulator(0)
    rows = as_frame(spark, noisy_blobs())

    def counted(batches):
        for batch in batches:
            n_read.add(len(batch))
            yield batch

    QUICK.run(rows.mapInArrow(counted, rows.schema).repartition(200)).unpersist()
    assert n_read.value == 600


@pytest.mark.usefixtures("distributed")
def test_broadcasts_last_as_long_as_rows_that_need_them(spark):
    def n_broadcast_files():
        gc.collect()
        spark._jvm.System.gc()
        SparkEngine(spark.sparkContext).release()
        return len(set(folder.iterdir()) - before)

    folder = Path(spark.sparkContext._temp_dir)
    before, cached = set(folder.iterdir()), cached_rdds(spark)
    with QUICK.run(as_frame(spark, noisy_blobs())) as result:
        derived = result.clean.select("x0")
    assert n_broadcast_files()
    assert derived.count() == result.summary.n_clean
    assert cached_rdds(spark) <= cached
    del derived
    spark.range(1).count()  # a thread of Spark's refers to its last query
    assert any(not n_broadcast_files() or time.sleep(0.5) for _ in range(10))


@pytest.mark.usefixtures("distributed")
def test_the_clean_rows_may_replace_their_own_input(spark, tmp_path):
    noisy_blobs().to_parquet(tmp_path / "table.parquet")
    with QUICK.run(spark.read.parquet(str(tmp_path))) as result:
        result.clean.write.parquet(str(tmp_path), mode="overwrite")
        assert result.noisy.count() + spark.read.parquet(str(tmp_path)).count() == 600


def test_one_large_partition_is_shared_among_the_cores(spark):
    rows = spark.range(0, 70_000, 1, 1).selectExpr("id", "sin(id) as x", "sin(id) > 0 as label")
    with QUICK.run(rows) as result:
        assert result.clean.rdd.getNumPartitions() == 2
        assert result.clean.count() == result.summary.n_clean > 69_000


def test_partitions_of_one_label_each_cost_no_quality(spark):
    data = noisy_blobs()
    with QUICK.run(as_frame(spark, data.sort_values("label"), 3)) as result:
        assert nf.evaluate(result).f1 > nf.evaluate(QUICK.run(data)).f1 - 0.05


@pytest.mark.usefixtures("distributed")
def test_an_input_that_changes_at_every_action_is_read_once(spark):
    frame = as_frame(spark, noisy_blobs()).where("reflect('java.lang.Math', 'random') < '0.8'")
    # The rows cannot be seeded, and ten trees are too erratic for a bound on F1.
    with nf.NoiseFilter().run(frame) as result:
        clean, noisy = set(result.clean.collect()), set(result.noisy.collect())
        scored = result.scored.collect()
        assert clean == {row[:-3] for row in scored if not row.is_noise}
        assert noisy == {row[:-3] for row in scored if row.is_noise}
        assert nf.evaluate(result).f1 > 0.85

        for rdd in spark.sparkContext._jsc.getPersistentRDDs().values():
            rdd.unpersist(True)
        with pytest.raises(Exception, match="the input gave other rows"):
            result.clean.select(functions.sum("x0")).collect()


def test_released_and_failed_runs_leave_nothing_behind(spark, monkeypatch):
    context, made = spark.sparkContext, []
    broadcast = context.broadcast
    monkeypatch.setattr(
        context, "broadcast", lambda value: made.append(broadcast(value)) or made[-1]
    )
    mine = as_pairs(spark, noisy_blobs(sizes=(30, 30))).cache()
    context.setJobDescription("mine")
    before, settings = (
        cached_rdds(spark),
        spark.conf.getAll if hasattr(spark.conf, "getAll") else None,
    )
    for driver_rows in (10_000, 0):
        monkeypatch.setattr("noisefilter.containers.spark.MAX_DRIVER_ROWS", driver_rows)
        with QUICK.run(mine):
            assert cached_rdds(spark) > before
    with pytest.raises(nf.InputError):
        nf.HomogeneousFilter(vote=lambda ballots: 1).run(mine)
    nf.train(nf.RandomForest(2), mine)
    assert cached_rdds(spark) == before
    assert made
    assert not any(shared._jbroadcast.isValid() for shared in made)
    assert context.getLocalProperty("spark.job.description") == "mine"
    assert settings is None or spark.conf.getAll == settings
    context.setJobDescription(None)
    mine.unpersist()
