import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from tables import blobs, matrix

import noisefilter as nf
from noisefilter.learners.base import softmax
from noisefilter.learners.logistic import fit_weights


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [3, 7])
def test_the_fit_matches_scikit_learns(n_classes, form):
    data = blobs(100 * np.arange(1, n_classes + 1), gap=2)
    features = (matrix(data) @ np.tri(4) + 1).astype(np.float32)
    weights = fit_weights(form(features), data.label.to_numpy(), 1.0, 200)
    theirs = LogisticRegression(tol=1e-8, max_iter=2_000).fit(features.astype(float), data.label)
    difference = softmax(features @ weights[:-1] + weights[-1]) - theirs.predict_proba(features)
    assert np.abs(difference).mean() < 0.003


def test_a_sample_that_favours_a_rare_class_does_not_inflate_its_probability():
    data = blobs((49_750, 250), gap=1)
    predicted = nf.train(nf.LogisticRegression(max_samples=4_000), data).predict(data)
    assert np.stack(predicted.probability)[:, 1].mean() == pytest.approx(0.005, rel=0.25)
