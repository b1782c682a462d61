"""From cached input to `clean.count()` on `local[2]`, and the command line."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from math import exp, nan
from pathlib import Path
from tempfile import TemporaryDirectory

import in_memory
import pandas as pd
from generated import Shape, f1, table
from harness import Comparison, Timing, measure, once, start_spark
from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.feature import VectorAssembler
from pyspark.mllib.regression import LabeledPoint
from pyspark.sql import functions

import noisefilter as nf


@contextmanager
def containers(frame):
    """The same rows, cached, in each form that Spark users have them."""
    with TemporaryDirectory() as folder:
        half = len(frame) // 2
        for name, part in (("a", frame[:half]), ("b", frame[half:])):
            part.to_parquet(f"{folder}/{name}.parquet", index=False)
        columns = start_spark().read.parquet(folder)
        assembler = VectorAssembler(inputCols=columns.columns[:-2], outputCol="features")
        forms = {
            "DataFrame": columns,
            "ML vector": assembler.transform(columns).select("features", "label", "true_label"),
            "RDD": columns.rdd.map(lambda row: LabeledPoint(row[-2], row[:-2])),
        }
        for data in forms.values():
            data.cache().count()
        yield forms
        for data in forms.values():
            data.unpersist()


def ours(noise_filter, data):
    result = noise_filter.run(data)
    result.clean.count()

    def quality():
        with result:
            return nf.evaluate(result).f1 if hasattr(data, "schema") else nan

    return quality


def bare_pass(data):
    if hasattr(data, "schema"):
        data.mapInArrow(lambda batches: batches, data.schema).count()
    else:
        data.map(lambda point: point.features).count()
    return lambda: nan


def k_fold(classifier, vectors):
    """HME-BD as one would write it on a Spark classifier."""
    rows = vectors.withColumn("fold", (functions.rand(0) * 4).cast("int")).cache()
    caught = flagged = wrong = 0
    for fold in range(4):
        judged = classifier.fit(rows.where(rows.fold != fold)).transform(
            rows.where(rows.fold == fold)
        )
        outcomes = judged.selectExpr("prediction != label AS a", "label != true_label AS b")
        for is_flagged, is_wrong, count in outcomes.groupBy("a", "b").count().collect():
            caught += count * (is_flagged and is_wrong)
            flagged, wrong = flagged + count * is_flagged, wrong + count * is_wrong
    rows.unpersist()
    return lambda: 2 * caught / (flagged + wrong)


def against_mllib(n_rows, target):
    """Both try √features at each split. The authors try all, which takes MLlib longer."""
    forest = RandomForestClassifier(numTrees=100, maxDepth=10, featureSubsetStrategy="sqrt")
    with containers(table(Shape(n_rows))) as forms:
        mine = {
            name: measure(partial(ours, nf.HomogeneousFilter(), data), repeat_below=60)
            for name, data in forms.items()
        }
        mllib = once(partial(k_fold, forest, forms["ML vector"]))
    for name, timing in mine.items():
        yield Comparison(f"HME-BD, {n_rows:,} × 28, {name}", timing, "MLlib", mllib, target)


def against_xgboost(n_rows):
    """As a forest with our trees, depth, bins, features at a split and sample size."""
    from xgboost.spark import SparkXGBClassifier

    forest = SparkXGBClassifier(
        n_estimators=1, num_parallel_tree=100, learning_rate=1, max_depth=10, max_bin=32,
        num_workers=2, subsample=1 - exp(-min(100_000 / 0.75 / n_rows, 1)), colsample_bynode=0.18,
    )  # fmt: skip
    with containers(table(Shape(n_rows))) as forms:
        mine = measure(partial(ours, nf.HomogeneousFilter(), forms["DataFrame"]), repeat_below=60)
        theirs = once(partial(k_fold, forest, forms["ML vector"]))
    yield Comparison(f"HME-BD, {n_rows:,} × 28, DataFrame", mine, "xgboost.spark", theirs, 10)


def overhead(shape):
    frame, hme = table(shape), nf.HomogeneousFilter()
    local = measure(partial(in_memory.ours, hme, frame))
    with containers(frame) as forms:
        for name, data in forms.items():
            mine, bare = (
                measure(partial(ours, hme, data), repeat_below=60),
                measure(partial(bare_pass, data)),
            )
            added = (mine.seconds - local.seconds) / bare.seconds
            allowance = Timing(local.seconds + 3 * bare.seconds, local.quality)
            work = f"{hme.name}, {shape}, {name} (adds {added:.1f} passes)"
            yield Comparison(work, mine, "pandas + 3 bare passes", allowance, 1)


def heterogeneous(n_rows):
    with containers(table(Shape(n_rows))) as forms:
        hte, hme = (
            measure(partial(ours, make(), forms["DataFrame"]), repeat_below=60)
            for make in (nf.HeterogeneousFilter, nf.HomogeneousFilter)
        )
        yield Comparison(f"HTE-BD, {n_rows:,} × 28, DataFrame", hte, "our HME-BD", hme, 0.5)


def ferns(n_rows):
    with containers(table(Shape(n_rows))) as forms:

        def train():
            model = nf.train(nf.RandomFerns(100, 10), forms["DataFrame"])
            return lambda: 1 - model.oob_error

        mine, bare = measure(train), measure(partial(bare_pass, forms["DataFrame"]))
        yield Comparison(
            f"100 ferns, {n_rows:,} × 28, DataFrame (accuracy)", mine, "one bare pass", bare, 0.25
        )


def command_line(shape, suffix):
    frame = table(shape)
    with TemporaryDirectory() as folder:
        source, clean = Path(folder, f"in.{suffix}"), Path(folder, f"out.{suffix}")
        getattr(frame.rename_axis("id").reset_index(), f"to_{suffix}")(source, index=False)
        read = getattr(pd, f"read_{suffix}")

        def run(*arguments):
            subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
            wrong = frame.label != frame.true_label
            return lambda: f1(~frame.index.isin(read(clean)["id"]), wrong)

        options = "--label", "label", "--method", "hme", "--output", clean, "--overwrite"
        script = (
            f"import pandas as pd, noisefilter as nf; data = pd.read_{suffix}('{source}');"
            f"nf.HomogeneousFilter().run(data).clean.to_{suffix}('{clean}', index=False)"
        )
        mine = measure(partial(run, "-m", "noisefilter", "clean", source, *options))
        yield Comparison(
            f"Command line, {shape}, {suffix}",
            mine,
            "a pandas script",
            measure(partial(run, "-c", script)),
        )


def first_run():
    """Each in a new process, with and without compiled kernels on disk."""

    def seconds(script, **environment):
        start = time.perf_counter()
        command = [sys.executable, "-c", script]
        subprocess.run(
            command,
            check=True,
            capture_output=True,
            cwd=Path(__file__).parent,
            env=os.environ | environment,
        )
        return time.perf_counter() - start

    spark = Timing(seconds("import harness; harness.start_spark()"))
    for name in ("HomogeneousFilter", "NoiseFilter"):
        script = (
            f"import generated as g, noisefilter as nf; nf.{name}().run(g.table(g.Shape(2000)))"
        )
        with TemporaryDirectory() as cache:
            first, later = (seconds(script, NUMBA_CACHE_DIR=cache) for _ in range(2))
        yield Comparison(
            f"Compiling for {name}'s first run", Timing(first - later), "starting Spark", spark, 1
        )
