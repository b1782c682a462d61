import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.linalg import Vectors
from scipy import sparse
from sklearn.naive_bayes import MultinomialNB
from tables import FILTERS, assert_same_verdicts, blobs, flags, matrix, noisy_blobs

import noisefilter as nf
from noisefilter.data.vectors import from_matrix

every_filter = pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)
LEARNERS = [nf.RandomForest(20), nf.LogisticRegression(), nf.NearestNeighbors(), nf.RandomFerns(30)]


def accuracies(data, learners=LEARNERS):
    return np.array(list(nf.EnsembleFilter(learners).run(data).summary.accuracy.values()))


def as_sparse(row):
    return Vectors.sparse(len(row), np.flatnonzero(row), row[row != 0])


@every_filter
def test_missing_infinite_empty_and_constant_features_work(make):
    data = noisy_blobs().assign(empty=np.nan, nothing=None, constant=3)
    data.loc[::7, "x3"] = np.resize([np.nan, np.inf, -np.inf], len(data[::7]))
    assert nf.evaluate(make().run(data)).recall > 0.85


def test_trees_split_on_whether_a_value_is_missing():
    data = blobs((200, 200), gap=0)
    data.loc[data.label == 1, "x0"] = np.nan
    assert accuracies(data, [nf.RandomForest(20)]) > 0.98


@every_filter
@pytest.mark.parametrize("padding", [0, 3_000])
def test_dense_sparse_and_mixed_vectors_give_the_same_verdicts(make, padding):
    data = noisy_blobs(sizes=(60, 60, 60))
    values = np.pad(matrix(data).round(), [(0, 0), (0, padding)])
    forms = {
        "arrays": list(values),
        "dense": list(map(Vectors.dense, values)),
        "mixed": [(as_sparse if at % 2 else Vectors.dense)(row) for at, row in enumerate(values)],
        "scipy": list(sparse.csr_matrix(values)),
    }
    first, *others = (
        make().run(pd.DataFrame({"features": pd.Series(form, dtype=object), "label": data.label}))
        for form in forms.values()
    )
    for result in others:
        assert_same_verdicts(result, first)


def test_a_null_vector_counts_as_missing_values():
    data = noisy_blobs()
    vectors = data[["label"]].assign(features=[None, *map(Vectors.dense, matrix(data)[1:])])
    data.iloc[0, :4] = np.nan
    assert_same_verdicts(FILTERS["hte"]().run(vectors), FILTERS["hte"]().run(data))


def test_vectors_of_different_lengths_are_refused():
    data = blobs().assign(features=[[1.0, 2.0]] * 599 + [[1.0, 2.0, 3.0]])
    with pytest.raises(nf.InputError, match="some have 2 numbers and some 3"):
        nf.NoiseFilter().run(data)


@pytest.mark.parametrize(
    "column",
    [
        lambda label: 1e18 + 256.0 * label,
        lambda label: 10**18 + label,
        lambda label: 1e-18 * label,
        lambda label: pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(label, "s"),
        lambda label: (pd.Timestamp("2026-01-01") + pd.to_timedelta(label, "D")).dt.date,
        lambda label: label.map(lambda value: Decimal(value) / 100),
        lambda label: label == 1,
        lambda label: label.map({0: "no", 1: "yes"}),
        lambda label: label.astype("category"),
    ],
)
def test_close_values_of_every_kind_are_told_apart(column):
    label = blobs((100, 100)).label
    assert (accuracies(pd.DataFrame({"x": column(label), "label": label})) == 1).all()


