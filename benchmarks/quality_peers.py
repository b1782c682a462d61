"""What cleanlab and scikit-learn flag. They take most of the time, so their results are kept."""

import joblib
import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearnex.ensemble import RandomForestClassifier


def cached(folder, function, *arguments):
    """The function's result, kept in `folder` under a hash of its arguments."""
    if folder is None:
        return function(*arguments)
    path = folder / f"{function.__name__}-{joblib.hash(arguments)}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, function(*arguments))
    return np.load(path)


def cleanlab(case, cache):
    """Which rows it flags, and how much it doubts each."""
    label, proba = probabilities(case, cache)
    return find_label_issues(label, proba, n_jobs=1), 1 - get_label_quality_scores(label, proba)


def probabilities(case, cache):
    """What cleanlab is given: the labels numbered without gaps, and out-of-fold probabilities."""
    label = np.unique(case.label, return_inverse=True)[1]
    if case.is_probabilities:
        return label, case.features.to_numpy(float)
    if case.is_text:
        texts = case.features["text"].tolist()
        return label, cached(cache, text_probabilities, texts, label, case.seed)
    return label, cached(cache, forest_probabilities, case.numbers, label, case.seed)


def forest_probabilities(numbers, label, seed):
    forest = RandomForestClassifier(min_samples_leaf=3, random_state=seed)
    return _out_of_fold(forest, numbers, label, seed)


def text_probabilities(texts, label, seed):
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=3, sublinear_tf=True)
    numbers = hstack([words.fit_transform(texts), letters.fit_transform(texts)], "csr")
    return _out_of_fold(LogisticRegression(), numbers, label, seed)


def _out_of_fold(learner, numbers, label, seed):
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    return cross_val_predict(learner, numbers, label, cv=folds, method="predict_proba")


def published_disagreements(numbers, label):
    """Where each of the three voters of HTE-BD errs, with the authors' settings."""
    voters = [
        RandomForestClassifier(100, max_depth=10, max_features=None, random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression()),
        KNeighborsClassifier(1),
    ]
    folds = KFold(4, shuffle=True, random_state=0)
    return np.column_stack(
        [cross_val_predict(v, numbers, label, cv=folds) != label for v in voters]
    )
