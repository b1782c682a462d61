"""The review sheet, and the reasons on it and in `most_suspect`."""

import numpy as np
import pandas as pd
import pytest
from reviewing import named, run
from tables import FILTERS, blobs, matrix, noisy_blobs
from texts import noisy_texts

import noisefilter as nf


def test_a_sheet_has_the_rows_own_columns_and_no_bookkeeping():
    frame = named(noisy_blobs()).assign(__record__=1).set_axis([f"t{i}" for i in range(600)])
    sheet = run(frame).to_review(50)
    own = frame.columns.drop("__record__")
    pd.testing.assert_frame_equal(sheet[own], frame.loc[sheet.index, own])
    assert sheet.columns[:4].tolist() == ["row_key", "label", "best_other_label", "checked_label"]
    assert "__record__" not in sheet and sheet["checked_label"].isna().all()
    assert (sheet["best_other_label"] != sheet["label"]).all()


def test_the_chances_are_those_with_which_rows_are_picked():
    frame = noisy_blobs(gap=2.5)
    sheets = pd.concat(run(frame, seed=seed).to_review(100) for seed in range(12))
    stands_for = 1 / sheets["chance_of_pick"] / 12
    unsure = sheets["noise_score"].between(0.1, 0.9)
    in_data = run(frame).scored["noise_score"].between(0.1, 0.9).mean()
    assert stands_for.sum() == pytest.approx(600, rel=0.08)
    assert stands_for[unsure].sum() / 600 == pytest.approx(in_data, abs=0.04)
    assert unsure.mean() > 1.4 * in_data


@pytest.mark.parametrize("method", FILTERS)
def test_a_suspect_comes_with_each_learners_opinion_and_its_neighbours(method):
    frame = named(blobs(gap=9)).assign(id=range(1_000, 1_600))
    true = frame.loc[7, "label"]
    frame.loc[7, "label"] = "Sales" if true == "Billing" else "Billing"
    result = FILTERS[method]().run(frame)
    top = result.most_suspect(5).iloc[0]
    assert (top.name, top["best_other_label"]) == (7, true)
    for learner in result.summary.accuracy:
        assert f"{learner}: {true} " in top["learners_say"]
    points = matrix(frame) / matrix(frame).std(axis=0)
    nearest = np.square(points - points[7]).sum(axis=1).argsort()[1:4]
    similar = [line.split(",")[0] for line in top["similar_rows"].split("\n")]
    assert similar == [f"{true}: id={1_000 + row}" for row in nearest]


def test_a_similar_text_is_quoted_with_its_label():
    frame = noisy_texts()
    top = nf.NoiseFilter().run(frame).most_suspect(1).iloc[0]
    for line in top["similar_rows"].split("\n"):
        label, text = line.split(": ")
        assert frame["label"][frame["text"] == text].tolist() == [int(label)]


def test_suspects_are_rows_of_scored_and_keep_a_column_of_the_same_name():
    result = run(noisy_blobs().assign(row_key="mine"))
    suspects, scored = result.most_suspect(600), result.scored
    pd.testing.assert_frame_equal(suspects[scored.columns], scored.loc[suspects.index])
    assert (suspects["best_other_label"] != suspects["label"]).all()
    with pytest.raises(nf.InputError, match="already has a column 'row_key'"):
        result.to_review()


def test_a_sheet_from_a_fitted_filter_or_from_probabilities_finds_its_rows():
    frame, new = noisy_blobs(), noisy_blobs(seed=1)
    proba = np.eye(3)[new["true_label"]] * 0.7 + 0.1
    for result in run(frame).fitted.run(new), run(new, probabilities=proba):
        sheet = result.to_review(30).assign(checked_label=lambda sheet: sheet["true_label"])
        assert sheet["learners_say"].str.contains("%").all()
        assert run(new, checked=sheet).scored["noise_score"][sheet.index].isin([0, 1]).all()
