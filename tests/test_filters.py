import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from tables import FILTERS, assert_same_verdicts, blobs, flags, noisy_blobs

import noisefilter as nf
from noisefilter.containers import in_memory
from noisefilter.engines import local
from noisefilter.learners.neighbors import learner as neighbors

every_filter = pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)


@every_filter
def test_planted_noise_is_found_and_mended(make):
    data = noisy_blobs()
    result = make().run(data)
    assert nf.evaluate(result).recall > 0.9
    assert nf.evaluate(result).precision > 0.45
    assert (result.relabeled["label"] == data["true_label"]).mean() > 0.98


@pytest.mark.parametrize("seed", range(8))
def test_clean_and_noisy_split_the_input_and_match_the_summary(seed):
    random = np.random.default_rng(seed)
    data = noisy_blobs(sizes=random.integers(3, 150, random.integers(2, 6)), gap=2, seed=seed)
    data.index = random.permutation(len(data)) // 2
    result = list(FILTERS.values())[seed % 4](seed=seed).run(data)
    pd.testing.assert_frame_equal(result.clean, data[~flags(result)])
    pd.testing.assert_frame_equal(result.noisy, data[flags(result)])
    assert result.summary.n_noisy == len(result.noisy)
    for label, rows, removed, _ in result.summary.classes:
        assert (rows, removed) == ((data.label == label).sum(), (result.noisy.label == label).sum())


@pytest.mark.parametrize("seed", range(3))
def test_consensus_removes_a_part_of_what_majority_removes(seed):
    data = noisy_blobs(gap=2, seed=seed)
    by_all, by_most = (
        flags(FILTERS["hte"](vote=vote, protect_classes=False).run(data))
        for vote in (nf.consensus, nf.majority)
    )
    assert 0 < by_all.sum() < by_most.sum()
    assert by_most[by_all].all()


@every_filter
def test_cores_and_block_sizes_change_nothing(make, monkeypatch):
    data = noisy_blobs(sizes=(700, 500, 300), gap=2)
    expected = make().run(data)
    monkeypatch.setattr(in_memory, "MAX_ROWS", 137)
    monkeypatch.setattr(local.os, "sched_getaffinity", lambda _: range(5), raising=False)
    assert_same_verdicts(make().run(data), expected)


def test_the_seed_changes_the_verdicts():
    data = noisy_blobs(gap=2)
    assert (flags(FILTERS["hme"](seed=1).run(data)) != flags(FILTERS["hme"]().run(data))).any()


@pytest.mark.parametrize(
    ("learner", "n_folds"),
    [
        (nf.RandomForest(30, max_depth=None), 4),
        (nf.RandomForest(30, max_depth=None, max_samples=200), 4),
        (nf.BaggedTrees(30), None),
        (nf.RandomFerns(50, 14), 4),
        (nf.RandomFerns(50, 14), None),
        (nf.NearestNeighbors(), 4),
        (nf.NearestNeighbors(), None),
        (nf.LogisticRegression(l2=1e-3), 4),
        (DecisionTreeClassifier(), 4),
    ],
    ids=str,
)
def test_no_learner_has_seen_the_rows_it_judges(learner, n_folds):
    """These learners can memorise random labels, so a leak would lift them above chance."""
    data = blobs((500, 500), n_features=200, gap=0)
    (accuracy,) = nf.EnsembleFilter([learner], n_folds=n_folds).run(data).summary.accuracy.values()
    assert 0.42 < accuracy < 0.56


@pytest.mark.parametrize("n_folds", [4, None])
@pytest.mark.parametrize("learner", [nf.BaggedTrees(30), nf.NearestNeighbors()], ids=str)
def test_rows_of_one_group_do_not_vouch_for_each_other(learner, n_folds):
    data = blobs().assign(customer=np.arange(600))
    copies = data.iloc[[0] * 5].assign(label=(data.label[0] + 1) % 3)
    copies[["x0", "x1"]] += np.random.default_rng(0).normal(0, 0.02, (5, 2))
    data = pd.concat([copies, data.iloc[1:]])
    noise_filter = nf.EnsembleFilter([learner], n_folds=n_folds)
    assert flags(noise_filter.run(data, group="customer"))[:5].all()
    assert not flags(noise_filter.run(data, exclude="customer"))[:5].any()


