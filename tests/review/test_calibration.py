"""What checks do to the other rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from reviewing import filled, mistakes, ruled, run
from scipy.sparse import csr_array
from tables import blobs, noisy_blobs

import noisefilter as nf
from noisefilter.data.block import Block
from noisefilter.scoring.checks.calibration import Calibration, Scored


@pytest.fixture(scope="module")
def by_rule():
    frame = ruled()
    first = run(frame)
    return frame, first, run(frame, checked=filled(first, frame["true_label"]))


@pytest.fixture(scope="module")
def planted():
    frame = noisy_blobs(0.1, sizes=(1_000,) * 3, gap=4)
    return frame, run(frame)


def test_checks_find_mistakes_that_follow_a_rule(by_rule):
    frame, first, second = by_rule
    assert mistakes(first, frame) > 0.09
    assert mistakes(second, frame) < mistakes(first, frame) * 0.3
    low, high = second.summary.noise_range
    assert low < (frame["label"] != frame["true_label"]).mean() < high
    assert second.summary.noise_matrix[1, 0] == pytest.approx(1 / 3, abs=0.12)


def test_checks_clear_a_table_whose_surprising_labels_are_right():
    frame = noisy_blobs(0.1, sizes=(1_000,) * 3).drop(columns="true_label")
    first = run(frame)
    second = run(frame, checked=filled(first, frame["label"]))
    assert first.summary.n_noisy > 250
    assert second.summary.n_noisy <= 15
    assert second.summary.noise_range[0] == 0 < second.summary.noise_range[1] < 0.06


def test_the_range_holds_the_true_rate(planted):
    frame, held = planted[0], 0
    rate = (frame["label"] != frame["true_label"]).mean()
    for seed in range(10):
        sheet = filled(run(frame, seed=seed), frame["true_label"])
        low, high = run(frame, seed=seed, checked=sheet).summary.noise_range
        held += low < rate < high < low + 0.14
    assert held >= 9


@pytest.mark.parametrize("picked", ["corrections", "top suspects", "one class", "top of a sheet"])
def test_checks_that_are_no_sample_leave_the_other_scores_alone(planted, picked):
    frame, first = planted
    truth, sheet = frame["true_label"], filled(first, frame["true_label"])
    suspects = first.most_suspect(100)
    checked = {
        "corrections": truth.where(truth != frame["label"]).where(frame.index < 1_000).to_numpy(),
        "top suspects": suspects.assign(checked_label=truth),
        "one class": truth.where(frame["label"] == 0).where(frame.index < 300).to_numpy(),
        "top of a sheet": sheet.nlargest(35, "noise_score"),
    }[picked]
    second = run(frame, checked=checked)
    score = second.scored["noise_score"]
    moved = (score - first.scored["noise_score"])[~score.isin([0, 1])]
    assert moved.abs().mean() < 0.01
    assert second.summary.noise_range is None
    assert "no fair sample" in " ".join(second.summary.notes)


def test_corrections_beside_a_sheet_do_not_raise_its_estimate(planted):
    frame, first = planted
    fixed = frame.assign(fixed=frame["true_label"].where(frame["true_label"] != frame["label"]))
    sheet = filled(first, frame["true_label"])
    summary = run(fixed, checked=[sheet, "fixed"]).summary
    assert summary.noise_range[0] <= fixed["fixed"].notna().mean() < summary.noise_range[1] < 0.17


@pytest.mark.parametrize("picked", ["at random", "from a sheet", "half a sheet"])
def test_any_fair_sample_calibrates(by_rule, picked):
    frame, first, _ = by_rule
    truth, sheet = frame["true_label"], filled(first, frame["true_label"], 200)
    checked = {
        "at random": truth.where(frame.index % 20 == 0).to_numpy(),
        "from a sheet": truth.where(frame.index.isin(sheet.index)).to_numpy(),
        "half a sheet": sheet.assign(checked_label=sheet["checked_label"][:100]),
    }[picked]
    low, high = run(frame, checked=checked).summary.noise_range
    assert 0.02 < low < (frame["label"] != truth).mean() < high


def test_checks_count_in_full_outside_the_sample_of_the_noise_model(monkeypatch, by_rule):
    frame, first, whole = by_rule
    monkeypatch.setattr("noisefilter.pipeline.fitting.EVIDENCE_ROWS", 500)
    monkeypatch.setattr("noisefilter.pipeline.fitting.MAX_BASE_SAMPLE_CLASSES", 0)
    found = run(frame, checked=filled(first, frame["true_label"])).summary.noise_range
    assert found == pytest.approx(whole.summary.noise_range, abs=0.015)


def test_checks_move_the_suggestion_to_a_class_that_the_learners_do_not_see():
    frame = blobs((300, 300, 300))
    truth = frame["label"].replace(0, 2)
    truth[::10] = frame["label"][::10]
    result = run(frame, checked=filled(run(frame), truth))
    assert (result.relabeled["label"] == truth).mean() > 0.95


def test_each_source_gets_the_rate_that_its_checks_show():
    frame = blobs((600, 600)).assign(who=["a", "b"] * 600)
    truth = frame["label"] ^ ((frame["who"] == "b") & (frame.index % 8 < 6))
    sheet = filled(run(frame, source="who"), truth)
    worst, best = run(frame, source="who", checked=sheet).summary.sources
    assert worst.source == "b" and worst.noise_rate > 0.55 and best.noise_rate < 0.2


def test_a_saved_filter_keeps_the_calibration(by_rule, tmp_path):
    frame, first, second = by_rule
    second.fitted.save(tmp_path / "filter")
    loaded = nf.load(tmp_path / "filter").run(frame)
    pd.testing.assert_frame_equal(loaded.scored, second.fitted.run(frame).scored, check_exact=True)
    assert mistakes(loaded, frame) < 0.3 * mistakes(first.fitted.run(frame), frame)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_row_is_judged_to_the_same_bits_in_any_batch(form):
    random = np.random.default_rng(0)
    evidence = random.dirichlet(np.ones(9), (300, 3)).astype(np.float32)
    label, checked, source = random.integers(9, size=(3, 300))
    score, points = random.random(300), form(random.normal(size=(300, 70)).astype(np.float32))

    def scored(rows):
        block = replace(Block.unseen(points), label=label, source=source)[rows]
        return Scored.of(block, evidence[rows], (score[rows], label[rows]), points[rows])

    calibration, _ = Calibration.fit(scored(slice(200)), checked[:200])
    alone = np.hstack([calibration.judge(scored(np.array([row]))) for row in range(300)])
    np.testing.assert_array_equal(alone, calibration.judge(scored(slice(None))))


def test_the_summary_asks_for_checks_only_where_many_verdicts_are_open():
    assert "noisefilter review" in str(run(noisy_blobs(gap=2)).summary)
    assert "noisefilter review" not in str(run(noisy_blobs(gap=8)).summary)
