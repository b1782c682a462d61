import numpy as np
import pandas as pd
import pytest
from tables import blobs

import noisefilter as nf
from noisefilter.learners.ferns.kernels import BY_SUBSET, Questions, add_counts, add_leaf_scores


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_kernels_match_plain_loops(n_classes):
    random = np.random.default_rng(0)
    bins = random.integers(1, [256, 5, 3], size=(90, 3), dtype=np.uint8)
    questions = Questions.draw(bins, np.array([False, True, False]), 6, 3, seed=0)
    members = np.array([1, 4, 5])
    fold, label = random.integers(2, size=(2, 90), dtype=np.int32)
    drawn = random.poisson(1, (3, 90)).astype(np.uint16)
    table = random.random((6, 8, n_classes), np.float32)

    counts, scores = np.zeros((2, 6, 8, 2), np.uint32), np.zeros((90, n_classes), np.float32)
    expected_counts, expected_scores = counts.copy(), scores.copy()
    for at, fern in enumerate(members):
        for row in range(90):
            leaf = 0
            for level in range(3):
                value, above = (
                    bins[row, questions.feature[fern, level]],
                    questions.threshold[fern, level],
                )
                yes = questions.subset[fern, level, value] if above == BY_SUBSET else value > above
                leaf = 2 * leaf + int(yes)
            expected_counts[fold[row], fern, leaf, label[row]] += drawn[at, row]
            expected_scores[row] += table[fern, leaf] * (drawn[at, row] == 0)

    leaves = questions.leaves(bins, members)
    add_counts(leaves, members, drawn, fold, label, counts)
    add_leaf_scores(leaves, members, (drawn == 0).view(np.uint8), table, scores)
    assert ((questions.threshold == BY_SUBSET) == (questions.feature == 1)).all()
    assert (counts == expected_counts).all()
    assert np.allclose(scores, expected_scores)


def test_declared_categories_are_tested_by_subsets():
    code = np.random.default_rng(0).integers(40, size=4_000)
    data = pd.DataFrame({"features": list(code[:, None] * 1.0), "label": code % 2})
    assert nf.train(nf.RandomFerns(200, 1, categorical_features={0: 40}), data).oob_error < 0.1
    assert nf.train(nf.RandomFerns(200, 1), data).oob_error > 0.3
    with pytest.raises(nf.InputError, match="values 0 to 29, but it holds 30"):
        nf.train(nf.RandomFerns(categorical_features={0: 30}), data)


def test_the_size_is_known_beforehand_and_limited(caplog):
    assert nf.RandomFerns(100, 10).model_bytes(n_classes=3) == 100 * 1024 * 3 * 4
    with caplog.at_level("INFO", "noisefilter"):
        nf.train(nf.RandomFerns(100, 10), blobs())
    assert "1.2 MiB" in caplog.text
    with pytest.raises(nf.InputError, match="would take 300 MiB; the limit is 256"):
        nf.EnsembleFilter([nf.RandomFerns(100, 16)]).run(blobs())


@pytest.mark.parametrize("seed", range(4))
def test_among_two_groups_no_bag_is_empty(seed):
    frame = blobs((200, 200), n_features=2, gap=12).assign(site=np.arange(400) % 2)
    one_fern = nf.EnsembleFilter([nf.RandomFerns(1, 10)], n_folds=2, seed=seed)
    assert one_fern.run(frame, group="site").summary.accuracy["RandomFerns"] > 0.85