def test_a_string_column_with_50000_values_works_in_bounded_memory():
    data = blobs((50_000, 50_000))
    data["town"] = (np.arange(100_000) // 2).astype(str)
    tracemalloc.start()
    summary = nf.EnsembleFilter(LEARNERS[:2]).run(data).summary
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "town" in summary.features
    assert min(summary.accuracy.values()) > 0.99
    assert peak < 400 << 20


@every_filter
def test_ids_are_left_out_unless_they_are_named(make):
    data = noisy_blobs(gap=3).sort_values("label")
    with_ids = data.assign(row=np.arange(600), down=-3.0 * np.arange(600), key=data.x0.astype(str))
    result = make().run(with_ids)
    assert_same_verdicts(result, make().run(data))
    assert set(result.summary.left_out) == {"row", "down", "key", "true_label"}
    assert make().run(with_ids, features=["x0", "row"]).summary.features == ["x0", "row"]


def test_a_misspelt_column_gets_the_list_of_columns():
    with pytest.raises(nf.InputError, match=r"no column 'lable'\. The columns are 'x0', 'x1'"):
        nf.NoiseFilter().run(blobs(), label="lable")


def test_the_label_cannot_be_a_feature():
    with pytest.raises(nf.InputError, match="cannot also be a feature"):
        nf.NoiseFilter().run(blobs(), features=["x0", "label"])


def test_our_columns_are_never_overwritten_and_never_learned_from():
    first = FILTERS["hme"]().run(noisy_blobs())
    assert FILTERS["hme"]().run(first.clean).scored.is_noise.mean() < 0.02
    again = FILTERS["hme"]().run(first.scored)
    assert again.clean.index.equals(first.clean.index)
    with pytest.raises(nf.InputError, match="already has a column 'is_noise'"):
        _ = again.scored


def test_other_columns_pass_through_untouched():
    data = noisy_blobs().assign(
        blob=b"\x00", mapping=[{"k": 1}] * 600, big=pd.array([2**62 + 1, None] * 300, "Int64")
    )
    result = FILTERS["hme"]().run(data)
    pd.testing.assert_frame_equal(result.scored[data.columns], data)
    assert {"blob", "mapping"} < set(result.summary.left_out)


def test_a_column_of_numbers_and_words_is_a_category():
    data = blobs((100, 100), gap=0)
    data["size"] = [[12, "large", 14][label or 2 * (at % 2)] for at, label in enumerate(data.label)]
    assert accuracies(data, [nf.RandomForest(20)]) > 0.98


@every_filter
def test_three_yes_no_features_work(make):
    bits = np.random.default_rng(0).integers(2, size=(10_000, 3))
    data = nf.add_noise(pd.DataFrame(bits == 1).assign(label=bits.sum(axis=1) > 1), 0.1)
    assert nf.evaluate(make().run(data)).recall > 0.6


def test_identical_points_give_a_repeatable_answer():
    data = blobs((2_500, 2_500))[["label"]].assign(x=1.0)
    result = nf.NeighborFilter(protect_classes=False).run(data)
    assert (flags(result)[1:] == (data.label[1:] != data.label[0])).all()


def test_wide_sparse_features_stay_sparse():
    random, n_rows = np.random.default_rng(0), 3_000
    label = random.integers(2, size=n_rows)
    columns = random.integers(2**18, size=(n_rows, 30))
    columns[:, :15] = 1_000 * (random.integers(40, size=(n_rows, 15)) + 40 * label[:, None])
    words = sparse.csr_array((np.ones(columns.size), columns.ravel(), np.arange(n_rows + 1) * 30))
    words.resize(n_rows, 2**18)
    features = pd.arrays.ArrowExtensionArray(pa.chunked_array([from_matrix(words)]))
    data = pd.DataFrame({"features": features, "label": label, "kind": "same"})
    tracemalloc.start()
    result = nf.EnsembleFilter([*LEARNERS[:3], MultinomialNB()]).run(
        data, features=["features", "kind"]
    )
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert min(result.summary.accuracy.values()) > 0.95
    assert peak < 500 << 20  # dense, it would be 6 GiB


def test_too_many_features_are_refused():
    data = blobs((5, 5))[["label"]].assign(features=[Vectors.sparse(2**30, {5: 1.0})] * 10)
    with pytest.raises(nf.InputError, match="1,073,741,824 features; the limit"):
        nf.NoiseFilter().run(data)
