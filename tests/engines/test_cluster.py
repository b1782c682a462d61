import json
import re
from pathlib import Path

import pytest
from conftest import QUICK_JVM
from pyspark.ml import Pipeline
from pyspark.ml.classification import NaiveBayes

import noisefilter as nf
from noisefilter.ml import FilteredClassifier


@pytest.fixture(scope="module")
def cluster_run(spark, spark_submit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    stage = FilteredClassifier(classifier=NaiveBayes(smoothing=3), vote=nf.consensus)
    Pipeline(stages=[stage]).save(str(folder / "pipeline"))
    printed = spark_submit(
        *("--master", "local-cluster[2,1,2048]", "--conf", "spark.task.maxFailures=8"),
        *("--conf", f"spark.executor.extraJavaOptions={QUICK_JVM}"),
        *("--conf", "spark.locality.wait=0", "--conf", "spark.shuffle.io.maxRetries=0"),
        *(Path(__file__).with_name("on_a_cluster.py"), folder),
    )
    marks = {path.name for path in folder.iterdir()}
    return json.loads(re.search("findings: (.*)", printed)[1]), marks


def test_executors_killed_in_training_and_in_the_search_change_no_verdict(cluster_run):
    findings, marks = cluster_run
    assert {"killed in training", "killed in the search"} <= marks
    assert findings["same after two deaths"]
    assert findings["flagged"] > 300


def test_an_executor_killed_between_actions_changes_no_verdict(cluster_run):
    findings, marks = cluster_run
    assert "killed between actions" in marks
    assert findings["same after a third"]


def test_a_vote_from_the_script_runs_on_executors_with_one_thread(cluster_run):
    assert {mark for mark in cluster_run[1] if mark.startswith("threads")} == {"threads 1"}


def test_a_saved_pipeline_loads_in_a_new_process(cluster_run):
    assert cluster_run[0]["loaded"] == ["consensus", 3]
