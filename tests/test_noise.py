import numpy as np
import pandas as pd
import pytest
from tables import blobs, noisy_blobs

import noisefilter as nf

CUSTOM = [[0.5, 0.2, 0.3], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rate": 0.2}, [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]),
        ({"rate": 0.3, "kind": "one_sided"}, [[0.7, 0.3, 0], [0, 1, 0], [0, 0, 1]]),
        ({"matrix": CUSTOM}, CUSTOM),
        ({"matrix": {0: {1: 0.2, 2: 0.3}}}, CUSTOM),
        ({"rate": 0}, np.eye(3)),
    ],
)
def test_labels_move_at_the_rates_asked_for(options, expected):
    data = blobs((5_000,) * 3)
    noisy = nf.add_noise(data, **options)
    assert noisy.true_label.equals(data.label)
    moved = pd.crosstab(noisy.true_label, noisy.label, normalize="index")
    np.testing.assert_allclose(moved, expected, atol=0.02)


def test_the_seed_fixes_the_noise():
    first, again, other = (nf.add_noise(blobs(), seed=seed).label for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_evaluate_compares_flags_with_the_truth():
    data = noisy_blobs()
    first_half = nf.EnsembleFilter(
        [nf.RandomForest(5)], vote=lambda ballots: ballots.row < 300, protect_classes=False
    )
    wrong = data.label != data.true_label
    precision, recall = wrong[:300].mean(), wrong[:300].sum() / wrong.sum()
    expected = precision, recall, 2 / (1 / precision + 1 / recall)
    assert nf.evaluate(first_half.run(data)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nf.add_noise(noisy_blobs()), "already has a column 'true_label'"),
        (lambda: nf.add_noise(blobs(), 20), "from 0 to 1"),
        (lambda: nf.add_noise(blobs(), matrix=np.ones((3, 3))), "sum to 1"),
        (lambda: nf.evaluate(nf.NeighborFilter().run(blobs())), "no column 'true_label'"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(nf.InputError, match=message):
        call()
