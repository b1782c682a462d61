import numpy as np
import pandas as pd
import pytest
from tables import probabilities

import noisefilter as nf
from noisefilter.learners.trees.category_orders import _bins_in_order, _measure

FOREST = nf.RandomForest(10, max_features=None, min_samples_leaf=5)


def merchants(rule):
    """400 merchants, of which the eight rarest are special."""
    random = np.random.default_rng(0)
    merchant = random.permutation(np.repeat(np.arange(400), [40] * 8 + [50] * 392))
    x, special = random.normal(size=len(merchant)), merchant < 8
    frame = pd.DataFrame({"x": x, "merchant": merchant.astype(str), "label": rule(x > 0, special)})
    return frame, special


@pytest.mark.parametrize("rule", [np.logical_or, np.logical_xor])
def test_a_rule_about_the_rarest_of_many_categories_is_learnt(rule):
    frame, special = merchants(rule)
    learners = [FOREST, nf.BoostedTrees(20, 4), nf.NeuralNetwork(16, 4)]
    right = probabilities(learners, frame).argmax(axis=2) == frame.label.to_numpy()[:, None]
    assert right[special].mean(axis=0).min() > 0.9


def test_a_saved_forest_keeps_its_orders_and_credits_the_column(tmp_path):
    frame, special = merchants(np.logical_xor)
    nf.train(FOREST, frame).save(tmp_path / "model")
    model = nf.load(tmp_path / "model")
    assert (model.predict(frame).prediction == frame.label)[special].mean() > 0.95
    assert model.importances["merchant"] > 0.01


@pytest.mark.parametrize("n_folds", [4, None])
def test_no_order_lets_a_row_vouch_for_itself(n_folds):
    frame, special = merchants(np.logical_or)
    # Two rows trade labels, so that the classes keep their sizes and the bags their rows.
    pair = [np.flatnonzero(special)[0], np.flatnonzero(~frame.label)[0]]
    traded = frame.assign(label=frame.label ^ frame.index.isin(pair), unit=frame.index)
    traded.loc[pair, "unit"] = -1
    before, after = (
        probabilities([FOREST], table, n_folds, group="unit")
        for table in (traded.assign(label=frame.label), traded)
    )
    assert (before[pair] == after[pair]).all()
    assert (before != after).any()


def test_the_surprise_matches_a_naive_likelihood_ratio():
    random = np.random.default_rng(0)
    code, outcome = random.integers(9, size=200).astype(np.uint16), random.integers(9, size=200)
    outcome = np.sort(np.where(code == 3, 1, outcome))
    surprise, expected = np.zeros((2, 9))
    _measure(code, outcome, 3, np.zeros((2, 9), np.int64), surprise, np.zeros(9))
    for one, seen in set(zip(code, outcome, strict=True)):
        alike = outcome // 3 == seen // 3
        hits = outcome[alike & (code == one)] == seen
        share, usual = hits.mean(), (outcome[alike] == seen).mean()
        ratio = np.log(np.where(hits, share / usual, (1 - share) / (1 - usual))).sum()
        expected[one] = max(expected[one], (ratio - np.log(3)) * (share > usual))
    assert expected.any()
    assert np.allclose(surprise, expected)


@pytest.mark.parametrize("n_codes, n_matter", [(40, 0), (40, 40), (900, 5), (900, 600), (900, 900)])
def test_categories_that_matter_share_no_bin_with_those_that_do_not(n_codes, n_matter):
    random = np.random.default_rng(0)
    matters, likeness = random.permutation(n_codes) < n_matter, random.random(n_codes)
    bins = _bins_in_order(matters, likeness)[1:].astype(int)
    assert set(bins) == set(range(1, min(n_codes, 255) + 1))
    assert not set(bins[matters]) & set(bins[~matters])
    assert (np.diff(bins[matters][likeness[matters].argsort()]) >= 0).all()
