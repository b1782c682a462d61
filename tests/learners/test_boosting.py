import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import noisefilter as nf
from noisefilter.learners.boosting import L2, BoostedTrees
from noisefilter.learners.fold_models import TrainingRows
from noisefilter.learners.trees.builder import TreeSettings
from noisefilter.learners.trees.nodes import CHILD_SHIFT, FEATURE_MASK, FEATURE_SHIFT


def naive_leaf(nodes, row):
    place = 0
    while (child := nodes[place] >> CHILD_SHIFT) != place:
        node = nodes[place]
        place = child + (row[node >> FEATURE_SHIFT & FEATURE_MASK] > node & 0xFF)
    return place


@pytest.mark.parametrize("n_classes", [2, 5])
def test_every_tree_takes_a_newton_step_in_each_leaf(n_classes):
    random = np.random.default_rng(0)
    bins = random.integers(8, size=(300, 3), dtype=np.uint8)
    label = ((bins[:, 0] + random.integers(2, size=300)) // 2 % n_classes).astype(np.int32)
    rows = TrainingRows(bins, label, np.log(np.full(n_classes, 1 / n_classes)), 0)
    settings = TreeSettings(np.full(3, 8), 3, 3, 4, np.ones(2))
    model = BoostedTrees(6, 3, learning_rate=0.5)._train(settings, rows)

    scores = np.tile(rows.log_prior, (300, 1))
    for root in model.roots:
        proba = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        leaf = np.array([naive_leaf(model.nodes[root:], row) for row in bins])
        assert len(set(leaf)) > 1
        for here in leaf == np.unique(leaf)[:, None]:
            gradient = (np.eye(n_classes)[label] - proba)[here].sum(axis=0)
            curvature = (proba * (1 - proba))[here].sum(axis=0) + L2
            scores[here] += 0.5 * (1 - 1 / n_classes) * gradient / curvature
    assert np.allclose(model.scores(bins), scores, atol=1e-4)


def test_it_is_as_accurate_as_scikit_learns():
    x = np.random.default_rng(0).normal(size=(5_000, 6))
    label = (x[:, 0] * x[:, 1] + x[:, 2] > 0) + 1 * (x[:, 3] > 1)
    frame = pd.DataFrame(x).assign(label=label)
    ours = nf.train(nf.BoostedTrees(), frame[:3_000]).predict(frame[3_000:])
    theirs = HistGradientBoostingClassifier(max_iter=40).fit(x[:3_000], label[:3_000])
    assert (ours.prediction == ours.label).mean() > theirs.score(x[3_000:], label[3_000:]) - 0.01


def test_a_model_past_the_drivers_limit_is_refused_before_training():
    frame = pd.DataFrame({"x": np.arange(2_000) % 7, "label": np.arange(2_000) % 2})
    with pytest.raises(nf.InputError, match="pass the limits of 128"):
        nf.train(nf.BoostedTrees(100_000, 10), frame)
