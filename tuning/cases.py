"""Cases to learn from: a table, labels with known mistakes, and out-of-fold probabilities."""

from functools import partial
from typing import NamedTuple

import numpy as np
import tables
from scipy.optimize import brentq

import noisefilter as nf

SEED = 15
FEWEST_ROWS, MOST_ROWS = 120, 14_000
FAMILIES = {
    "public": 20, "texts": 3, "clusters": 11, "rare_class": 3, "bands": 4, "rule": 4, "outcome": 6,
    "partly_visible_event": 5,
}  # fmt: skip
NOISES = {"uniform": 6, "one_sided": 3, "by_class": 3, "hard": 4, "crowd": 4}
NOISY_CASES = {"outcome": 1, "partly_visible_event": 0}  # and 3 for the other families
# The cheap pair stands in for most runs, so that there can be many tables.
CHEAP = [nf.RandomForest(40, None, min_samples_leaf=10), nf.LogisticRegression(l2=60)]
FILTERS = {
    nf.NoiseFilter: 3,
    partial(nf.EnsembleFilter, CHEAP): 6,
    partial(nf.HomogeneousFilter, n_trees=40): 1,
}
WEAK_FOREST = partial(nf.EnsembleFilter, [nf.RandomForest(20, 6, min_samples_leaf=5)], n_folds=2)


class Case(NamedTuple):
    family: str
    noise: str
    proba: np.ndarray
    label: np.ndarray
    truth: np.ndarray


def cases_of_table(number, folder):
    """One table with its right labels, and with a few kinds of noise."""
    random = np.random.default_rng([SEED, number])
    [family], [make_filter] = _draw(random, FAMILIES), _draw(random, FILTERS)
    n_rows = int(tables.log_uniform(random, FEWEST_ROWS, MOST_ROWS))
    make_table = getattr(tables, family)
    if family in ("public", "texts"):
        make_table = partial(make_table, folder=folder)
    features, truth = make_table(random, n_rows * (3 if family == "partly_visible_event" else 1))
    truth = np.unique(truth, return_inverse=True)[1]
    if not truth.any():
        return []
    make_filter = nf.NoiseFilter if family == "texts" else make_filter

    clean = Case(family, "none", out_of_fold(make_filter, features, truth), truth, truth)
    weak = family != "texts" and random.random() < 0.6
    opinion = (out_of_fold(WEAK_FOREST, features, truth) if weak else clean.proba).mean(axis=1)
    cases = [clean]
    for noise in _draw(random, NOISES, NOISY_CASES.get(family, 3)):
        label = plant(random, noise, truth, opinion)
        if len(np.unique(label)) == truth.max() + 1:
            proba = out_of_fold(make_filter, features, label)
            cases.append(Case(family, noise, proba, label, truth))
    return cases


def out_of_fold(make_filter, features, label):
    """Rows × learners × classes."""
    seen = []

    def record(ballots):
        seen.append((ballots.row, ballots.proba.copy()))
        return ballots.label < 0

    make_filter(vote=record, n_jobs=1).run(features.assign(label=label), features=[*features])
    proba = np.empty((len(label), *seen[-1][1].shape[1:]), np.float32)
    for rows, piece in seen:  # the first is a trial of the vote, on rows that come again
        proba[rows[rows < len(label)]] = piece[rows < len(label)]
    return proba


def plant(random, noise, truth, opinion):
    """Labels with mistakes. `opinion` is a learner's, and stands in for what confuses a person."""
    n_classes = truth.max() + 1
    is_other = ~np.eye(n_classes, dtype=bool)
    confusing = (opinion + 0.01 / n_classes) * is_other[truth]
    doubt, highest = confusing.sum(axis=1), 0.45 if n_classes > 2 else 0.32
    habits = random.gamma(random.choice([0.6, 3]), size=is_other.shape) * is_other + 1e-9
    by_class = random.uniform(0.4, 1.6, n_classes)[truth]
    match noise:
        case "uniform":
            chance, towards = random.uniform(0.07, highest**0.5) ** 2, is_other[truth]
        case "one_sided":
            moved = (truth % 2 == random.integers(2)) & ((truth < n_classes - 1) | (n_classes == 2))
            chance = moved * random.uniform(0.1, 0.38)
            towards = np.eye(n_classes)[(truth + 1) % n_classes]
        case "by_class":
            similar = np.eye(n_classes)[truth].T @ confusing
            chance = np.minimum(random.uniform(0.04, 0.8 * highest) * by_class, highest)
            towards = (habits * similar ** random.choice([0.01, 1, 2]))[truth]
        case "hard":
            rate = random.uniform(0.05, 0.6 * highest)
            chance, towards = _scaled(doubt ** random.uniform(0.6, 1.2), rate, 0.9), confusing
        case "crowd":
            rate = random.uniform(0.08, highest)
            chance = _scaled(doubt ** random.uniform(0.3, 0.7) * by_class, rate, 1.7 * highest)
            towards = confusing**0.7 * habits[truth]
    bounds = towards.cumsum(axis=1)
    other = (random.random((len(truth), 1)) * bounds[:, -1:] > bounds).sum(axis=1)
    return np.where(random.random(len(truth)) < chance, other, truth)


def _scaled(odds, mean, highest):
    factor = brentq(lambda factor: np.minimum(factor * odds, highest).mean() - mean, 0, 1e9)
    return np.minimum(factor * odds, highest)


def _draw(random, odds, count=1):
    chances = np.array(list(odds.values())) / sum(odds.values())
    return [list(odds)[at] for at in random.choice(len(odds), count, replace=False, p=chances)]
