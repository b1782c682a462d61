import datetime

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from tables import as_frame, assert_same_verdicts, blobs, probabilities
from texts import texts

import noisefilter as nf
from noisefilter.learners.adapters import estimators, scikit


def accuracy(estimator, data, **options):
    [found] = nf.EnsembleFilter([estimator]).run(data, **options).summary.accuracy.values()
    return found


def reading(*transformers):
    return make_pipeline(make_column_transformer(*transformers), LogisticRegression())


def mixed():
    """Only x1 tells the class. It is the fourth column, after an id and strings, and has gaps."""
    data = blobs((200, 200), gap=9).assign(x0=0.0)
    data.insert(0, "id", np.arange(400))
    data.insert(1, "city", ["a", "b", "c", None] * 100)
    data.loc[::100, "x1"] = [np.nan, np.inf, np.nan, np.nan]
    return data


@pytest.mark.parametrize(
    "labels",
    [[1, 2, 3], ["b", "a", "c"], [0.5, 0, 2], [datetime.date(2020, 1, n) for n in (3, 1, 2)]],
)
def test_a_class_weight_goes_to_the_label_that_it_names(labels):
    data = blobs(gap=0.5)
    data["label"] = [labels[number] for number in data.label]
    model = nf.train(LogisticRegression(class_weight={labels[0]: 1000}), data)
    assert (model.predict(data).prediction == labels[0]).mean() > 0.95


def test_a_class_weight_may_name_a_class_that_a_fold_lacks():
    assert accuracy(LogisticRegression(class_weight={1: 2}), blobs((100, 1, 100))) > 0.95


def test_xgboost_takes_any_labels_and_a_fold_that_lacks_one():
    xgboost = pytest.importorskip("xgboost")
    data = blobs((100, 1, 100)).assign(city="a", label=lambda rows: rows.label.map("c{}".format))
    assert accuracy(xgboost.XGBClassifier(n_estimators=5, n_jobs=1), data) > 0.95


@pytest.mark.parametrize("column", ["x1", 3])
def test_a_column_transformer_finds_its_column(column):
    voter = reading(("passthrough", [column]), (OneHotEncoder(), ["city"]))
    assert accuracy(voter, mixed()) > 0.97
    predicted = nf.train(voter, mixed()).predict(mixed().drop(columns="id"))
    assert (predicted.prediction == predicted.label).mean() > 0.97


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(FunctionTransformer(lambda rows: rows[["x1"]]), LogisticRegression()),
        make_pipeline(FunctionTransformer(lambda rows: rows[:, 1:2]), LogisticRegression()),
        HistGradientBoostingClassifier(max_iter=5),
    ],
)
def test_an_estimator_that_cannot_read_strings_or_gaps_still_votes(estimator):
    assert accuracy(estimator, mixed()) > 0.97


def test_digits_in_strings_stay_categories_for_a_plain_estimator():
    data = blobs().assign(code=lambda rows: rows.label.map({0: "1", 1: "2", 2: "3"}))
    data["label"] %= 2
    assert accuracy(LogisticRegression(), data, features="code") == 1


def test_an_estimator_of_ones_own_sees_the_table_as_it_is():
    seen = []

    class Spy(BaseEstimator):
        def fit(self, features, label):
            seen.append((list(features), features.x1.isna().sum(), set(features.city), set(label)))
            return self

        def predict(self, features):
            return np.where(features.x1 > 3, "yes", "no")

    data = mixed().dropna(subset="city").replace({"label": {0: "no", 1: "yes"}})
    model = nf.train(Spy(), data)
    assert seen == [(["city", "x0", "x1", "x2", "x3"], 3, set("abc"), {"no", "yes"})]
    assert (model.predict(data).prediction == data.label).mean() > 0.97


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(TfidfVectorizer(), LogisticRegression()),
        reading((TfidfVectorizer(), "text")),
        LinearSVC(),
        GaussianNB(),
    ],
)
def test_text_reaches_a_vectorizer_as_strings_and_others_as_numbers(estimator):
    data = texts(300).assign(size=np.random.default_rng(1).random(300))
    data.loc[::100, "text"] = None
    assert accuracy(estimator, data) > 0.95


def test_a_failing_estimator_gives_its_cause():
    with pytest.raises(nf.InputError, match=r"Pipeline could not be fitted.*KeyError|not.*column"):
        accuracy(reading(("passthrough", ["misspelt"])), blobs())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_liblinear_does_not_depend_on_the_threads():
    voter, data = [LinearSVC(dual=True, C=100, max_iter=200)], blobs((1000, 1000), gap=1)
    assert_same_verdicts(*(nf.EnsembleFilter(voter, n_jobs=n).run(data) for n in (1, None)))


def test_large_models_are_fitted_on_shares_of_the_rows(monkeypatch):
    monkeypatch.setattr(scikit, "SAMPLE_BYTES", 100_000)
    monkeypatch.setattr(scikit, "MAX_MODEL_BYTES", 300_000)
    data = blobs((5000, 5000))
    [models] = nf.train(KNeighborsClassifier(), data)._classifier.predictor.by_fold
    sizes = list(map(estimators.pickled_bytes, models))
    assert len(sizes) > 1
    assert max(sizes) < 110_000
    assert sum(sizes) < 310_000
    assert (
        probabilities([KNeighborsClassifier()], data)[:, 0].argmax(1) == data.label
    ).mean() > 0.98

    monkeypatch.setattr(scikit, "SAMPLE_BYTES", 1_000)
    with pytest.raises(nf.InputError, match="make it smaller"):
        nf.train(KNeighborsClassifier(), data)


def test_a_pipeline_gives_the_same_verdicts_on_executors(spark, distributed):
    noise_filter = nf.EnsembleFilter([reading((TfidfVectorizer(), "text"))], n_folds=2)
    with noise_filter.run(as_frame(spark, texts(200))) as result:
        assert_same_verdicts(result, noise_filter.run(texts(200)))