def test_a_few_groups_are_spread_over_all_folds():
    data = noisy_blobs().assign(site=list("abcd") * 150)
    for seed in range(5):
        assert nf.evaluate(FILTERS["hme"](seed=seed).run(data, group="site")).f1 > 0.85
    with pytest.raises(nf.InputError, match="only 4 groups in 'site'"):
        FILTERS["hme"](n_folds=5).run(data, group="site")


def odd_vote(ballots):
    return (ballots.predicted[:, 2] == 1) ^ ballots.wrong[:, 0]


@pytest.mark.parametrize("n_neighbors", [1, 3])
@pytest.mark.parametrize("vote", [nf.majority, nf.consensus, nf.weighted([1, 1, 3]), odd_vote])
def test_skipping_neighbor_searches_changes_no_verdict(vote, n_neighbors, monkeypatch):
    data, asked = noisy_blobs(sizes=(1500,) * 3, gap=3), []
    search = neighbors.search
    monkeypatch.setattr("noisefilter.pipeline.judging.AUDITED_ROWS", 100)
    monkeypatch.setattr(
        neighbors, "search", lambda q, *rest: asked.append(len(q)) or search(q, *rest)
    )
    noise_filter = FILTERS["hte"](vote=vote, n_neighbors=n_neighbors)
    skipping = noise_filter.run(data)
    if vote in (nf.majority, nf.consensus):
        assert sum(asked) < len(data) / 2
    monkeypatch.setattr("noisefilter.learners.neighbors.vote.MAX_ANSWERS_TRIED", 0)
    assert_same_verdicts(skipping, noise_filter.run(data))


def test_scikit_learn_classifiers_vote_with_or_without_probabilities():
    noise_filter = nf.EnsembleFilter([ExtraTreesClassifier(10), LinearSVC(), LinearSVC()])
    result = noise_filter.run(noisy_blobs())
    assert nf.evaluate(result).f1 > 0.9
    assert list(result.summary.accuracy) == ["ExtraTreesClassifier", "LinearSVC", "LinearSVC 2"]
    assert_same_verdicts(noise_filter.run(noisy_blobs()), result)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nf.HomogeneousFilter(n_folds=1), "n_folds must be a whole number from 2"),
        (lambda: nf.HomogeneousFilter(n_trees=0), "n_trees"),
        (lambda: nf.HomogeneousFilter(max_features="log2"), "max_features"),
        (lambda: nf.HeterogeneousFilter(n_folds=None), "LogisticRegression cannot leave one"),
        (lambda: nf.HeterogeneousFilter(vote=2), "must be a function"),
        (lambda: nf.HeterogeneousFilter(vote="most"), "is not a vote"),
        (lambda: nf.NoiseFilter(n_jobs=0), "n_jobs"),
        (lambda: nf.NoiseFilter(n_folds=None), "NoiseFilter cannot leave one"),
        (lambda: nf.EnsembleFilter([]), "at least one learner"),
        (lambda: nf.EnsembleFilter([nf.RandomForest]), "not the class"),
        (lambda: nf.EnsembleFilter([LinearRegression()]), "not a classifier"),
        (lambda: nf.NoiseFilter().run({"x": [1, 2]}), "got dict"),
        (lambda: nf.NoiseFilter().run(blobs()[:0]), "no rows"),
        (lambda: nf.HomogeneousFilter().run(blobs((2, 1))), "only 3 labelled rows"),
        (lambda: nf.NeighborFilter(n_neighbors=6).run(blobs((3, 3))), "only 5 others"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(make, message):
    with pytest.raises(nf.InputError, match=message):
        make()


def test_the_summary_prints_serialises_and_escapes():
    data = noisy_blobs().replace({"label": {0: "<b>", 1: "b\x1b[2J", 2: "c"}})
    summary = FILTERS["hte"]().run(data).summary
    assert json.loads(json.dumps(summary.to_dict()))["classes"][0]["label"] == "<b>"
    assert summary.headline in str(summary)
    assert "\x1b" not in str(summary)
    assert "&lt;b&gt;" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()
    assert summary.noise_rate == pytest.approx(0.1, abs=0.04)
    assert summary.score_histogram.sum() == 600


def test_a_result_is_deaf_to_later_edits_and_unusable_once_released():
    data = noisy_blobs()
    with FILTERS["hme"]().run(data) as result:
        data.loc[:, "x0"] = 0.0
        assert result.clean["x0"].all()
        assert result.most_suspect(3)["noise_score"].is_monotonic_decreasing
    with pytest.raises(RuntimeError, match="released"):
        _ = result.clean
