from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from tables import as_frame, assert_same_verdicts, blobs, flags, probabilities

import noisefilter as nf
from noisefilter.learners.defaults import default_learners
from noisefilter.learners.fold_models import FoldTraining
from noisefilter.learners.scaling import MAX_DENSE_INDICATORS


@pytest.mark.parametrize("n_trees", [1, 80])
def test_every_shape_gets_at_least_two_learners_with_valid_settings(n_trees):
    for n_rows, width, n_classes, sparse in np.ndindex(8, 5, 4, 2):
        encoder = SimpleNamespace(width=15**width, sparse=sparse, text_names=[])
        shape = {"n_labelled": 20 * 10**n_rows, "n_classes": [2, 10, 100, 5_000][n_classes]}
        assert len(default_learners(SimpleNamespace(encoder=encoder, **shape), n_trees)) >= 2


def test_most_wrong_labels_are_found_under_a_rule_of_products():
    random = np.random.default_rng(0)
    x = random.normal(size=(30_000, 12))
    true = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) * x[:, 3] > 0
    wrong = random.random(len(x)) < 0.1
    found = flags(nf.NoiseFilter().run(pd.DataFrame(x).assign(label=true ^ wrong)))
    assert (found != wrong).mean() < 0.035


@pytest.mark.parametrize(
    "learner",
    [
        nf.RandomForest(8, max_samples=200),
        nf.BoostedTrees(20, 2, max_samples=200),
    ],
)
def test_every_judge_of_a_group_has_seen_all_other_folds(learner):
    random = np.random.default_rng(0)
    site, label = np.arange(2_000) % 4, random.integers(2, size=2_000)
    for other in (1, 2, 3):
        local = (label == 1) & np.isin(site, [0, other]) & (random.random(2_000) < 0.5)
        x = np.where(local, -18, 12 * label - 6) + random.normal(size=2_000)
        frame = pd.DataFrame({"x": x, "site": site, "label": label})
        assert np.quantile(probabilities([learner], frame, group="site")[local, 0, 1], 0.05) > 0.7


def test_two_models_judge_a_table_of_twice_their_rows(monkeypatch):
    plans, plan = [], FoldTraining.of
    monkeypatch.setattr(FoldTraining, "of", lambda *given: plans.append(plan(*given)) or plans[-1])
    probabilities([nf.BoostedTrees(2, max_samples=n) for n in (300, 400, 600)], blobs(), n_folds=5)
    assert [folds.tolist() for folds in plans[0].held_out] == [[0, 2, 4], [1, 3]]
    assert [len(found.held_out) for found in plans] == [2, 3, 5]


@pytest.mark.parametrize("learner", [nf.LogisticRegression(), nf.NearestNeighbors(5)])
def test_sparse_indicators_give_what_dense_ones_do(learner, monkeypatch):
    frame = blobs(gap=2).assign(town=np.random.default_rng(0).integers(9, size=600).astype(str))
    frame.loc[::7, "town"] = None
    dense = probabilities([learner], frame)
    for every_category in (False, True):
        monkeypatch.setitem(MAX_DENSE_INDICATORS, every_category, 0)
    assert np.allclose(probabilities([learner], frame), dense, atol=0.02)


def test_executors_train_what_threads_do(spark, distributed, monkeypatch):
    monkeypatch.setattr("noisefilter.data.training_set.BASE_SAMPLE_ROWS", 256)
    frame = nf.add_noise(blobs((400,) * 3, gap=3), 0.1).drop(columns="true_label")
    frame["shop"] = np.random.default_rng(0).zipf(1.3, len(frame)).astype(str)
    noise_filter = nf.NoiseFilter(n_trees=8, n_folds=2)
    with noise_filter.run(as_frame(spark, frame, partitions=3)) as result:
        assert len(result.summary.accuracy) == 4
        assert_same_verdicts(result, noise_filter.run(frame))
