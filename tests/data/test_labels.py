import numpy as np
import pandas as pd
import pytest
from tables import FILTERS, blobs, flags, noisy_blobs

import noisefilter as nf

every_filter = pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)


def share_removed(result, label):
    return next(c.removed / c.rows for c in result.summary.classes if c.label == label)


@every_filter
@pytest.mark.parametrize(
    "names",
    [
        pd.array(["007", "NA"]),
        np.array([False, True]),
        np.array([-1, 1], np.int8),
        np.array([0.0, 7.5]),
        np.array([2**62, 2**62 + 1]),
        pd.array([1, 2], "Int64"),
        pd.Categorical(["a", "b"], ["z", "b", "a"]),
        pd.to_datetime(["2020-01-01", "2021-01-01"]).array,
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_of_any_type_give_the_same_verdicts_and_keep_their_type(make, names):
    data = noisy_blobs(sizes=(150, 150), gap=3)
    expected = make().run(data)
    renamed = data.assign(label=names[data.label.to_numpy()])
    result = make().run(renamed)
    assert (flags(result) == flags(expected)).all()
    for view, column in (("scored", "suggested_label"), ("relabeled", "label")):
        found, numbers = getattr(result, view)[column], getattr(expected, view)[column]
        assert found.dtype == renamed.label.dtype
        assert list(found) == list(names[numbers.to_numpy()])


@every_filter
@pytest.mark.parametrize("names", [np.array([0.0, 1.0, 2.0]), np.array(list("abc"), object)])
def test_rows_without_a_label_are_kept_and_get_a_suggestion(make, names):
    data = blobs()
    true = names[data.label]
    result = make().run(data.assign(label=pd.Series(true).mask(data.index < 30)))
    unlabelled = result.scored[:30]
    assert not unlabelled.is_noise.any()
    assert unlabelled.noise_score.isna().all()
    assert (unlabelled.suggested_label == true[:30]).mean() > 0.9
    assert result.relabeled.label[:30].isna().all()
    assert result.summary.n_unlabeled == 30


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("same", "only one class, 'same'"),
        (None, "only nulls"),
        (np.arange(600), "600 distinct values"),
        (np.arange(600) % 150 + 0.5, "150 distinct values"),
        ([1, "a"] * 300, "one type"),
    ],
)
def test_a_column_that_holds_no_classes_is_refused(label, message):
    with pytest.raises(nf.InputError, match=message):
        nf.NoiseFilter().run(blobs().assign(label=label))


@pytest.mark.parametrize("size", [50, 500])
def test_one_wrong_label_between_distant_classes_is_found(size):
    data = blobs((size, size), gap=12)
    data.loc[0, "label"] ^= 1
    assert list(nf.NoiseFilter().run(data).noisy.index) == [0]


def test_a_thousand_classes_work():
    random = np.random.default_rng(0)
    label = np.arange(12_000) % 1_000
    features = 8 * random.normal(size=(1_000, 8))[label] + random.normal(size=(12_000, 8))
    data = nf.add_noise(pd.DataFrame(features).assign(label=label), 0.1)
    assert nf.evaluate(nf.NoiseFilter().run(data)).f1 > 0.85


@every_filter
def test_a_class_of_one_row_survives(make):
    result = make().run(blobs((500, 500, 1)))
    assert share_removed(result, 2) == 0


@every_filter
def test_an_overlapping_minority_keeps_half_its_rows(make):
    assert share_removed(make().run(blobs((4950, 50), gap=1.5)), 1) <= 0.5


def test_the_summary_names_a_protected_class():
    summary = FILTERS["hme"]().run(blobs((4950, 50), gap=1.5).replace({"label": {1: 77}})).summary
    assert [count.protected for count in summary.classes] == [False, True]
    assert "noise score decided: 77" in str(summary)


def test_a_small_class_keeps_half_even_if_all_its_rows_look_wrong():
    data = noisy_blobs(rate=0.2)
    data.loc[:40, "label"] = 9
    always = nf.EnsembleFilter([nf.RandomForest(20)], vote=lambda ballots: ballots.label >= 0)
    result = always.run(data)
    assert 0 < (result.noisy.label == 9).sum() <= 20
    assert result.summary.n_noisy == len(result.noisy)


@every_filter
def test_a_label_that_is_mostly_noise_is_still_cleaned(make):
    result = make().run(noisy_blobs(rate=0.2, sizes=(9800, 200)))
    assert (result.noisy.label == 1).sum() > 0.7 * (result.scored.label == 1).sum()


@every_filter
def test_the_summary_says_when_learners_only_guess(make):
    assert "no better than guessing" in str(make().run(blobs((900, 600), gap=0)).summary)
    assert "no better than guessing" not in str(make().run(blobs((1470, 30), gap=4)).summary)


def test_a_rare_class_is_learned_from_a_small_sample(monkeypatch):
    monkeypatch.setattr("noisefilter.data.training_set.BASE_SAMPLE_ROWS", 1_000)
    monkeypatch.setattr("noisefilter.data.sampling.SAMPLE_BYTES", 100_000)
    learners = [nf.RandomForest(20, max_samples=500), nf.LogisticRegression()]
    noise_filter = nf.EnsembleFilter(learners, vote=nf.at_least(1), protect_classes=False)
    assert share_removed(noise_filter.run(blobs((40_000, 40_000, 40), gap=12)), 2) < 0.2
