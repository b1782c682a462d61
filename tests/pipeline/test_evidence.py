"""No evidence, no removal, and a summary that says what the evidence is."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from tables import FILTERS, assert_same_verdicts, blobs, flags, matrix, noisy_blobs

import noisefilter as nf


@pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)
def test_rows_without_any_feature_stay(make):
    data = noisy_blobs(sizes=(500, 150, 150))
    data.iloc[:60, :4] = np.nan
    result = make().run(data)
    assert not flags(result)[:60].any()
    assert (result.scored.suggested_label == data.label)[:60].all()
    assert "could not be judged, and were kept: 60" in str(result.summary)


@pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)
def test_a_class_that_only_one_group_has_stays(make):
    clean = blobs((400, 400, 80))
    data = nf.add_noise(clean, 0.05).assign(site=np.where(clean.label == 2, 99, clean.index % 20))
    local = ((data.label == 2) & (data.site == 99)).to_numpy()
    assert not flags(make().run(data, group="site"))[local].any()


def test_one_null_does_not_hide_that_groups_are_too_few():
    with pytest.raises(nf.InputError, match="only 2 groups"):
        FILTERS["hme"]().run(blobs().assign(site=[None, "a", *"ab" * 299]), group="site")
    mostly_alone = noisy_blobs().assign(site=[*"aabb", *[None] * 596])
    assert nf.evaluate(FILTERS["hme"]().run(mostly_alone, group="site")).f1 > 0.85


def test_a_dump_class_is_named_and_never_vanishes():
    data = blobs((600, 600, 600))
    data.loc[data.index % 12 == 0, "label"] = 9
    summary = nf.NoiseFilter().run(data).summary
    assert "dumped under one label: 9." in str(summary)
    assert all(count.rows - count.removed >= 25 for count in summary.classes)


def test_warnings_come_before_the_table_and_name_a_class_that_is_hit_hard():
    data = nf.add_noise(blobs((900, 200)), matrix={0: {1: 0.1}})
    lines = str(FILTERS["hme"]().run(data).summary).splitlines()
    assert "dispute" in lines[0]
    assert lines[1].startswith("These classes lose over a fifth of their rows: 1 (")


def test_learners_that_only_guess_give_no_rate():
    summary = nf.NoiseFilter().run(blobs(gap=0)).summary
    assert summary.headline.endswith("cannot be told: the learners did no better than guessing.")


def test_equal_learners_draw_differently():
    forests = [nf.RandomForest(3, max_depth=None)] * 2
    assert nf.EnsembleFilter(forests).run(blobs(gap=1)).summary.agreement[0, 1] < 0.9


DATA = noisy_blobs(gap=5)
PROBA = cross_val_predict(LogisticRegression(), matrix(DATA), DATA.label, method="predict_proba")


def with_probabilities(proba):
    columns = pd.DataFrame(proba).add_prefix("p")
    return nf.NoiseFilter().run(DATA.assign(**columns), probabilities=list(columns))


def test_the_users_own_probabilities_are_scored_in_any_form():
    result = with_probabilities(PROBA)
    assert nf.evaluate(result).f1 > 0.9
    assert list(result.summary.accuracy) == ["probabilities"]
    assert_same_verdicts(
        nf.NoiseFilter().run(DATA.assign(p=list(PROBA)), probabilities="p"), result
    )
    assert nf.evaluate(with_probabilities(PROBA.round(2))).f1 > 0.9


@pytest.mark.parametrize(
    ("proba", "message"),
    [
        (PROBA[:, :2], "2 numbers a row, and there are 3 classes"),
        (np.log(PROBA), "must be at least 0 and sum to 1"),
        (np.vstack([PROBA[1:], [[np.nan] * 3]]), "sum to nan"),
        (PROBA[:, [0, 2, 1]], "They seem to be in this one: 0, 2, 1"),
        (PROBA.astype(str), "columns of numbers"),
    ],
)
def test_probabilities_that_cannot_be_right_are_refused(proba, message):
    with pytest.raises(nf.InputError, match=message):
        with_probabilities(proba)
