import numpy as np
import pandas as pd
import pytest
from tables import (
    FILTERS,
    as_frame,
    assert_same_verdicts,
    blobs,
    flags,
    matrix,
    noisy_blobs,
    verdicts,
)

import noisefilter as nf
from noisefilter.learners.neighbors import learner as neighbors

TODAY, TOMORROW = noisy_blobs(), noisy_blobs(seed=1)
every_filter = pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)


@pytest.fixture(scope="module")
def fitted():
    return nf.NoiseFilter().run(TODAY).fitted


@every_filter
def test_training_rows_get_their_out_of_fold_verdicts_again_in_any_order(make, tmp_path):
    result = make().run(TODAY)
    result.fitted.save(tmp_path / "filter")
    again = nf.load(tmp_path / "filter").run(TODAY[::-1])
    pd.testing.assert_frame_equal(again.scored[::-1], result.scored, check_exact=True)


def test_new_rows_are_judged_alike_alone_and_together(fitted):
    result = fitted.run(TOMORROW)
    assert nf.evaluate(result).f1 > 0.93
    assert result.summary.n_noisy == len(result.noisy) == flags(result).sum()
    assert result.most_suspect(1).noise_score.item() == result.scored.noise_score.max()
    assert "much more often" not in str(result.summary)
    for at in range(3):
        one = fitted.run(TOMORROW[at : at + 1])
        assert verdicts(one).iloc[0].equals(verdicts(result).iloc[at])
        assert "of 1 rows" in str(one.summary)


def test_a_filter_fitted_in_memory_judges_on_spark(spark, fitted):
    with fitted.run(as_frame(spark, TOMORROW)) as result:
        expected = fitted.run(TOMORROW)
        assert_same_verdicts(result, expected)
        assert str(result.summary) == str(expected.summary)
        assert list(result.most_suspect(3).x0) == list(expected.most_suspect(3).x0)


def test_columns_and_matrices_stand_for_each_other(fitted):
    expected, X = fitted.run(TOMORROW), matrix(TOMORROW)
    assert_same_verdicts(fitted.run(X, TOMORROW.label.to_numpy()), expected)
    on_matrix = nf.NoiseFilter().run(matrix(TODAY), TODAY.label.to_numpy()).fitted
    assert_same_verdicts(on_matrix.run(TOMORROW), on_matrix.run(X, TOMORROW.label.to_numpy()))


@pytest.mark.parametrize("unknown", [7, 1.5])
def test_a_label_never_seen_is_flagged_and_named(fitted, unknown):
    result = fitted.run(blobs(seed=1)[:4].assign(label=[unknown, unknown, None, 1]))
    assert list(flags(result)[:3]) == [True, True, False]
    assert result.summary.unknown_labels == {unknown: 2}
    assert result.summary.n_unlabeled == 1
    assert list(result.relabeled.label[:2]) == list(blobs(seed=1).label[:2])


def test_a_much_worse_batch_is_pointed_out(fitted):
    assert "disputed much more often" in str(fitted.run(noisy_blobs(0.3, seed=2)).summary)


def test_a_filter_fitted_on_right_labels_finds_plain_mistakes_in_new_rows():
    trusting = nf.NoiseFilter().run(blobs()).fitted
    result = trusting.run(TOMORROW)
    assert nf.evaluate(result).f1 > 0.9
    assert "cannot be told" in result.summary.headline
    assert trusting.run(blobs(seed=1)).summary.n_noisy <= 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TOMORROW.drop(columns="x1"), "no column 'x1'"),
        (TOMORROW.drop(columns="label"), "no column 'label'"),
        (TOMORROW.astype({"x1": str}), "'x1' held a number in training"),
        (TOMORROW.astype({"label": str}), "were of the type int64 in training"),
    ],
)
def test_missing_and_retyped_columns_are_refused(fitted, rows, message):
    with pytest.raises(nf.InputError, match=message):
        fitted.run(rows)


def test_groups_sources_and_near_copies_survive_saving(tmp_path):
    data = pd.concat([TODAY, TODAY.assign(**TODAY.filter(like="x") + 0.01)], ignore_index=True)
    data = data.assign(who=np.arange(1_200) % 7, site=np.arange(1_200) % 600)
    for options in ({"exclude": "site"}, {"group": "site"}):
        result = nf.NoiseFilter().run(data, source="who", **options)
        result.fitted.save(tmp_path / "filter")
        assert_same_verdicts(nf.load(tmp_path / "filter").run(data), result)


def test_what_cannot_be_kept_says_so(tmp_path, monkeypatch):
    own_vote = FILTERS["hme"](vote=lambda ballots: ballots.wrong[:, 0]).run(TODAY).fitted
    assert flags(own_vote.run(TOMORROW)).any()
    with pytest.raises(nf.InputError, match="saved by name"):
        own_vote.save(tmp_path / "filter")
    monkeypatch.setattr(neighbors, "MAX_EXACT_ROWS", 100)
    with pytest.raises(nf.InputError, match="NearestNeighbors stays spread"):
        _ = nf.NeighborFilter().run(TODAY).fitted
