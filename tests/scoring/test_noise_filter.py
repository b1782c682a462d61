"""What NoiseFilter removes and what it keeps."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris

import noisefilter as nf


def gaussians(prior, distance, n_rows):
    rng = np.random.default_rng(11)
    label = rng.choice(len(prior), n_rows, p=prior)
    features = rng.normal(size=(n_rows, 6)) + np.eye(6)[label] * distance / np.sqrt(2)
    return pd.DataFrame(features).add_prefix("x").assign(label=label)


def survey(n_bands, n_rows):
    """Bands cut from a score of which the answers explain a third."""
    rng = np.random.default_rng(12)
    answers = rng.integers(1, 6, (n_rows, 8))
    score = answers.sum(axis=1) / 4 + np.sqrt(2) * rng.normal(size=n_rows)
    return pd.DataFrame(answers).add_prefix("q").assign(label=pd.qcut(score, n_bands, labels=False))


def share_removed(result):
    return result.summary.n_noisy / result.summary.n_rows


def warns_of_overlap(result):
    return "cannot be told from class overlap" in str(result.summary)


@pytest.fixture(scope="module")
def digits():
    return load_digits(as_frame=True).frame.rename(columns={"target": "label"})


@pytest.mark.parametrize("kind", ["uniform", "one_sided"])
def test_planted_noise_is_found_measured_and_mended(digits, kind):
    planted = nf.add_noise(digits, 0.25, kind=kind)
    result = nf.NoiseFilter().run(planted)
    assert nf.evaluate(result).f1 > 0.9
    assert result.summary.noise_rate == pytest.approx(
        np.mean(planted["label"] != digits["label"]), abs=0.03
    )
    assert np.mean(result.relabeled["label"] == digits["label"]) > 0.96


def test_exactly_the_rows_that_score_above_a_half_go(digits):
    scored = nf.NoiseFilter().run(nf.add_noise(digits, 0.1)).scored
    assert scored["is_noise"].any()
    assert list(scored["is_noise"]) == list(scored["noise_score"] > 0.5)


def test_a_stricter_vote_removes_fewer_rows(digits):
    planted = nf.add_noise(digits, 0.1)
    strict = nf.NoiseFilter(vote=nf.likely_wrong(0.99)).run(planted)
    assert set(strict.noisy.index) < set(nf.NoiseFilter().run(planted).noisy.index)


def test_hard_rows_stay_where_the_published_rule_discards_them():
    table = gaussians([0.5, 0.5], distance=1.5, n_rows=4_000)
    assert share_removed(nf.HomogeneousFilter().run(table)) > 0.2
    assert share_removed(nf.NoiseFilter().run(table)) < 0.01


@pytest.mark.parametrize(("n_bands", "n_rows"), [(2, 500), (2, 8_000), (5, 600), (9, 5_000)])
def test_a_clean_survey_with_weak_answers_keeps_its_rows(n_bands, n_rows):
    result = nf.NoiseFilter().run(survey(n_bands, n_rows))
    assert share_removed(result) <= 0.03
    assert warns_of_overlap(result)


@pytest.mark.parametrize("prior", [[0.5, 0.5], [0.95, 0.05], [0.2] * 5])
def test_features_that_say_nothing_remove_next_to_nothing(prior):
    assert share_removed(nf.NoiseFilter().run(gaussians(prior, 0, 2_000))) < 0.005


@pytest.mark.parametrize("make_filter", [nf.NoiseFilter, nf.HomogeneousFilter])
def test_a_rare_class_swamped_by_noise_is_cleaned(make_filter):
    planted = nf.add_noise(gaussians([0.98, 0.02], distance=5, n_rows=5_000), 0.2)
    kept = make_filter().run(planted).clean.query("label == 1")
    assert kept["true_label"].mean() > 0.8
    assert len(kept) > 50  # of about 80 with the right label


@pytest.mark.parametrize("rate", [0.1, 0.2])
def test_noise_is_found_under_a_small_class_that_overlaps_a_large_one(rate):
    table = gaussians([0.9, 0.1], distance=1.8, n_rows=6_000)
    assert share_removed(nf.NoiseFilter().run(table)) < 0.01
    assert nf.evaluate(nf.NoiseFilter().run(nf.add_noise(table, rate))).f1 > 0.7


def test_heavy_noise_is_found_in_a_table_of_150_rows():
    iris = load_iris(as_frame=True).frame.rename(columns={"target": "label"})
    draws = (nf.add_noise(iris, 0.2, seed=seed) for seed in range(6))
    found = [nf.evaluate(nf.NoiseFilter().run(planted)).f1 for planted in draws]
    assert np.mean(found) > 0.8
    assert min(found) > 0.4


def test_noise_is_found_among_rows_with_equal_features():
    answers = pd.DataFrame(np.random.default_rng(13).integers(2, size=(4_000, 3)), columns=[*"abc"])
    planted = nf.add_noise(answers.assign(label=answers["a"] ^ answers["b"]), 0.1)
    assert nf.evaluate(nf.NoiseFilter().run(planted)).f1 == 1


def test_the_table_of_weak_features_keeps_its_rows(real_data):
    result = nf.NoiseFilter().run(pd.read_parquet(real_data / "weak_features.parquet"))
    assert share_removed(result) <= 0.03
    assert warns_of_overlap(result)


@pytest.mark.parametrize("make_filter", [nf.NoiseFilter, nf.HomogeneousFilter])
@pytest.mark.parametrize("name", ["wine_white", "mammography", "nursery", "shuttle"])
def test_no_class_of_a_clean_real_table_is_called_mostly_noise(real_data, name, make_filter):
    scored = make_filter().run(pd.read_parquet(real_data / "tables" / f"{name}.parquet")).scored
    assert (scored["noise_score"] > 0.5).groupby(scored["label"]).mean().max() <= 0.5


def test_mistakes_of_crowd_workers_are_cut_by_a_third_on_average(real_data):
    left = []
    for name in "dog2", "dog7", "labelme":
        table = pd.read_parquet(real_data / "human" / f"{name}.parquet")
        wrong = table["label"] != table.pop("gold")
        left.append(np.mean(nf.NoiseFilter().run(table).scored["is_noise"] != wrong) / wrong.mean())
    assert np.mean(left) < 2 / 3 and max(left) < 0.8


def test_no_job_is_gutted_where_the_features_say_little_of_it(real_data):
    clients = pd.read_csv(real_data / "files" / "bank-additional.csv", sep=";")
    classes = nf.NeighborFilter().run(clients.drop(columns="y"), label="job").summary.classes
    assert max(count.removed / count.rows for count in classes) <= 0.5


def test_swapped_ends_of_a_scale_leave_its_middle_alone():
    random = np.random.default_rng(5)
    table = pd.DataFrame(random.normal(size=(4_000, 6)))
    stars = pd.qcut(table.sum(axis=1) + random.normal(0, 1.2, 4_000), 5, labels=False).to_numpy()
    wrong = (stars % 4 == 0) & (random.random(4_000) < 0.1)
    result = nf.NoiseFilter().run(table.assign(label=np.where(wrong, 4 - stars, stars)))
    flagged = result.scored["is_noise"].to_numpy()
    assert flagged[wrong].mean() > 0.8
    assert flagged[stars % 4 != 0].mean() < 0.02


@pytest.mark.parametrize("label", ["race", "native_country"])
def test_rare_values_of_an_attribute_are_no_noise_out_of_its_common_one(real_data, label):
    people = pd.read_parquet(real_data / "tables" / "adult.parquet").sample(9_000, random_state=0)
    classes = nf.NoiseFilter().run(people.drop(columns="label"), label=label).summary.classes
    assert max(count.removed / count.rows for count in classes if count.rows >= 30) < 0.1


def test_light_noise_is_found_in_a_large_table_whose_classes_overlap():
    planted = nf.add_noise(gaussians([0.5, 0.5], distance=2.6, n_rows=20_000), 0.05)
    found = nf.evaluate(nf.NoiseFilter().run(planted))
    assert found.precision > 0.6 and found.recall > 0.3


@pytest.mark.parametrize(("n_rows", "n_wrong"), [(300, 6), (600, 10), (3_000, 40)])
def test_a_few_wrong_labels_in_one_direction_are_found_where_classes_stand_apart(n_rows, n_wrong):
    table = gaussians([0.5, 0.5], distance=8, n_rows=n_rows)
    wrong = table.index[table["label"] == 0][:n_wrong]
    table.loc[wrong, "label"] = 1
    flagged = nf.NoiseFilter().run(table).noisy.index
    assert set(flagged) <= set(wrong) and len(flagged) > 0.8 * n_wrong
