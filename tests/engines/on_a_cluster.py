"""Run by test_cluster.py on separate executor processes. Prints one line of JSON findings."""

import json
import sys
from pathlib import Path

import numpy as np
import psutil
from pyspark.ml import Pipeline
from pyspark.sql import SparkSession
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_info

import noisefilter as nf
from noisefilter.learners.neighbors import learner as neighbors
from noisefilter.learners.neighbors import shards
from noisefilter.learners.trees.grower import ForestGrower

folder = Path(sys.argv[1])
spark = SparkSession.builder.getOrCreate()
spark.sparkContext.setLogLevel("ERROR")


def kill_my_executor_once(occasion):
    try:
        (folder / f"killed {occasion}").touch(exist_ok=False)
    except FileExistsError:
        return
    next(parent for parent in psutil.Process().parents() if parent.name() == "java").kill()


def grow_or_die(*arguments):
    kill_my_executor_once("in training")
    return ForestGrower.grow(*arguments)  # an executor's own module is not patched


def search_or_die(*arguments):
    kill_my_executor_once("in the search")
    return shards._search_shard(*arguments)


class ScriptsOwnLearner(BaseEstimator):
    def fit(self, features, label):
        self.means = np.array([features[label == k].mean(axis=0) for k in (0, 1)])
        return self

    def predict(self, features):
        return ((features[:, None] - self.means) ** 2).sum(axis=2).argmin(axis=1)


def scripts_own_vote(ballots):
    threads = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    if any(parent.name() == "java" for parent in psutil.Process().parents()[1:2]):
        (folder / f"threads {threads}").touch()
    return ballots.wrong.sum(axis=1) >= 2


def verdicts(result):
    return sorted(result.scored.select("id", "is_noise", "noise_score").collect())


spark.conf.set("spark.noisefilter.maxDriverRows", 0)
neighbors.MAX_EXACT_ROWS = 100
learners = [nf.RandomForest(10), ScriptsOwnLearner(), nf.NearestNeighbors(exact=True)]
noise_filter = nf.EnsembleFilter(learners, vote=scripts_own_vote, n_folds=2)
rows = spark.range(0, 4_000, 1, 2).selectExpr(
    "id", "sin(id) AS x", "cos(3 * id) AS y", "(sin(id) > 0) != (id % 10 = 0) AS label"
)
in_memory = noise_filter.run(rows.toPandas()).scored
expected = list(in_memory[["id", "is_noise", "noise_score"]].itertuples(index=False, name=None))

ForestGrower.grow = staticmethod(grow_or_die)
shards._search_shard = search_or_die
result = noise_filter.run(rows)
findings = {"same after two deaths": verdicts(result) == expected}
spark.sparkContext.parallelize([0], 1).foreach(lambda _: kill_my_executor_once("between actions"))
findings["same after a third"] = verdicts(result) == expected
findings["flagged"] = int(np.sum(in_memory.is_noise))

stage = Pipeline.load(str(folder / "pipeline")).getStages()[0]
findings["loaded"] = [stage.getVote(), stage.getClassifier().getSmoothing()]
print("findings:", json.dumps(findings))
