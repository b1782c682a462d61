"""The published rules, against examples/paper_pipeline.py, which imports none of the library."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from tables import as_pairs, flags, noisy_blobs

import noisefilter as nf

PAPER = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "paper_pipeline.py"))
PAPER["HME"][0].set_params(min_samples_leaf=7)  # small leaves tie, and a tie is ours to settle
DATA = noisy_blobs(sizes=(120, 100, 20), gap=3).assign(fold=np.arange(240) % 4)


@pytest.mark.parametrize(
    ("learners", "their_vote", "vote", "preset"),
    [
        ("HME", PAPER["majority"], nf.majority, nf.HomogeneousFilter),
        ("HTE", PAPER["majority"], nf.majority, nf.HeterogeneousFilter),
        ("HTE", all, nf.consensus, nf.HeterogeneousFilter),
    ],
)
def test_the_library_removes_what_the_paper_removes(spark, learners, their_vote, vote, preset):
    kept = PAPER["remove_noise"](as_pairs(spark, DATA), PAPER[learners], their_vote).collect()
    expected = ~DATA.x0.isin([features[0] for _, features in kept]).to_numpy()
    assert 20 < expected.sum() < 80

    # Four groups fall one to a fold, which gives both sides the same folds.
    same_learners = nf.EnsembleFilter(PAPER[learners], vote=vote, protect_classes=False)
    assert (flags(same_learners.run(DATA, group="fold")) == expected).all()
    own_learners = preset(vote=vote, protect_classes=False)
    assert (flags(own_learners.run(DATA, group="fold")) == expected).mean() > 0.92
