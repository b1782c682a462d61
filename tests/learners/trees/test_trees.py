import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestClassifier
from tables import blobs, matrix

import noisefilter as nf
from noisefilter.data.block import Block
from noisefilter.learners.bagging import Bags
from noisefilter.learners.binning import Binner
from noisefilter.learners.trees import builder as tree_builder
from noisefilter.learners.trees import grower
from noisefilter.learners.trees.builder import TreeBuilder, TreeSettings
from noisefilter.learners.trees.nodes import CHILD_SHIFT, FEATURE_MASK, FEATURE_SHIFT
from noisefilter.randomness import scramble


def naive_score(goes_left, label, counts, min_leaf):
    sides = [np.bincount(label[side], counts[side]) for side in (goes_left, ~goes_left)]
    if min(side.sum() for side in sides) < min_leaf:
        return 0
    return sum((side**2).sum() / side.sum() for side in sides)


@pytest.mark.parametrize("histograms", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_every_split_is_the_best_and_every_leaf_holds_its_rows(seed, histograms, monkeypatch):
    if not histograms:
        monkeypatch.setattr(tree_builder, "MAX_HISTOGRAM_CELLS", 0)
    random = np.random.default_rng(seed)
    n_classes, min_leaf, depth = [2, 3, 5, 40][seed % 4], 1 + seed % 3, [5, 30][seed // 4]
    n_bins = random.choice([3, 9, 20, 256], 5)
    bins = np.asarray(random.integers(n_bins, size=(400, 5)), np.uint8, order="CF"[seed % 2])
    label = (bins[:, 0] // 3 + random.integers(2, size=400)) % n_classes
    counts, weight = random.poisson(1, 400).astype(np.uint16), random.uniform(1, 3, n_classes)
    settings = TreeSettings(n_bins, 5, depth, min_leaf, weight)
    tree = TreeBuilder(settings, bins, np.arange(400), label).grow(counts, seed)
    shares = np.zeros((400, n_classes), np.float32)
    tree.add_shares(np.ascontiguousarray(bins), [0], np.zeros((1, 400), np.uint16), shares)

    def check(place, rows, level):
        node, here = tree.nodes[place], (label[rows], counts[rows], min_leaf)
        columns = bins[rows].T
        best = max(naive_score(c <= t, *here) for c in columns for t in np.unique(c))
        if (child := node >> CHILD_SHIFT) == place:
            assert level == depth or best == 0 or len(set(label[rows])) == 1
            held = np.bincount(label[rows], counts[rows], n_classes) * weight
            assert np.allclose(shares[rows], held / held.sum())
            return
        goes_left = columns[node >> FEATURE_SHIFT & FEATURE_MASK] <= node & 0xFF
        assert level < depth
        assert naive_score(goes_left, *here) == pytest.approx(best)
        check(child, rows[goes_left], level + 1)
        check(child + 1, rows[~goes_left], level + 1)

    check(0, np.flatnonzero(counts), 0)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("max_bins", [2, 32, 255])
def test_binning_matches_searchsorted(max_bins, order):
    random = np.random.default_rng(0)
    values = np.asarray(random.standard_cauchy((700, 3)).round(2), order=order)
    values[:3, 0], values[:, 2] = [np.nan, np.inf, -np.inf], values[:, 2] > 0
    binner = Binner.fit(values, max_bins, {})
    expected = [1 + np.searchsorted(e, v) for e, v in zip(binner.edges, values.T, strict=True)]
    assert (binner(Block.unseen(values)) == np.transpose(expected) * ~np.isnan(values)).all()
    assert (binner(Block.unseen(csr_array(values))) == binner(Block.unseen(values))).all()
    assert binner.n_bins.max() <= max_bins + 1


def test_bags_draw_poisson_counts_that_are_unrelated_between_members():
    bags = Bags.of(2, np.array([1.0, 0.1, 25.0]), 0, "test")
    unit = scramble(np.arange(50_000), 0, "unit")
    for label, mean in enumerate([1.0, 0.1, 25.0]):
        counts = bags.counts(np.arange(2), unit, np.full(len(unit), label, np.int32))
        assert (counts.mean(), counts.var()) == pytest.approx((mean, mean), rel=0.05)
        assert abs(np.corrcoef(counts)[0, 1]) < 0.02


@pytest.mark.parametrize("max_features", ["sqrt", None])
def test_the_forest_is_as_accurate_as_scikit_learns(max_features):
    data = blobs((700,) * 6, n_features=9, gap=3)
    train, test = data[:3_000], data[3_000:]
    ours = nf.train(nf.RandomForest(40, max_features=max_features), train).predict(test)
    theirs = RandomForestClassifier(40, max_depth=10, max_features=max_features, random_state=0)
    expected = theirs.fit(matrix(train), train.label).score(matrix(test), test.label)
    assert (ours.prediction == test.label).mean() > expected - 0.02


def test_voting_trees_give_shares_of_whole_votes():
    data = blobs((300, 300), gap=1)
    voting, averaging = (
        np.stack(nf.train(nf.BaggedTrees(5, 2, aggregation=way), data).predict(data).probability)
        for way in ("vote", "probability")
    )
    assert np.allclose(voting * 5, np.round(voting * 5), atol=1e-5)
    assert not np.allclose(averaging * 5, np.round(averaging * 5), atol=1e-5)


def test_a_full_bootstrap_that_fits_no_task_is_refused(monkeypatch):
    monkeypatch.setattr("noisefilter.data.sampling.SAMPLE_BYTES", 10_000)
    with pytest.raises(nf.InputError, match="full bootstrap of 600 rows does not fit"):
        nf.HomogeneousFilter(max_samples=None).run(blobs())


@pytest.mark.parametrize("max_features", ["sqrt", None])
def test_the_layout_of_the_sample_changes_no_tree(max_features, monkeypatch):
    data = blobs((300,) * 4, n_features=30, gap=1)
    noise_filter = nf.HomogeneousFilter(n_trees=5, max_features=max_features)
    expected = noise_filter.run(data).scored
    monkeypatch.setattr("noisefilter.learners.trees.grower.arranged", lambda pool, settings: pool)
    assert noise_filter.run(data).scored.equals(expected)


def test_growing_in_waves_changes_nothing_and_stops_at_the_size_limit(monkeypatch):
    data = blobs(gap=1)
    expected = nf.train(nf.BaggedTrees(20), data).oob_confusion
    monkeypatch.setattr(grower, "SAMPLE_BYTES", 50_000)
    assert nf.train(nf.BaggedTrees(20), data).oob_confusion.equals(expected)
    with pytest.raises(nf.InputError, match="the limit is 1,024"):
        nf.train(nf.BaggedTrees(100_000), blobs((5_000, 5_000), gap=0))
