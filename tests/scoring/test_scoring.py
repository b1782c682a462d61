"""The noise model alone, on the probabilities of simulated learners."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from noisefilter.scoring import fit_noise_model
from noisefilter.scoring.evidence import Evidence
from noisefilter.scoring.pool import Pool, label_loss, log_probabilities


class Table(NamedTuple):
    proba: np.ndarray
    label: np.ndarray
    truth: np.ndarray

    @property
    def wrong(self):
        return self.label != self.truth

    def fit(self, source=None):
        return fit_noise_model(self.proba, self.label, np.ones(len(self.label)), source)

    def scores(self, source=None):
        return self.fit(source).judge(self.proba, self.label, source)[0]


def uniform(n_classes, rate):
    return np.where(np.eye(n_classes), 1 - rate, rate / (n_classes - 1))


def simulate(matrix, distance, n_rows=6_000, prior=None, n_learners=2, error=0.3):
    """Gaussian classes `distance` apart, and learners that err around the ideal probabilities."""
    rng, n_classes = np.random.default_rng(7), len(matrix)
    prior = np.full(n_classes, 1 / n_classes) if prior is None else np.array(prior)
    truth = rng.choice(n_classes, n_rows, p=prior)
    label = (rng.random((n_rows, 1)) > matrix.cumsum(axis=1)[truth, :-1]).sum(axis=1)
    shift = np.broadcast_to(distance, n_classes) / np.sqrt(2)
    features = rng.normal(size=(n_rows, n_classes)) + np.eye(n_classes)[truth] * shift
    ideal = softmax(features * shift - shift**2 / 2 + np.log(prior), axis=1) @ matrix
    errors = error * rng.normal(size=(n_rows, n_learners, n_classes))
    proba = softmax(np.log(ideal + 1e-12)[:, None] + errors, axis=2)
    return Table(proba.astype(np.float32), label.astype(np.int32), truth)


@pytest.fixture(scope="module")
def noisy():
    return simulate(uniform(12, 0.2), distance=5)


@pytest.mark.parametrize("n_classes", [2, 5, 40])
@pytest.mark.parametrize("rate", [0.05, 0.2, 0.35])
def test_uniform_noise_is_measured_and_found(n_classes, rate):
    table = simulate(uniform(n_classes, rate), distance=6)
    model = table.fit()
    assert model.noise_rate == pytest.approx(rate, rel=0.25)
    assert np.mean((table.scores() > 0.5) != table.wrong) < rate / 5
    assert not model.overlap


def test_one_sided_noise_shows_in_the_matrix_on_its_side_only():
    matrix = np.eye(4)
    matrix[0, :2] = 0.7, 0.3
    assert simulate(matrix, distance=5).fit().matrix == pytest.approx(matrix, abs=0.05)


def test_noise_that_passes_each_class_on_to_the_next_is_found():
    matrix = 0.75 * np.eye(5) + 0.25 * np.roll(np.eye(5), 1, axis=1)
    assert simulate(matrix, distance=5).fit().matrix == pytest.approx(matrix, abs=0.06)


def test_a_small_table_with_uneven_noise_is_cleaned():
    matrix = 0.65 * np.eye(6) + 0.35 * np.random.default_rng(1).dirichlet(np.full(6, 0.6), 6)
    table = simulate(matrix, distance=5, n_rows=500)
    assert np.mean((table.scores() > 0.5) != table.wrong) < table.wrong.mean() / 4


def test_learners_that_have_learnt_the_noise_exactly_still_reveal_it():
    table = simulate(uniform(2, 0.2), distance=12, error=0)
    assert np.array_equal(table.scores() > 0.5, table.wrong)


def test_scores_are_calibrated():
    table = simulate(uniform(3, 0.2), distance=3.5, n_rows=30_000)
    score = table.scores()
    band = (4 * score).astype(int)
    gaps = np.bincount(band, score - table.wrong)
    assert np.abs(gaps).sum() / len(score) < 0.04
    assert np.abs(gaps / np.bincount(band))[[0, 3]].max() < 0.1


@pytest.mark.parametrize("n_rows", [300, 20_000])
@pytest.mark.parametrize("n_classes", [2, 9])
@pytest.mark.parametrize("distance", [0, 0.5, 1.5])
def test_overlap_is_not_taken_for_noise(n_rows, n_classes, distance):
    table = simulate(np.eye(n_classes), distance, n_rows)
    assert np.mean(table.scores() > 0.5) <= 0.02
    assert table.fit().overlap


def test_clean_classes_that_stand_apart_show_neither_noise_nor_overlap():
    model = simulate(np.eye(3), distance=5).fit()
    assert model.noise_rate < 0.002
    assert not model.overlap


def test_twin_classes_among_distinct_ones_are_not_noise_on_each_other():
    table = simulate(np.eye(4), distance=[0, 0, 8, 8], prior=[0.3, 0.2, 0.25, 0.25])
    assert np.mean(table.scores() > 0.5) < 0.01


@pytest.mark.parametrize("distance", [0, 1, 2])
def test_a_clean_rare_class_keeps_most_of_its_rows(distance):
    table = simulate(np.eye(2), distance, n_rows=20_000, prior=[0.99, 0.01], n_learners=1)
    assert np.mean(table.scores()[table.label == 1] > 0.5) < 0.5


def test_a_rare_class_that_the_learners_never_find_is_spared():
    table = simulate(np.eye(3), distance=8)
    table.label[:12] = 3
    unseen = table._replace(proba=np.pad(table.proba, [(0, 0), (0, 0), (0, 1)]))
    assert np.mean(unseen.scores()[:12] > 0.5) < 0.5


def test_a_rare_class_swamped_by_noise_is_cleaned():
    table = simulate(uniform(2, 0.2), distance=5, prior=[0.98, 0.02])
    doubted, rare = table.scores() > 0.5, table.label == 1
    assert doubted[rare & table.wrong].mean() > 0.95
    assert doubted[rare & ~table.wrong].mean() < 0.2


def test_a_learner_that_knows_nothing_is_ignored(noisy):
    babble = np.random.default_rng(2).dirichlet(np.ones(12), (len(noisy.label), 1))
    joined = noisy._replace(proba=np.concatenate([noisy.proba, babble], axis=1, dtype=np.float32))
    assert np.mean((joined.scores() > 0.5) != (noisy.scores() > 0.5)) < 0.003


def test_bare_predictions_of_weak_classes_are_not_taken_for_a_plateau():
    table = simulate(np.eye(2), distance=1.5, n_learners=1)
    assert np.mean(table._replace(proba=table.proba.round()).scores() > 0.5) <= 0.02


def test_weights_undo_a_sample_that_favours_a_class():
    matrix = np.array([[0.8, 0.2], [0, 1]])
    table = simulate(matrix, distance=6, n_rows=40_000, prior=[0.7, 0.3])
    kept = (table.label == 1) | (np.arange(40_000) % 5 == 0)
    model = fit_noise_model(
        table.proba[kept], table.label[kept], np.where(table.label, 1, 5.0)[kept]
    )
    assert model.noise_rate == pytest.approx(0.14, abs=0.02)


def test_a_thousand_classes_work():
    table = simulate(uniform(1_000, 0.2), distance=9, n_rows=10_000, n_learners=1)
    assert np.mean((table.scores() > 0.5) != table.wrong) < 0.02


@pytest.mark.parametrize("label", [[0, 1], [0, 0, 0, 2], [1] * 50 + [0]])
@pytest.mark.parametrize("opinion", [[1, 0, 0], [1 / 3] * 3])
def test_a_few_rows_and_learners_without_opinions_put_nothing_in_doubt(label, opinion):
    label = np.array(label, np.int32)
    table = Table(np.tile(np.float32(opinion), (len(label), 1, 1)), label, label)
    assert (table.scores() < 0.5).all()
    assert table.fit().matrix.sum(axis=1) == pytest.approx(1)


def test_wrong_labels_get_the_true_class_as_their_suggestion(noisy):
    _, suggested = noisy.fit().judge(noisy.proba, noisy.label)
    assert np.mean(suggested[noisy.wrong] == noisy.truth[noisy.wrong]) > 0.9


def test_the_suggestion_is_the_given_label_where_the_learners_hardly_prefer_another(noisy):
    proba = np.float32([[[0.5, 0.45] + [0.005] * 10] * 2])
    assert noisy.fit().judge(proba, np.int32([1]))[1] == [1]


def test_unlabelled_rows_get_a_suggestion_and_no_score(noisy):
    score, suggested = noisy.fit().judge(noisy.proba, np.full_like(noisy.label, -1))
    assert np.isnan(score).all()
    assert np.mean(suggested == noisy.truth) > 0.9


@pytest.mark.parametrize("size", [1, 3, 17])
def test_a_rows_score_does_not_depend_on_the_rows_beside_it(noisy, size):
    model = noisy.fit()
    pieces = [slice(start, start + size) for start in range(0, 255, size)]
    apart = np.concatenate([model.judge(noisy.proba[at], noisy.label[at])[0] for at in pieces])
    assert np.array_equal(apart, model.judge(noisy.proba, noisy.label)[0][:255])


def test_the_model_is_the_same_on_one_thread_and_after_pickling(noisy):
    with threadpool_limits(1):
        model = pickle.loads(pickle.dumps(noisy.fit()))
    assert np.array_equal(model.judge(noisy.proba, noisy.label)[0], noisy.scores())


def test_the_gradient_of_the_likelihood_matches_finite_differences():
    table = simulate(uniform(3, 0.2), distance=3, n_rows=200)
    logs, chance = log_probabilities(table.proba), uniform(3, 0.1)[:, table.label]

    def loss(point):
        return label_loss(Pool(point[:2], point[2:]), logs, chance, 1.0 + table.label)

    point = np.array([0.5, 1.5, 0.3, -0.2, 0.1])
    numeric = approx_fprime(point, lambda at: loss(at)[0], 1e-3)
    assert loss(point)[1] == pytest.approx(numeric, rel=0.02, abs=0.2)


def test_sure_counts_match_a_count_by_hand():
    table = simulate(uniform(3, 0.2), distance=3, n_rows=900)
    disputes = Evidence.measure(table.proba, table.label, np.ones(900)).disputes
    by_hand = np.zeros((3, 3))
    for predicted in range(3):
        rows = np.flatnonzero(disputes.proba.argmax(axis=0) == predicted)
        rank = (disputes.proba[predicted, rows].argsort().argsort() + 0.5) / len(rows)
        by_hand[predicted] = np.bincount(table.label[rows], 7 / 4 * rank**3)
    counts, disputed = disputes.counts(3), by_hand * (1 - np.eye(3))
    assert counts.predicted == pytest.approx(by_hand.sum(axis=1), rel=0.01)
    assert counts.leaving == pytest.approx(disputed.sum(axis=1), rel=0.01)
    assert counts.entering == pytest.approx(disputed.sum(axis=0), rel=0.01)
    pairs = disputes.rival, disputes.label
    assert counts.in_pair == pytest.approx(by_hand[pairs], rel=0.01)
    assert disputes.reversed(counts.in_pair) == pytest.approx(by_hand.T[pairs], rel=0.01)


def test_noise_lies_as_deep_in_a_class_as_its_other_rows_and_overlap_at_its_edge():
    noise, overlap = simulate(uniform(3, 0.2), distance=8), simulate(np.eye(3), distance=3)
    deep, shallow = (
        Evidence.measure(table.proba, table.label, np.ones(6_000)).figures["depth"]
        for table in (noise, overlap)
    )
    assert np.abs(deep).max() < 0.15
    assert shallow.max() < -1


def two_groups(rare_share, in_rare, in_common, n_rows=20_000):
    """An event whose chance is known exactly, in a rare group and in the common one."""
    rng = np.random.default_rng(3)
    chance = np.where(rng.random(n_rows) < rare_share, in_rare, in_common)
    label = (rng.random(n_rows) < chance).astype(np.int32)
    logits = np.log(np.c_[1 - chance, chance] + 1e-3)[:, None] + rng.normal(0, 0.1, (n_rows, 2, 2))
    return Table(softmax(logits, axis=2).astype(np.float32), label, label)


@pytest.mark.parametrize(
    "shape", [(0.002, 1, 0.001), (0.01, 0.95, 0.006), (0.03, 0.98, 0.08), (0.05, 0.99, 0.3)]
)
def test_a_trickle_into_a_rare_class_is_taken_for_chance_and_reported(shape):
    table = two_groups(*shape)
    assert np.mean(table.scores()[table.label == 1] > 0.5) < 0.1
    assert table.fit().overlap


def test_mistakes_on_hard_rows_of_distinct_classes_are_found():
    rng, n_rows = np.random.default_rng(4), 8_000
    truth = rng.integers(8, size=n_rows)
    own = np.eye(8)[truth]
    confusion = rng.dirichlet(np.full(8, 0.3), n_rows) * (1 - own)
    confusion *= rng.beta(1.3, 4, (n_rows, 1)) * 0.9 / confusion.sum(axis=1, keepdims=True)
    chances = confusion + own * (1 - confusion.sum(axis=1, keepdims=True))
    label = (rng.random((n_rows, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    learnt = 0.4 * chances + 0.6 * (0.78 * own + 0.22 / 7 * (1 - own))
    proba = softmax(np.log(learnt)[:, None] + rng.normal(0, 0.3, (n_rows, 2, 8)), axis=2)
    table = Table(proba.astype(np.float32), label, truth)
    assert np.mean((table.scores() > 0.5) != table.wrong) < table.wrong.mean() / 4


def test_the_share_flagged_moves_by_small_steps_as_the_classes_part():
    tables = (simulate(uniform(2, 0.2), distance) for distance in np.linspace(0.5, 3.5, 31))
    shares = [np.mean(table.scores() > 0.5) for table in tables]
    assert shares[0] < 0.01 and shares[-1] > 0.15
    assert np.abs(np.diff(shares)).max() < 0.05


@pytest.mark.parametrize("distance", [1, 30])
def test_scores_rank_the_rows_and_are_never_0_or_1(distance):
    table = simulate(uniform(2, 0.03), distance)
    score = table.scores()
    assert score.min() > 0 and score.max() < 1
    assert np.median(score[table.wrong]) > np.quantile(score[~table.wrong], 0.7)


def test_a_pair_that_the_sample_lacks_is_judged_and_a_class_that_it_lacks_is_kept(noisy):
    in_pair, in_class = (noisy.truth == 0) & (noisy.label == 1), noisy.label == 11
    seen = ~in_class & ~((noisy.proba.mean(axis=1)[:, 0] > 0.03) & (noisy.label == 1))
    flagged = Table(*(part[seen] for part in noisy)).fit().judge(noisy.proba, noisy.label)[0] > 0.5
    assert flagged[in_pair].mean() > 0.7
    assert not flagged[in_class].any()


def by_sources(rates, distance=3.0):
    table, rng = simulate(uniform(2, np.mean(rates)), distance), np.random.default_rng(5)
    source = rng.integers(len(rates), size=len(table.label))
    flipped = rng.random(len(source)) < np.array(rates)[source]
    return table._replace(label=table.truth ^ flipped), source


def test_a_careless_source_is_found_and_the_others_are_spared():
    table, source = by_sources([0.5, 0, 0, 0, 0])
    assert table.fit(source).source_rates == pytest.approx([0.5, 0, 0, 0, 0], abs=0.07)
    flagged = table.scores(source) > 0.5
    assert flagged[table.wrong].mean() > 0.8
    assert flagged[source > 0].mean() < 0.01


def test_sources_that_differ_by_chance_alone_get_the_common_rate():
    table, source = by_sources([0.15] * 200)
    assert np.ptp(table.fit(source).source_rates) < 0.05


def test_a_source_that_saw_only_a_rare_class_is_not_careless():
    table = simulate(np.eye(2), distance=1.5, prior=[0.9, 0.1])
    assert np.mean(table.scores(table.label)[table.label == 1] > 0.5) < 0.02


def test_rows_of_an_unknown_source_are_scored_as_without_one():
    table, source = by_sources([0.4, 0])
    model = table.fit(source)
    for unknown in -1, 7:
        score, _ = model.judge(table.proba, table.label, np.full_like(source, unknown))
        assert score == pytest.approx(table.scores())
