import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from tables import FILTERS, blobs, flags, noisy_blobs

import noisefilter as nf
from noisefilter.data.row_hashes import hash_rows

ORIGINAL = noisy_blobs(sizes=(400, 400, 400), n_features=6, gap=4.5)
FEATURES = list(ORIGINAL.columns[:6])
NEIGHBOR = nf.NeighborFilter(protect_classes=False)  # a copy is always the nearest row


def recall(noise_filter, data):
    return nf.evaluate(noise_filter.run(data)).recall


def doubled(random, share=1.0):
    both = pd.concat([ORIGINAL, ORIGINAL[: int(share * len(ORIGINAL))]], ignore_index=True)
    return both.iloc[random.permutation(len(both))].reset_index(drop=True)


def with_times(data, random, *names):
    days = {name: pd.to_timedelta(random.random(len(data)) * 99, "D") for name in names}
    return data.assign(**{name: pd.Timestamp("2025") + day for name, day in days.items()})


DISGUISES = {
    "exact": lambda data, random: data,
    "new ids": lambda data, random: data.assign(id=random.permutation(len(data))),
    "one column redrawn": lambda data, random: data.assign(x5=random.normal(size=len(data))),
    "two columns added": lambda data, random: data.assign(
        split=random.random(len(data)), weight=random.random(len(data))
    ),
    "new times": lambda data, random: with_times(data, random, "created", "updated"),
    "jitter": lambda data, random: data.assign(
        **{name: data[name] + random.normal(0, 0.03, len(data)) for name in FEATURES}
    ),
}


@pytest.mark.parametrize("share", [0.3, 1])
@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
def test_copies_do_not_vouch_for_each_other(disguise, share):
    random = np.random.default_rng(0)
    result = NEIGHBOR.run(disguise(doubled(random, share), random))
    assert nf.evaluate(result).recall > 0.85
    assert result.summary.n_copies == pytest.approx(share * len(ORIGINAL), rel=0.08)


@pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)
def test_every_filter_finds_as_much_in_a_doubled_table(make):
    assert recall(make(), doubled(np.random.default_rng(1))) > recall(make(), ORIGINAL) - 0.07


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_an_oversampled_class_is_judged_as_its_originals(jitter):
    data = noisy_blobs(0.05, sizes=(1500, 100), n_features=6)
    data = pd.concat([data, *[data[data.label == 1]] * 9], ignore_index=True)
    data[FEATURES] += np.random.default_rng(0).normal(0, 1, (len(data), 6)) * jitter
    assert recall(NEIGHBOR, data) > 0.85


def test_copies_are_found_where_the_sample_holds_few_pairs(monkeypatch):
    monkeypatch.setattr("noisefilter.data.training_set.BASE_SAMPLE_ROWS", 512)
    monkeypatch.setattr("noisefilter.pipeline.counts.MAX_COUNTED_UNITS", 600)
    random = np.random.default_rng(2)
    result = NEIGHBOR.run(DISGUISES["jitter"](doubled(random), random))
    assert nf.evaluate(result).recall > 0.85
    assert result.summary.n_copies == pytest.approx(len(ORIGINAL), rel=0.1)


def test_a_row_that_comes_many_times_teaches_no_more_than_once():
    logistic, some = nf.EnsembleFilter([nf.LogisticRegression(l2=50)]), ORIGINAL[:200]
    once, often = (logistic.run(pd.concat([some] * n)).scored.noise_score[:200] for n in (1, 6))
    assert often.to_numpy() == pytest.approx(once.to_numpy(), abs=0.01)


def test_texts_that_differ_in_a_word_are_copies(tmp_path):
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("aeioubdgklmnprst"), 6)) for _ in range(1_500)])
    label = random.integers(2, size=500)
    topical, plain = 20 * label[:, None] + random.integers(20, size=(500, 4)), (500, 10)
    texts = map(" ".join, words[np.hstack([topical, random.integers(40, 1_500, plain)])])
    data = nf.add_noise(pd.DataFrame({"text": list(texts), "label": label}), 0.1)
    data = pd.concat([data, data.assign(text=data.text + " thanks")], ignore_index=True)
    result = nf.NoiseFilter().run(data)
    assert nf.evaluate(result).f1 > 0.85
    assert result.summary.n_copies == pytest.approx(500, abs=10)
    result.fitted.save(tmp_path / "filter")
    assert (flags(nf.load(tmp_path / "filter").run(data)) == flags(result)).all()


def test_the_summary_counts_copies_and_their_conflicts():
    data = blobs()
    again = pd.concat([data[:30], data[30:35].assign(label=(data.label[30:35] + 1) % 3)])
    summary = FILTERS["hme"]().run(pd.concat([data, again])).summary
    assert (summary.n_copies, summary.n_conflicting) == (35, 10)
    assert "repeat another, and did not vouch for it: 35." in str(summary)
    assert FILTERS["hme"]().run(data).summary.n_copies == 0


@pytest.mark.parametrize("kind", ["yes or no", "catalogue", "blank forms"])
def test_equal_rows_that_are_no_copies_teach_each_other(kind):
    random = np.random.default_rng(3)
    cases = {
        "yes or no": pd.DataFrame(np.unpackbits(np.arange(8, dtype="u1")[:, None], axis=1)[:, 5:]),
        "catalogue": pd.DataFrame(random.normal(size=(40, 5))),
        "blank forms": pd.DataFrame(np.zeros((1, 4))),
    }[kind].add_prefix("x")
    cases["label"] = np.arange(len(cases)) * 7 // 3 % 2  # no other case tells a case's class
    data = cases.iloc[random.integers(len(cases), size=2_000)]
    if kind == "blank forms":
        data = pd.concat([data[:300], blobs((400, 400)).assign(label=lambda b: b.label + 1)])
    assert nf.evaluate(FILTERS["hme"]().run(nf.add_noise(data, 0.05))).f1 > 0.85


def test_the_order_of_the_rows_changes_no_fold():
    order = np.random.default_rng(4).permutation(len(ORIGINAL))
    logistic = nf.EnsembleFilter([nf.LogisticRegression()])
    assert (flags(logistic.run(ORIGINAL))[order] == flags(logistic.run(ORIGINAL.iloc[order]))).all()


def test_copies_in_other_groups_are_pointed_out():
    data = doubled(np.random.default_rng(5)).assign(site=lambda rows: rows.index % 40)
    assert "a copy in another group" in str(FILTERS["hme"]().run(data, group="site").summary)


@pytest.mark.parametrize("seed", range(5))
def test_hashes_are_equal_exactly_where_rows_are_in_any_layout(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([0.0, -0.0, 1.0, 2.0, -1.0, np.nan, 1e300], (3_000, 4))
    hashes = hash_rows(rows)
    as_text = pd.Series([repr((row + 0.0).tolist()) for row in rows])
    assert (pd.factorize(hashes)[0] == pd.factorize(as_text)[0]).all()
    for layout in (np.asfortranarray(rows), csr_array(rows)):
        assert (hash_rows(layout) == hashes).all()
        assert (hash_rows(layout, range(1, 3)) == hash_rows(rows * [0, 1, 1, 0], range(1, 3))).all()
