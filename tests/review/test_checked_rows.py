"""What a check does to its own row, and the forms in which checks come back."""

import numpy as np
import pandas as pd
import pytest
from reviewing import filled, named, run
from tables import FILTERS, assert_same_verdicts, blobs, matrix, noisy_blobs, probabilities

import noisefilter as nf


@pytest.fixture(scope="module")
def frame():
    return named(noisy_blobs(0.15, gap=3.5))


@pytest.fixture(scope="module")
def sheet(frame):
    return filled(run(frame), frame["true_label"], 60)


@pytest.fixture(scope="module")
def result(frame, sheet):
    return run(frame, checked=sheet)


def assert_settled(result, truth):
    scored = result.scored.loc[truth.index]
    wrong = scored["label"] != truth
    assert scored["is_noise"].tolist() == wrong.tolist()
    assert scored["noise_score"].tolist() == wrong.astype(float).tolist()
    assert scored["suggested_label"].tolist() == truth.tolist()


@pytest.mark.parametrize("method", FILTERS)
def test_a_check_overrules_every_filter(method):
    frame = noisy_blobs()
    planted = frame["label"] != frame["true_label"]
    truth = pd.concat([frame["label"][planted][:9], (frame["label"][~planted][:9] + 1) % 3])
    result = FILTERS[method]().run(frame.assign(seen=truth), checked="seen")
    assert_settled(result, truth.astype(int))
    assert result.summary.n_checked == 18
    assert "seen" not in result.summary.features


def test_checks_may_empty_a_class_that_protection_would_keep():
    frame = blobs((100, 100, 4))
    truth = frame["label"][frame["label"] == 2] * 0
    for make in FILTERS.values():
        result = make().run(frame.assign(seen=truth), checked="seen")
        assert_settled(result, truth)
        assert result.summary.classes[2].removed == 4


def test_a_row_trains_under_its_checked_label():
    frame = noisy_blobs(0.3)
    learners = [nf.RandomForest(5), nf.RandomFerns(), nf.NearestNeighbors()]
    with_checks = probabilities(learners, frame, checked="true_label")
    corrected = probabilities(learners, frame.assign(label=frame["true_label"]))
    np.testing.assert_array_equal(with_checks, corrected)


def test_a_checked_row_without_a_label_is_kept_and_suggested_its_check():
    frame = blobs().astype({"label": "Int64"}).assign(seen=None)
    frame.loc[5, "seen"], frame.loc[5, "label"] = (frame.loc[5, "label"] + 1) % 3, None
    row = run(frame, checked="seen").scored.loc[5]
    assert (row["is_noise"], row["suggested_label"]) == (False, row["seen"])


def test_checked_rows_are_not_offered_again(frame, sheet, result):
    assert_settled(result, sheet["checked_label"])
    rest = set(frame.index) - set(sheet.index)
    assert set(result.to_review(1_000).index) == set(result.most_suspect(1_000).index) == rest


def test_nothing_is_left_to_review_once_all_is_checked(frame):
    result = run(frame, checked="true_label")
    rate = (frame["label"] != frame["true_label"]).mean()
    assert result.summary.noise_range == pytest.approx((rate, rate))
    assert result.most_suspect().empty
    with pytest.raises(nf.InputError, match="No row is left"):
        result.to_review()


def test_rounds_add_up_and_the_last_word_counts(frame, sheet, result):
    second = filled(result, frame["true_label"], 60)
    both = run(frame, checked=[sheet, second])
    assert both.summary.n_checked == 120
    assert np.ptp(both.summary.noise_range) < np.ptp(result.summary.noise_range)
    revised = sheet[:2].assign(checked_label=["Sales", "Billing"])
    again = run(frame, checked=[sheet, sheet, revised])
    assert again.summary.n_checked == 60
    assert_settled(again, revised["checked_label"])


def test_rows_are_found_after_the_data_has_moved_grown_and_been_corrected(frame, sheet):
    more = named(noisy_blobs(seed=1)).set_axis(range(600, 1_200))
    changed = pd.concat([more, frame]).sample(frac=1, random_state=0).assign(note="new")
    changed.loc[sheet.index[:20], "label"] = sheet["checked_label"][:20]
    result = run(changed[changed.columns[::-1]], checked=sheet)
    assert_settled(result, sheet["checked_label"])
    assert result.summary.n_checked == 60


