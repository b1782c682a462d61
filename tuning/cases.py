"""Cases to learn from: a table, labels with known mistakes, and out-of-fold probabilities."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import tables
from scipy.optimize import brentq
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.tree import DecisionTreeClassifier

import noisefilter as nf

SEED = 15
FAMILIES = {
    "public": 20, "texts": 3, "clusters": 11, "rare_class": 3, "bands": 4, "rule": 4, "outcome": 6,
    "partly_visible_event": 5,
}  # fmt: skip
NOISES = {"uniform": 6, "one_sided": 3, "by_class": 3, "hard": 4, "crowd": 4}
# Three for the other families.
NOISY_CASES = {"outcome": 1, "partly_visible_event": 0, "attribute": 0, "skewed_outcome": 0}
CHEAP = [nf.RandomForest(40, None, min_samples_leaf=10), nf.LogisticRegression(l2=60)]
DEFAULT_FILTER = {nf.NoiseFilter: 1}
ANY_FILTER = {
    nf.NoiseFilter: 3,
    partial(nf.EnsembleFilter, CHEAP): 6,
    partial(nf.HomogeneousFilter, n_trees=40): 1,
}
WEAK_FOREST = partial(nf.EnsembleFilter, [nf.RandomForest(20, 6, min_samples_leaf=5)], n_folds=2)


class Recipe(NamedTuple):
    """How to draw some tables. The dictionaries hold odds."""

    n_tables: int
    rows: tuple[int, int]
    filters: dict = DEFAULT_FILTER
    families: dict = FAMILIES | {"segments": 14, "texts": 4}
    noises: dict = NOISES | {"rules": 1.5, "one_sided": 4}


RECIPES = [
    Recipe(1_180, (120, 14_000), ANY_FILTER, FAMILIES, NOISES),
    Recipe(1_300, (200, 2_000)),
    Recipe(600, (2_000, 50_000)),
    Recipe(400, (400, 20_000), families={"attribute": 1, "skewed_outcome": 1}),
]
RECIPE_OF_TABLE = [recipe for recipe in RECIPES for _ in range(recipe.n_tables)]


class Case(NamedTuple):
    family: str
    noise: str
    proba: np.ndarray
    label: np.ndarray
    truth: np.ndarray


def cases_of_table(number, folder):
    """One table with its right labels, and with a few kinds of noise."""
    random, recipe = np.random.default_rng([SEED, number]), RECIPE_OF_TABLE[number]
    [family], [make_filter] = _draw(random, recipe.families), _draw(random, recipe.filters)
    n_rows = int(tables.log_uniform(random, *recipe.rows))
    make_table = getattr(tables, family)
    if family in ("public", "segments", "attribute", "texts"):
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
    for noise in _draw(random, recipe.noises, NOISY_CASES.get(family, 3)):
        if noise == "rules":
            label = by_rules(random, features, truth)
        else:
            label = plant(random, noise, truth, opinion)
        if len(np.unique(label)) == truth.max() + 1 and np.mean(label == truth) > 0.45:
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


def by_rules(random, features, truth):
    """A few thresholds or keywords label most rows, and the others get their right label."""
    if "text" in features:
        numbers = CountVectorizer(binary=True, max_features=500).fit_transform(features["text"])
    else:
        numbers = pd.get_dummies(features)
    n_rules = int((truth.max() + 1) * random.uniform(1.5, 5))
    rules = DecisionTreeClassifier(max_leaf_nodes=n_rules, max_features=0.3, random_state=SEED)
    by_rule = random.random(len(truth)) < random.uniform(0.6, 1.2)
    return np.where(by_rule, rules.fit(numbers, truth).predict(numbers), truth)


def _scaled(odds, mean, highest):
    factor = brentq(lambda factor: np.minimum(factor * odds, highest).mean() - mean, 0, 1e9)
    return np.minimum(factor * odds, highest)


def _draw(random, odds, count=1):
    chances = np.array(list(odds.values())) / sum(odds.values())
    return [list(odds)[at] for at in random.choice(len(odds), count, replace=False, p=chances)]
