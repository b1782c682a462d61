import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from tables import blobs, probabilities
from texts import noisy_texts, texts

import noisefilter as nf
from noisefilter.learners.text import bayes
from noisefilter.learners.text.blend import fit_blend
from noisefilter.learners.text.kernels import descend
from noisefilter.learners.text.learner import NgramClassifier


@pytest.mark.parametrize("n_classes", [2, 7, 20])
def test_descent_matches_a_naive_twin(n_classes):
    random = np.random.default_rng(0)
    dense = (random.random((50, 30)) * (random.random((50, 30)) < 0.2)).astype(np.float32)
    label, order = random.integers(n_classes, size=50, dtype=np.int32), random.permutation(100) % 50
    prior = random.dirichlet(np.full(n_classes, 5)).astype(np.float32)
    expected = np.zeros((30, n_classes))
    for turn, row in enumerate(order):
        proba, own = softmax(dense[row] @ expected + np.log(prior)), label[row]
        size = (1 - turn / 100) * proba[own] / (proba[own] + prior[own] / 2)
        expected += size * np.outer(dense[row], np.eye(n_classes)[own] - proba)

    matrix, weights = sparse.csr_array(dense), np.zeros((30, n_classes), np.float32)
    rows, scores = (matrix.indptr, matrix.indices, matrix.data), np.empty(n_classes, np.float32)
    descend(rows, order, label, np.log(prior), prior / 2, 1.0, weights, scores)
    np.testing.assert_allclose(weights, expected, atol=1e-4)


def test_sparse_naive_bayes_keeps_the_largest_of_the_dense_weights():
    matrix = sparse.csr_array((np.random.default_rng(0).random((60, 30), np.float32) - 0.8).clip(0))
    rows, label = np.arange(10, 60), np.arange(60, dtype=np.int32) % 4
    dense = np.zeros((30, 4), np.float32)
    bayes.fit_dense((matrix.indptr, matrix.indices, matrix.data), rows, label, dense)
    largest = np.where(dense >= np.sort(dense, axis=None)[-50], dense, 0)
    assert bayes.fit_sparse(matrix, rows, label, 4, 50).toarray() == pytest.approx(
        largest, rel=1e-4
    )


def test_with_too_many_classes_for_dense_weights_rare_ngrams_still_count(monkeypatch, tmp_path):
    monkeypatch.setattr("noisefilter.learners.text.learner.MAX_WEIGHTS", 5 * 30 * 20)
    data, new = texts(n_classes=30), texts(n_classes=30, seed=1)
    assert (probabilities([NgramClassifier()], data)[:, 0].argmax(1) == data.label).mean() > 0.95
    nf.train(NgramClassifier(), data).save(tmp_path / "model")
    assert (nf.load(tmp_path / "model").predict(new).prediction == new.label).mean() > 0.95


def test_the_blend_finds_the_model_that_gave_the_labels():
    random = np.random.default_rng(0)
    scores = random.normal(size=(2, 20_000, 3)).astype(np.float32)
    label = (2 * scores[0] + [1, 0, 0] + random.gumbel(size=(20_000, 3))).argmax(axis=1)
    trust, intercepts = fit_blend(scores, label, np.ones(20_000), np.bincount(label) / 20_000)
    assert trust == pytest.approx([2, 0], abs=0.07)
    assert intercepts - intercepts[2] == pytest.approx([1, 0, 0], abs=0.07)


def test_probabilities_are_as_sure_as_the_labels_allow():
    proba = probabilities([NgramClassifier()], noisy_texts(rate=0.3, n_rows=1_500))
    assert proba.max(axis=2).mean() == pytest.approx(0.7, abs=0.05)


def test_a_row_never_vouches_for_its_own_label():
    data = texts().assign(label=np.random.default_rng(1).integers(2, size=600))
    assert np.abs(probabilities([NgramClassifier()], data) - 0.5).mean() < 0.06


def test_rare_classes_are_learnt_from_a_sample():
    data = texts(6_000, n_classes=4)
    data = data[
        (data.label < 2) | (data.groupby("label").cumcount() < data.label.map({2: 30, 3: 1}))
    ]
    proba = probabilities([NgramClassifier(max_samples=1_000)], data)[:, 0]
    assert (proba.argmax(axis=1) == 2)[data.label == 2].mean() > 0.8
    assert proba.mean(axis=0)[2] == pytest.approx((data.label == 2).mean(), rel=0.3)


@pytest.mark.parametrize("learner", [NgramClassifier(), nf.RandomForest(30, None)], ids=repr)
def test_a_saved_model_keeps_its_text(learner, tmp_path):
    model, new = nf.train(learner, texts()), texts(seed=1)
    model.save(tmp_path / "text.model")
    predicted = nf.load(tmp_path / "text.model").predict(new)
    assert (predicted.prediction == new.label).mean() > 0.95
    np.testing.assert_array_equal(
        *(np.stack(p.probability) for p in (predicted, model.predict(new)))
    )
    assert len(model.predict(new.assign(text=None))) == len(new)


def test_a_table_without_text_is_refused():
    with pytest.raises(nf.InputError, match="text="):
        nf.train(NgramClassifier(), blobs())
