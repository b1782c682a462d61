"""Other libraries doing the same work in memory, with our settings and cores."""

from __future__ import annotations

import os
import time
from functools import partial
from math import exp, isqrt

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

CORES = os.cpu_count()
FOLDS = KFold(4, shuffle=True, random_state=0)


def forests(n_trees, n_rows, n_features, all_features):
    """With `all_features`, the bootstrap is full too; otherwise it has at most 100,000 draws."""
    from lightgbm import LGBMClassifier
    from sklearnex.ensemble import RandomForestClassifier
    from xgboost import XGBClassifier

    draws = 1.0 if all_features else min(100_000 / (0.75 * n_rows), 1.0)
    distinct = 1 - exp(-draws)  # the boosting libraries sample without replacement
    tried = n_features if all_features else isqrt(n_features)
    share = min((tried + 0.01) / n_features, 1.0)
    common = {"max_depth": 10, "n_jobs": CORES, "random_state": 0}
    return {
        "oneDAL": RandomForestClassifier(
            n_trees, max_features=tried, max_samples=draws, max_bins=32, **common
        ),
        "XGBoost": XGBClassifier(
            n_estimators=1, num_parallel_tree=n_trees, learning_rate=1, subsample=distinct,
            colsample_bynode=share, max_bin=32, reg_lambda=1e-5, min_child_weight=1e-3, **common,
        ),
        "LightGBM": LGBMClassifier(
            boosting_type="rf", num_leaves=1024, n_estimators=n_trees, max_bin=32,
            subsample=distinct, subsample_freq=1,
            feature_fraction_bynode=share, min_child_samples=1, verbose=-1, **common,
        ),
    }  # fmt: skip


def promising_forests(features, label, all_features):
    """All but those that are over twice as slow as the fastest, on ten trees and one fold."""
    seconds, quarter = {}, len(label) // 4
    for name, forest in forests(10, *features.shape, all_features).items():
        start = time.perf_counter()
        forest.fit(features[quarter:], label[quarter:]).predict(features[:quarter])
        seconds[name] = time.perf_counter() - start
    return {
        name: partial(k_fold, forest)
        for name, forest in forests(100, *features.shape, all_features).items()
        if seconds[name] < 2 * min(seconds.values())
    }


def k_fold(classifier, features, label):
    return cross_val_predict(classifier, features, label, cv=FOLDS) != label


def faiss_neighbors(features, label):
    import faiss

    points = np.ascontiguousarray(scale(features), np.float32)
    _, nearest = faiss.knn(points, points, 2)
    other = np.where(nearest[:, 0] == np.arange(len(label)), nearest[:, 1], nearest[:, 0])
    return label[other] != label


def cleanlab_boosting(features, label):
    from cleanlab.filter import find_label_issues

    boosting = HistGradientBoostingClassifier(random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(boosting, features, label, cv=folds, method="predict_proba")
    return find_label_issues(label, proba, n_jobs=1)  # its processes cost more than they save
