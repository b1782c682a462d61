import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator
from tables import blobs, matrix, noisy_blobs
from texts import noisy_texts

import noisefilter as nf
from noisefilter.sklearn import FilteredClassifier

QUICK = nf.EnsembleFilter([nf.LogisticRegression()], vote="likely_wrong(0.5)")
DATA = noisy_blobs(rate=0.2)
X, Y = matrix(DATA), DATA.label.to_numpy()


def tree():
    return DecisionTreeClassifier(random_state=0)


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    check_estimator(FilteredClassifier(LogisticRegression(), QUICK))


@pytest.mark.parametrize("action", ["drop", "relabel", "weight"])
def test_each_action_mends_a_classifier_that_learns_wrong_labels(action):
    learner = make_pipeline(StandardScaler(), tree().set_params(min_weight_fraction_leaf=0.001))
    model, test = FilteredClassifier(learner, action=action).fit(X, Y), blobs(seed=1)
    assert model.score(matrix(test), test.label) > 0.95
    assert clone(learner).fit(X, Y).score(matrix(test), test.label) < 0.85
    assert model.summary_.n_noisy == model.verdicts_.is_noise.sum() > 100
    assert (DATA.label == Y).all()


@pytest.mark.parametrize("form", [list, sparse.coo_array, lambda _: DATA.iloc[:, :4]])
def test_the_classifier_gets_the_kept_rows_and_their_weights(form):
    weight, labels = np.arange(600.0), np.array(list("abc"))[Y]
    model = FilteredClassifier(tree(), QUICK).fit(form(X), labels, sample_weight=weight)
    kept = ~model.verdicts_.is_noise.to_numpy(bool)
    assert model.estimator_.tree_.weighted_n_node_samples[0] == weight[kept].sum()
    assert set(model.predict(form(X))) == set("abc")


@pytest.mark.parametrize("form", [list, lambda column: column])
def test_it_wraps_a_pipeline_that_reads_texts(form):
    data = noisy_texts(rate=0.2)
    model = FilteredClassifier(make_pipeline(TfidfVectorizer(), KNeighborsClassifier(1)))
    assert model.fit(form(data.text), data.label).score(form(data.text), data.true_label) > 0.97


def test_a_search_tunes_the_filter_and_tells_whether_cleaning_helps():
    filtered = FilteredClassifier(tree(), nf.HomogeneousFilter(n_trees=10, max_depth=3))
    votes = ["majority", "likely_wrong(1)"]
    grid = [{"model": [tree()]}, {"model__noise_filter__vote": votes}]
    search = GridSearchCV(Pipeline([("model", filtered)]), grid, cv=2).fit(X, Y)
    unfiltered, by_majority, removing_nothing = search.cv_results_["mean_test_score"]
    assert by_majority > unfiltered + 0.05
    assert removing_nothing == unfiltered
    assert search.best_estimator_[0].noise_filter.learners == [nf.RandomForest(10, 3)]
    assert filtered.noise_filter.vote is nf.majority


def test_groups_reach_the_filter():
    with pytest.raises(nf.InputError, match="only 2 groups"):
        FilteredClassifier(tree()).fit(X, Y, groups=np.arange(600) % 2)


@pytest.mark.parametrize(
    "model, message",
    [
        (FilteredClassifier(tree(), action="remove"), "action must be one of"),
        (FilteredClassifier(tree(), "hme"), "must be a filter"),
        (FilteredClassifier(KNeighborsClassifier(), action="weight"), "takes no sample_weight"),
    ],
)
def test_bad_settings_are_refused(model, message):
    with pytest.raises(nf.InputError, match=message):
        model.fit(X, Y)
