"""Columns that would hide wrong labels: the label's own makings, and markers of bad batches."""

import numpy as np
import pandas as pd
import pytest
from tables import FILTERS, blobs, flags, noisy_blobs

import noisefilter as nf

NOISY = noisy_blobs(sizes=(300, 300, 300))
RANK = NOISY.label.argsort(kind="stable").argsort()


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (NOISY.label.map({0: "cat", 1: "dog", 2: "eel"}), "repeats the label"),
        (
            NOISY.label.map({0: 7.5, 1: -1.0, 2: 3.0}).mask(NOISY.index % 9 == 0),
            "repeats the label",
        ),
        (NOISY.label == 2, "repeats the label"),
        (RANK**2 + 10_000, "repeats the label"),
        (RANK * 10, "looks like an id"),
        (np.random.default_rng(0).permutation(900).astype(float), "looks like an id"),
    ],
)
def test_a_recoded_label_or_an_id_is_left_out_and_named(extra, reason):
    result = FILTERS["hme"]().run(NOISY.assign(extra=extra))
    assert result.summary.left_out["extra"] == reason
    assert (flags(result) == flags(FILTERS["hme"]().run(NOISY))).all()


def test_whole_numbers_that_measure_something_stay():
    data = NOISY.assign(x0=(NOISY.x0 * 1e6).astype(int), x1=(NOISY.x1 * 100).astype(int))
    assert FILTERS["hme"]().run(data).summary.features == ["x0", "x1", "x2", "x3"]


def test_a_leak_that_the_user_names_is_used_but_gives_no_all_clear():
    summary = nf.NoiseFilter().run(NOISY.assign(y=NOISY.label), features=["x0", "y"]).summary
    assert summary.features == ["x0", "y"]
    assert summary.headline.endswith("cannot be told: nearly every label follows from y.")


@pytest.mark.parametrize(("n_classes", "n_votes"), [(2, 3), (2, 5), (4, 3)])
def test_votes_beside_their_majority_are_named(n_classes, n_votes):
    clean = blobs((500,) * n_classes, gap=2)
    votes = pd.DataFrame({f"v{n}": nf.add_noise(clean, 0.15, seed=n).label for n in range(n_votes)})
    summary = nf.NoiseFilter().run(clean.assign(**votes, label=votes.mode(axis=1)[0])).summary
    assert all(name in summary.no_rate_because for name in votes)
    assert "evidence of noise" not in summary.headline


def bad_batch(start, stop):
    data = blobs((700, 700, 700)).assign(true_label=lambda rows: rows.label)
    bad = (data.index >= start) & (data.index < stop)
    data.loc[bad, "label"] = np.random.default_rng(0).permutation(data.label[bad].to_numpy())
    time = pd.Timestamp("2025") + pd.to_timedelta(data.index, "min")
    return data, {"when": time, "lot": np.where(bad, "b", "a"), "run": data.index // 100}


@pytest.mark.parametrize(
    ("names", "start", "stop"),
    [(["when"], 1800, 2100), (["lot"], 0, 900), (["run"], 500, 800), (["when", "lot"], 900, 1300)],
)
def test_a_column_that_marks_a_bad_batch_does_not_hide_it(names, start, stop):
    data, markers = bad_batch(start, stop)
    result = nf.NoiseFilter().run(data.assign(**{name: markers[name] for name in names}))
    assert {result.summary.left_out[name] for name in names} == {"marks unreliable labels"}
    assert nf.evaluate(result).f1 > 0.9


def test_a_border_that_drifts_stays_and_gets_a_hint():
    random = np.random.default_rng(0)
    day, x = random.integers(365, size=3_000), random.normal(size=3_000)
    data = pd.DataFrame({"x": x, "day": pd.Timestamp("2025") + pd.to_timedelta(day, "D")})
    summary = nf.NoiseFilter().run(data.assign(label=x > day / 180 - 1)).summary
    assert summary.features == ["x", "day"]
    assert summary.n_noisy < 30
    assert "pass source='day'" in str(summary)


def test_a_category_that_pulls_one_way_is_an_effect_and_no_marker():
    random = np.random.default_rng(0)
    data = blobs((1500, 1500)).assign(offer=random.choice(list("abcd"), 3_000))
    data.loc[(data.offer == "a") & (random.random(3_000) < 0.45), "label"] = 1
    assert "offer" in nf.NoiseFilter().run(data).summary.features


def test_sources_are_ranked_by_their_noise():
    rates = {"ann": 0.02, "bo": 0.35, "cy": 0.15}
    parts = [
        nf.add_noise(blobs(seed=n), rate).assign(who=who)
        for n, (who, rate) in enumerate(rates.items())
    ]
    result = nf.NoiseFilter().run(pd.concat(parts), source="who")
    assert "who" not in result.summary.features
    assert [source.source for source in result.summary.sources] == ["bo", "cy", "ann"]
    for who, rows, flagged, rate in result.summary.sources:
        assert (rows, flagged) == (600, (result.noisy.who == who).sum())
        assert rate == pytest.approx(rates[who], abs=0.05)
    assert result.summary.to_dict()["sources"][0]["source"] == "bo"


def test_a_time_as_the_source_is_cut_into_ranges():
    data, markers = bad_batch(1890, 2100)
    sources = nf.NoiseFilter().run(data.assign(when=markers["when"]), source="when").summary.sources
    assert sum(source.rows for source in sources) == len(data)
    assert min(source.source for source in sources[:4]) == "from 2025-01-02 07:30:00"
