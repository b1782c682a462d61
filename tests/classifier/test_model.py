import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier
from tables import blobs, matrix

import noisefilter as nf

BAGGED = [nf.BaggedTrees(40), nf.RandomFerns(100, 6)]
LEARNERS = [*BAGGED, nf.RandomForest(20), nf.LogisticRegression(), nf.NearestNeighbors(3)]
STORED = Path(__file__).parents[1] / "stored_models"


def animals(n_rows=900, seed=0):
    data = blobs((n_rows // 3,) * 3, gap=3, seed=seed)
    coat = np.where(data.x3 > 0, "plain", "spotted")
    return data.assign(coat=coat, label=data.label.map({0: "cat", 1: "dog", 2: "eel"}))


@pytest.mark.parametrize("learner", [*LEARNERS, DecisionTreeClassifier(max_depth=4)], ids=str)
def test_every_learner_is_a_classifier(learner):
    model, test = nf.train(learner, animals()), animals(seed=1)
    predicted = model.predict(test.drop(columns="label").iloc[:, ::-1])
    proba = np.stack(predicted.probability)
    assert (predicted.prediction == test.label).mean() > 0.8
    assert np.allclose(proba.sum(axis=1), 1)
    assert (np.array(model.classes)[proba.argmax(axis=1)] == predicted.prediction).all()
    assert pickle.loads(pickle.dumps(model)).predict(test).prediction.equals(predicted.prediction)


def test_new_rows_may_hold_unknown_categories_and_gaps_or_be_none_at_all():
    model, test = nf.train(nf.BaggedTrees(10), animals()), animals(seed=1)
    for changed in (test.assign(coat="striped"), test.assign(coat=None, x3=np.nan)):
        assert (model.predict(changed).prediction == test.label).mean() > 0.8
    assert list(model.predict(test[:0]).columns[-2:]) == ["prediction", "probability"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.drop(columns="x1"), "no column 'x1'"),
        (lambda data: data.assign(x1="high"), "'x1' held a number"),
        (lambda data: data.assign(prediction=1), "already has a column 'prediction'"),
    ],
)
def test_rows_that_do_not_fit_the_model_are_refused(change, message):
    with pytest.raises(nf.InputError, match=message):
        nf.train(nf.RandomForest(5), animals()).predict(change(animals()))


@pytest.mark.parametrize("learner", BAGGED, ids=str)
def test_out_of_bag_figures_agree_with_each_other_and_with_new_rows(learner):
    train, test = animals(3_000), animals(6_000, seed=1)
    model = nf.train(learner, train)
    assert model.oob_error == pytest.approx(
        (model.predict(test).prediction != test.label).mean(), abs=0.025
    )
    out_of_bag = model.oob_predict(train)
    assert (pd.crosstab(train.label, out_of_bag.prediction).to_numpy() == model.oob_confusion).all(
        axis=None
    )
    assert model.oob_counts == {"cat": 1_000, "dog": 1_000, "eel": 1_000}
    assert model.oob_error_curve[-1] == pytest.approx(model.oob_error)
    assert model.oob_error_curve[0] > model.oob_error
    importances = model.importances
    assert min(importances[x] for x in ("x0", "x1", "x2")) > 5 * max(
        importances["x3"], importances["coat"]
    )
    with pytest.raises(nf.InputError, match="in the order they had"):
        model.oob_predict(train[::-1])


def test_importances_name_the_numbers_in_a_vector():
    data = blobs()
    model = nf.train(nf.BaggedTrees(10), data[["label"]].assign(v=list(matrix(data))))
    assert list(model.importances) == ["v[0]", "v[1]", "v[2]", "v[3]"]


def test_a_class_that_is_never_out_of_bag_gets_no_figure():
    data = blobs((990, 10))
    model = nf.train(nf.BaggedTrees(10, prior={0: 0.5, 1: 0.5}), data)
    assert (model.oob_counts[1], model.oob_class_error[1]) == (0, None)
    assert model.oob_class_error[0] < 0.02
    assert model.oob_predict(data).prediction[data.label == 1].isna().all()


def test_cost_buys_minority_recall_on_mammography(real_data):
    data = pd.read_parquet(real_data / "tables" / "mammography.parquet").sample(
        frac=1, random_state=0
    )
    common, rare = data.label.value_counts().index
    train, test = data[:7_000], data[7_000:].query("label == @rare")
    plain, costly = (
        (
            nf.train(nf.BaggedTrees(50, min_samples_leaf=20, cost=cost), train)
            .predict(test)
            .prediction
            == rare
        ).mean()
        for cost in (None, {rare: {common: 100}})
    )
    assert costly > plain + 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": {"cow": {"cat": 2}}}, "cost names 'cow'"),
        ({"cost": {"cat": {"dog": -1}}}, "at least 0"),
        ({"cost": [[0, 1], [1, 0]]}, "must have the form"),
        ({"prior": {"cat": 1}}, "lacks 'dog'"),
    ],
)
def test_faulty_costs_and_priors_are_refused(options, message):
    with pytest.raises(nf.InputError, match=message):
        nf.train(nf.BaggedTrees(**options), animals())


@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_a_saved_model_loads_as_it_was(learner, tmp_path):
    model, test = nf.train(learner, animals()), animals(seed=1)
    model.save(tmp_path / "model")
    loaded = nf.load(tmp_path / "model")
    assert (
        np.stack(loaded.predict(test).probability) == np.stack(model.predict(test).probability)
    ).all()
    assert (loaded.oob_error, loaded.importances) == (model.oob_error, model.importances)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("name", ["trees", "ferns", "logistic", "neighbors"])
def test_models_stored_in_version_1_still_predict_the_same(name):
    expected = json.loads((STORED / "v1-expected.json").read_text())
    predicted = nf.load(STORED / f"v1-{name}.model").predict(pd.DataFrame(expected["rows"]))
    np.testing.assert_allclose(np.stack(predicted.probability), expected[name], atol=1e-6)


@pytest.mark.parametrize("name", ["table", "text"])
def test_filters_stored_in_version_2_still_score_the_same(name):
    expected = json.loads((STORED / "v2-expected.json").read_text())
    scored = nf.load(STORED / f"v2-{name}.filter").run(pd.DataFrame(expected["rows"])).scored
    np.testing.assert_allclose(scored.noise_score, expected[name], atol=1e-4)


def test_a_damaged_file_is_refused_or_still_right(tmp_path):
    path, whole, test = tmp_path / "model", (STORED / "v1-trees.model").read_bytes(), animals(30)
    expected, n_refused = nf.load(STORED / "v1-trees.model").predict(test).prediction, 0
    for at in range(0, len(whole), len(whole) // 150):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert nf.load(path).predict(test).prediction.equals(expected)
            except nf.InputError as error:
                n_refused += "is damaged" in str(error)
    assert n_refused > 220


def test_a_newer_format_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("manifest.json", '{"format": "noisefilter model", "version": 99}')
    with pytest.raises(nf.InputError, match="version 99"):
        nf.load(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(nf.InputError, match="without pickle"):
        nf.train(DecisionTreeClassifier(), animals()).save(path)
    monkeypatch.setattr(np, "save", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        nf.train(nf.RandomForest(2), animals()).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
