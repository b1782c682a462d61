"""What every learner that trains a model for each fold must do."""

import numpy as np
import pandas as pd
import pytest
from tables import blobs, probabilities

import noisefilter as nf

LEARNERS = [nf.BoostedTrees(20, 3), nf.NeuralNetwork(16, 2), nf.KernelRidge(60)]
each_learner = pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.name)


def messy(n_rows=900):
    """The class needs a number and a category."""
    random = np.random.default_rng(0)
    x, gap = random.normal(size=n_rows), random.random(n_rows) < 0.3
    town = random.choice(list("abcd"), n_rows)
    frame = pd.DataFrame({"x": 1e18 + x * 1e6, "y": np.where(gap, np.nan, 5 + x), "town": town})
    return frame.assign(
        flat=1.0, label=np.where(town == "a", "near", np.where(x > 0, "up", "down"))
    )


@each_learner
def test_it_learns_numbers_of_any_size_beside_gaps_and_categories(learner, tmp_path):
    frame = messy()
    model = nf.train(learner, frame[:700])
    predicted = model.predict(frame[700:])
    assert (predicted.prediction == predicted.label).mean() > 0.93
    assert np.allclose(np.stack(predicted.probability).sum(axis=1), 1)
    model.save(tmp_path / "model")
    again = nf.load(tmp_path / "model").predict(frame[700:])
    assert (np.stack(again.probability) == np.stack(predicted.probability)).all()


@each_learner
def test_a_row_is_judged_alike_whatever_its_own_label(learner):
    frame = blobs(gap=2)
    changed = frame.assign(label=np.append((frame.label[0] + 1) % 3, frame.label[1:]))
    before, after = probabilities([learner], frame), probabilities([learner], changed)
    assert (before[0] == after[0]).all()
    assert (before != after).any()


@each_learner
def test_a_prediction_depends_on_neither_the_threads_nor_the_other_rows(learner):
    frame = blobs(gap=2)
    one, two = (nf.EnsembleFilter([learner], n_jobs=n).run(frame).scored for n in (1, 2))
    assert one.equals(two)
    model = nf.train(learner, frame)
    assert (model.predict(frame[5:6]).probability[5] == model.predict(frame).probability[5]).all()


@each_learner
def test_a_sample_that_favours_a_rare_class_does_not_inflate_it(learner):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.integers(3, size=20_000), "label": np.arange(20_000) < 200})
    sampled = type(learner)(**vars(learner) | {"max_samples": 2_000})
    proba = np.stack(nf.train(sampled, frame).predict(frame[:100]).probability)
    assert proba[:, 1].mean() == pytest.approx(0.01, abs=0.004)


@each_learner
def test_constant_features_and_a_class_of_one_row_work(learner):
    frame = pd.DataFrame({"x": np.ones(20), "label": [0] * 10 + [1] * 9 + [2]})
    assert np.allclose(probabilities([learner], frame).sum(axis=2), 1)


@pytest.mark.parametrize(
    "make, setting",
    [
        (nf.BoostedTrees, "learning_rate"),
        (nf.BoostedTrees, "n_trees"),
        (nf.NeuralNetwork, "width"),
        (nf.KernelRidge, "n_landmarks"),
    ],
)
def test_a_setting_out_of_range_is_named(make, setting):
    with pytest.raises(nf.InputError, match=setting):
        make(**{setting: 0})
