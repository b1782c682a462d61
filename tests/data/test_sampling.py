import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import noisefilter as nf
from noisefilter.data import training_set
from noisefilter.data.features.category import ValueCounts
from noisefilter.learners.base import Learner


def samples_of(frame, *requests):
    """What `training_sample` gives for each request, and how often the view was called by then."""
    found, calls = [], []

    def view(block):
        calls.append(len(block))
        return block.features

    class Sampler(Learner):
        def fit(self, data):
            found.extend(
                (data.training_sample(view, n_rows, 16, keep=keep).block, len(calls))
                for n_rows, keep in requests
            )
            return nf.LogisticRegression().fit(data)

    nf.EnsembleFilter([Sampler()]).run(frame)
    return found


@pytest.fixture
def countries(monkeypatch):
    """The last 30 rows are of a country too rare for the base sample."""
    monkeypatch.setattr(training_set, "BASE_SAMPLE_ROWS", 128)
    random = np.random.default_rng(0)
    country = np.append(random.choice(list("abc"), 39_970), ["z"] * 30)
    x = random.normal(size=40_000)
    return pd.DataFrame({"country": country, "x": x, "label": x > 0})


def test_a_training_sample_keeps_a_rare_category_under_its_own_code(countries):
    [(sample, _)] = samples_of(countries, (1_000, False))
    rare = sample.row >= 39_970
    assert rare.sum() == 30
    assert 900 < len(sample) < 1_200
    assert set(sample.features[rare, 0]) == {3}


@pytest.mark.parametrize("value", [1, -1])
def test_a_rare_flag_that_the_base_sample_lacks_is_kept_and_learnt(countries, value):
    flag = (countries.pop("country") == "z") * value
    frame = countries.assign(flag=flag, label=countries.label ^ (flag != 0))
    [(sample, _)] = samples_of(frame, (10_000, False))
    assert (sample.row >= 39_970).sum() > 20
    model = nf.train(nf.BoostedTrees(30, 3, max_samples=10_000), frame)
    assert (model.predict(frame[-30:]).prediction == frame.label[-30:]).mean() > 0.85


def test_a_smaller_sample_is_taken_from_a_kept_one_with_no_pass(countries):
    (_, calls_before), (taken, calls_after) = samples_of(countries, (9_000, True), (1_000, True))
    [(drawn, _)] = samples_of(countries, (1_000, False))
    assert calls_after == calls_before
    assert np.array_equal(taken.row, drawn.row)


@pytest.mark.parametrize("n_parts", [1, 7])
def test_counts_of_too_many_values_are_exact_for_the_lowest(n_parts):
    hashes = np.random.default_rng(0).integers(60, size=500).astype(np.uint64)
    total = ValueCounts.of(pa.array(hashes[:0]), 20)
    for part in np.array_split(hashes, n_parts):
        total = total.merge(ValueCounts.of(pa.array(part), 20))
    assert total.values.tolist() == list(range(1, 21))  # 0 stands for a missing value
    assert total.counts.tolist() == np.bincount(hashes.astype(int))[1:21].tolist()
