import numpy as np
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from tables import blobs, matrix

import noisefilter as nf
from noisefilter.learners import kernel_ridge


def test_with_every_row_a_landmark_it_is_exact_kernel_ridge(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "PENALTIES", np.array([0.5]))
    monkeypatch.setattr(kernel_ridge, "JITTER", 1e-4)
    frame = blobs((50, 50, 50), gap=2)
    train, test = frame[:100], frame[100:]
    ours = np.stack(nf.train(nf.KernelRidge(), train).predict(test).probability)

    points, queries = (matrix(part) / matrix(train).std(axis=0) for part in (train, test))
    reach = np.median(cdist(points, points)[np.triu_indices(100, 1)])

    def matern(rows):
        scaled = 3**0.5 * cdist(rows, points) / reach
        return (1 + scaled) * np.exp(-scaled) + 1e4  # the constant is a free intercept

    exact = KernelRidge(alpha=0.5, kernel="precomputed").fit(matern(points), np.eye(3)[train.label])
    expected = exact.predict(matern(queries)).clip(0)
    assert np.allclose(ours, expected / expected.sum(axis=1, keepdims=True), atol=0.01)


def test_the_penalty_is_firm_on_noise_and_light_on_a_winding_border():
    random = np.random.default_rng(0)
    frame = blobs((400, 400), n_features=2, gap=0)
    noise = nf.train(nf.KernelRidge(200), frame.assign(label=random.random(800) < 0.5))
    assert np.stack(noise.predict(frame).probability).std() < 0.06
    winding = frame.assign(label=np.sin(4 * frame.x0) > frame.x1)
    predicted = nf.train(nf.KernelRidge(200), winding[:600]).predict(winding[600:])
    assert (predicted.prediction == predicted.label).mean() > 0.92
