"""What is special to arrays, Arrow and Polars. `test_contract.py` has what all containers share."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from tables import flags, matrix, noisy_blobs

import noisefilter as nf

QUICK = nf.HomogeneousFilter(n_trees=5)
DATA = noisy_blobs(sizes=(60, 60, 60)).drop(columns="true_label")
X, Y = matrix(DATA), DATA.label.to_numpy()
KINDS_OF_X = {
    "numpy": np.asfortranarray,
    "objects": lambda x: x.astype(object),
    "csr": sparse.csr_matrix,
    "csr_array": sparse.csr_array,
    "pandas": lambda x: pd.DataFrame(x, index=np.arange(len(x))[::-1] + 500),
    "polars": pl.DataFrame,
    "arrow": lambda x: pa.table(pl.DataFrame(x)),
}


def dense(x):
    return x.toarray() if sparse.issparse(x) else np.asarray(x)


@pytest.fixture(scope="module")
def expected():
    return QUICK.run(DATA)


@pytest.mark.parametrize("make", KINDS_OF_X.values(), ids=KINDS_OF_X)
def test_x_comes_back_as_it_went_in_beside_y(make, expected):
    x, noisy = make(X), flags(expected)
    result = QUICK.run(x, Y)
    assert list(result.scored) == list(nf.Verdict._fields)
    assert list(result.scored.noise_score) == list(expected.scored.noise_score)
    for (rows, labels), wanted in ((result.clean, ~noisy), (result.noisy, noisy)):
        assert type(rows) is type(x)
        assert (dense(rows) == X[wanted]).all()
        assert (labels == Y[wanted]).all()
    assert (dense(result.relabeled[0]) == X).all()
    assert list(result.relabeled[1]) == list(expected.relabeled.label)
    index = x.index if isinstance(x, pd.DataFrame) else DATA.index
    assert result.scored.index.equals(index)
    assert list(result.most_suspect(3).index) == list(index[expected.most_suspect(3).index])


@pytest.mark.parametrize(
    "y",
    [
        Y.astype(str),
        Y.astype(np.int8)[:, None],
        pd.Series(Y, name="kind").astype("category"),
        pl.Series("kind", Y.astype(str)).cast(pl.Categorical),
        pa.chunked_array([Y[:7], Y[7:]]),
    ],
    ids=lambda y: type(y).__module__,
)
def test_y_comes_back_as_it_went_in(y, expected):
    result = QUICK.run(X, y)
    for labels, wanted in (
        (result.clean[1], expected.clean),
        (result.relabeled[1], expected.relabeled),
    ):
        assert type(labels) is type(y)
        assert getattr(labels, "dtype", None) == getattr(y, "dtype", None)
        assert np.ravel(labels).astype(int).tolist() == list(wanted.label)


def test_the_experiment_and_the_classifier_take_arrays():
    x, noisy = nf.add_noise((X, Y.tolist()), seed=1)
    planted = nf.add_noise(DATA, seed=1)
    assert list(noisy) == list(planted.label)
    assert nf.evaluate(QUICK.run(x, noisy), Y) == nf.evaluate(QUICK.run(planted))
    model, twin = nf.train(nf.RandomForest(5), X, Y), nf.train(nf.RandomForest(5), DATA)
    assert list(model.predict(X).prediction) == list(twin.predict(DATA).prediction)
    assert model.oob_predict((X, Y)).prediction.equals(twin.oob_predict(DATA).prediction)


def test_an_array_stands_for_the_groups():
    site = np.arange(len(Y)) // 7
    wanted = QUICK.run(DATA.assign(site=site), group="site").scored
    assert QUICK.run(X, Y, group=site).scored.noise_score.equals(wanted.noise_score)
    assert QUICK.run(DATA, group=site).scored.equals(wanted.drop(columns="site"))


def test_labels_that_are_also_a_column_are_no_feature():
    frame = DATA.rename(columns={"label": "kind"})
    assert "kind" not in QUICK.run(frame, frame.kind).summary.features


def test_later_edits_to_the_arrays_change_no_result(expected):
    x, y = X.copy(), Y.copy()
    result = QUICK.run(x, y)
    x[:], y[:] = 0, 0
    assert (np.column_stack(result.clean) == expected.clean.to_numpy()).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X,), "Pass the labels beside it"),
        ((X, Y[1:]), "179 values, but there are 180 rows"),
        ((X[:, 0], Y), "reshape"),
        ((X, np.eye(3)[Y]), "one value a row"),
        ((DATA.drop(columns="label"), DATA.label[::-1]), "another order"),
        ((pl.DataFrame(X).lazy(),), "collect"),
        (({"x": X},), "got dict"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(arguments, message):
    with pytest.raises(nf.InputError, match=message):
        QUICK.run(*arguments)


def test_an_arrow_table_in_many_pieces_is_never_copied():
    table = pa.Table.from_batches(
        pa.table(pd.concat([DATA] * 600, ignore_index=True)).to_batches(999)
    )
    before = pa.total_allocated_bytes()
    result = QUICK.run(table)
    assert pa.total_allocated_bytes() - before < table.nbytes / 2
    assert (
        result.scored["x0"].chunk(3).buffers()[1].address
        == table["x0"].chunk(3).buffers()[1].address
    )


def test_pandas_needs_no_spark(tmp_path):
    script = (
        "import sys, noisefilter as nf; assert 'numba' not in sys.modules; import pandas as pd;"
        "nf.NeighborFilter().run(pd.DataFrame({'x': [0.5, 0.2] * 9, 'label': [0, 1] * 9})).clean;"
        "assert 'pyspark' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
