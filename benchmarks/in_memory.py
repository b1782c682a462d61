"""Filters and learners on pandas, against the fastest peers."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
import peers
from generated import Shape, documents, f1, ruled, table
from harness import Comparison, Timing, measure, once
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

import noisefilter as nf
from noisefilter.data.vectors import from_matrix


def ours(noise_filter, frame):
    result = noise_filter.run(frame)
    len(result.clean)
    return lambda: nf.evaluate(result).f1


def as_arrays(frame):
    features = frame.drop(columns=["label", "true_label"])
    text = features.select_dtypes(exclude="number")
    features = features.assign(**{name: pd.factorize(text[name])[0] for name in text})
    wrong = (frame.label != frame.true_label).to_numpy()
    return np.ascontiguousarray(features, float), pd.factorize(frame.label, sort=True)[0], wrong


def theirs(find, features, label, wrong):
    return partial(f1, find(features, label), wrong)


def against_fastest(work, noise_filter, frame, finders, target=None, arrays=None):
    arrays = arrays or as_arrays(frame)
    mine = measure(partial(ours, noise_filter, frame))
    timings = {name: measure(partial(theirs, find, *arrays)) for name, find in finders.items()}
    fastest = min(timings, key=lambda name: timings[name].seconds)
    return Comparison(work, mine, fastest, timings[fastest], target)


def forest(shape, all_features=False, target=3):
    frame = table(shape)
    settings = {"max_features": None, "max_samples": None} if all_features else {}
    noise_filter = nf.HomogeneousFilter(protect_classes=False, **settings)
    finders = peers.promising_forests(*as_arrays(frame)[:2], all_features)
    work = f"HME-BD{', all features, full bootstrap' * all_features}, {shape}"
    yield against_fastest(work, noise_filter, frame, finders, target)


def messy_forest(n_rows):
    frame = table(Shape(n_rows))
    for name in frame.columns[:8]:
        frame[name] = "band " + pd.qcut(frame[name], 12, labels=False).astype(str)
    numbers = frame.columns[8:28]
    frame[numbers] = frame[numbers].mask(np.random.default_rng(0).random((n_rows, 20)) < 0.1)
    finders = peers.promising_forests(*as_arrays(frame)[:2], all_features=False)
    work = f"HME-BD, {n_rows:,} × 28, strings and missing values"
    yield against_fastest(work, nf.HomogeneousFilter(protect_classes=False), frame, finders)


def hashed_words(n_rows):
    """As a table, and as the arrays that a peer takes."""
    words, label, true = documents(n_rows)
    hashed = np.random.default_rng(0).permutation(2**18).astype(np.int32)[words].ravel()
    counts = sparse.csr_matrix(
        (np.ones(words.size), hashed, np.arange(n_rows + 1) * 50), (n_rows, 2**18)
    )
    counts.sum_duplicates()
    column = pd.arrays.ArrowExtensionArray(from_matrix(counts))
    frame = pd.DataFrame({"features": column, "label": label, "true_label": true})
    return frame, (counts, label, label != true)


def sparse_words(n_rows):
    frame, arrays = hashed_words(n_rows)
    finders = {
        "XGBoost": partial(peers.k_fold, peers.forests(100, n_rows, 2**18, False)["XGBoost"])
    }
    work = f"HME-BD, {n_rows:,} × 2^18 sparse"
    noise_filter = nf.HomogeneousFilter(protect_classes=False)
    yield against_fastest(work, noise_filter, frame, finders, arrays=arrays)


def neighbors(shape):
    noise_filter = nf.NeighborFilter(exact=True, protect_classes=False)
    finders = {"faiss.knn": peers.faiss_neighbors}
    yield against_fastest(f"ENN-BD, exact, {shape}", noise_filter, table(shape), finders, 4)


def logistic(shape):
    noise_filter = nf.EnsembleFilter([nf.LogisticRegression()], protect_classes=False)
    finders = {"scikit-learn": lambda x, y: peers.k_fold(LogisticRegression(), scale(x), y)}
    yield against_fastest(f"Logistic regression, {shape}", noise_filter, table(shape), finders)


def cleanlab_lightgbm(features, label):
    from cleanlab.filter import find_label_issues
    from lightgbm import LGBMClassifier

    boosting = LGBMClassifier(n_jobs=peers.CORES, verbose=-1, random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(boosting, features, label, cv=folds, method="predict_proba")
    return find_label_issues(label, proba, n_jobs=1)


def noise_filter(n_rows, rule=None):
    """Quality is the percentage of wrong decisions here, since fewer mistakes is the aim."""
    frame = ruled(rule, n_rows) if rule else table(Shape(n_rows))
    features, label, wrong = as_arrays(frame)

    def mine():
        result = nf.NoiseFilter().run(frame)
        len(result.clean)
        return lambda: 100 * np.mean(result.scored.is_noise != wrong)

    def cleanlab():
        flagged = cleanlab_lightgbm(features, label)
        return lambda: 100 * np.mean(flagged != wrong)

    work = f"NoiseFilter, {n_rows:,} rows of {rule or 'clusters'} (% wrong decisions)"
    yield Comparison(work, measure(mine), "cleanlab, LightGBM", measure(cleanlab), 3)


def sparse_noise_filter(n_rows):
    frame, _ = hashed_words(n_rows)
    mine, paper = (
        measure(partial(ours, f(), frame)) for f in (nf.NoiseFilter, nf.HomogeneousFilter)
    )
    yield Comparison(f"NoiseFilter, {n_rows:,} × 2^18 sparse", mine, "our HME-BD", paper, 0.67)


def noise_filter_on_tables(folder):
    mine, cleanlab = [], []
    for path in sorted(folder.glob("tables/*.parquet")):
        frame = nf.add_noise(pd.read_parquet(path), 0.1)
        mine.append(once(partial(ours, nf.NoiseFilter(), frame)))
        cleanlab.append(once(partial(theirs, peers.cleanlab_boosting, *as_arrays(frame))))
    work = f"NoiseFilter, {len(mine)} real tables, 10% noise"
    yield Comparison(work, total(mine), "cleanlab, boosting", total(cleanlab), 2)


def total(timings):
    seconds, quality, peak = zip(*(vars(timing).values() for timing in timings), strict=True)
    return Timing(sum(seconds), np.mean(quality), max(peak))