def test_a_check_of_one_among_equal_rows_settles_only_that_one():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(900, 3)), columns=["a", "b", "c"])
    frame["label"] = frame["a"] ^ (random.random(900) < 0.2)
    sheet = filled(run(frame), frame["a"], 50)
    assert sheet["row_key"].is_unique
    assert_settled(run(frame, checked=sheet), sheet["checked_label"])

    scored = run(frame.sample(frac=1, random_state=0), checked=sheet).scored
    settled, columns = scored[scored["noise_score"].isin([0, 1])], list(frame)
    assert sorted(settled[columns].to_numpy().tolist()) == sorted(
        sheet[columns].to_numpy().tolist()
    )


def test_a_sheet_comes_back_as_people_save_it(frame, sheet, result):
    saved = sheet.astype(str).sort_values("x0").assign(notes="fine")
    saved["checked_label"] = " " + saved["checked_label"].str.upper().str.replace(" ", "\xa0")
    blank = pd.DataFrame("", [0, 0], saved.columns)
    saved = pd.concat([saved, blank]).rename(columns={"checked_label": "Checked Label"})
    assert_same_verdicts(run(frame, checked=saved), result)
    bare = sheet[["row_key", "checked_label"]]
    assert_same_verdicts(run(frame, checked=bare), result)


@pytest.mark.parametrize(
    ("classes", "typed"),
    [
        ([0, 1], ["0.0", 1.0]),
        ([False, True], ["FALSE", 1]),
        (["007", "1.50"], [7, "1,5"]),
        (["a", "A"], ["a ", "A"]),
        (list(pd.to_datetime(["2024-01-01", "2024-02-01"])), ["2024-01-01", "2024-02-01"]),
    ],
)
def test_a_label_is_known_in_the_form_that_a_spreadsheet_gives_it(classes, typed):
    frame = blobs((30, 30))
    frame["label"] = frame["label"].map(dict(enumerate(classes)))
    sheet = run(frame).to_review(2).assign(checked_label=typed)
    assert run(frame, checked=sheet).scored["suggested_label"][sheet.index].tolist() == classes


@pytest.mark.parametrize(
    ("column", "typed", "message"),
    [
        ("checked_label", "Biling", r"review.xlsx, cell D5, .*'Biling' is not one .* 'Billing'"),
        ("row_key", "r0123456789abcdef", r"review.xlsx, cell A5, .*no row .*1 of 60"),
        ("row_key", "17", r"cell A5, .*not a row key"),
        ("row_key", "", r"cell A5, .*it is empty"),
    ],
)
def test_an_error_names_the_cell(frame, sheet, column, typed, message):
    saved = sheet.set_axis(pd.RangeIndex(2, 62, name="review.xlsx"))
    saved.loc[5, column] = typed
    with pytest.raises(nf.InputError, match=message):
        run(frame, checked=saved)


def test_what_cannot_be_checks_is_refused(frame, sheet):
    contradiction = pd.concat([sheet[:1]] * 2).assign(checked_label=["Sales", "Billing"])
    for checked, message in [
        (sheet.assign(checked_label=None), "nothing in its column checked_label"),
        (sheet.drop(columns="row_key"), "no column row_key"),
        (contradiction, "another checked label"),
        ("label", "cannot also be"),
        ("sen", "no column 'sen'"),
        ([sheet, "x0", "x1"], "only one column"),
        ([None, None, "Biling"] + [None] * 597, r"row 2 .*'Biling' is not one"),
    ]:
        with pytest.raises(nf.InputError, match=message):
            run(frame, checked=checked)
    with pytest.raises(nf.InputError, match="60 of 60 checked rows are not found"):
        run(named(noisy_blobs(seed=1)), checked=sheet)


def test_checks_beside_a_matrix_are_an_array(frame, sheet, result):
    checked = sheet["checked_label"].reindex(frame.index).to_numpy(object)
    assert_same_verdicts(run(matrix(frame), frame["label"].to_numpy(), checked=checked), result)
