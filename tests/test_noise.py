import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tables import as_frame, as_pairs, blobs, matrix, noisy_blobs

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


@pytest.mark.parametrize("rate", [0, 0.1, 0.6, 1])
def test_hard_noise_has_the_rate_asked_for(rate):
    noisy = nf.add_noise(blobs((3_000, 2_000, 100), gap=3), rate, kind="hard")
    assert np.mean(noisy.label != noisy.true_label) == pytest.approx(rate, abs=0.015)


def test_hard_noise_falls_near_the_border_and_goes_to_the_class_across_it():
    x = np.random.default_rng(0).normal(size=6_000)
    data = pd.DataFrame({"x": x, "label": np.digitize(x + np.sin(1e4 * x) / 2, [-0.8, 0.8])})
    noisy = nf.add_noise(data.assign(answer=data.label), 0.1, kind="hard", features=["x"])
    step, near = (noisy.label - noisy.true_label).abs(), abs(abs(x) - 0.8) < 0.3
    assert (step[near] > 0).mean() > 3 * (step[~near] > 0).mean()
    assert (step == 2).sum() < 0.05 * (step == 1).sum()


def test_hard_noise_leaves_rows_without_a_label_alone():
    data = blobs(gap=2)
    noisy = nf.add_noise(data.assign(label=data.label.mask(data.index < 50)), 0.5, kind="hard")
    assert list(noisy.label.isna()) == list(data.index < 50)


def test_hard_noise_is_the_same_in_every_container(spark):
    data = blobs(gap=2)
    expected = list(nf.add_noise(data, kind="hard").label)
    assert list(nf.add_noise((matrix(data), data.label.to_numpy()), kind="hard")[1]) == expected
    assert nf.add_noise(pa.table(data), kind="hard")["label"].to_pylist() == expected
    on_spark = nf.add_noise(as_frame(spark, data, 3), kind="hard")
    assert [row.label for row in on_spark.collect()] == expected
    assert nf.add_noise(as_pairs(spark, data), kind="hard").keys().collect() == expected


@pytest.mark.parametrize("kind", ["uniform", "hard"])
def test_the_seed_fixes_the_noise(kind):
    first, again, other = (nf.add_noise(blobs(), kind=kind, seed=seed).label for seed in (1, 1, 2))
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
