import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import noisefilter as nf

STEP = np.random.default_rng(0).integers(40, size=300).tolist()
COLUMNS = {
    "float16": pa.array(np.array(STEP, np.float16)),
    "arrays of float16": pa.array(list(np.array([STEP, STEP], np.float16).T)),
    "beyond 64 bits": pa.array([Decimal(10**30 + step) for step in STEP]),
    "beyond 128 bits": pa.array([Decimal(f"-{10**50}.{step:02}") for step in STEP]),
    "times of day": pa.array([datetime.time(9, step) for step in STEP], pa.time32("s")),
    "tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(np.repeat(STEP, 4).reshape(-1, 2, 2)),
}


def accuracy(**columns):
    table = pa.table(columns | {"label": [step < 20 for step in STEP]})
    return nf.EnsembleFilter([nf.RandomForest(5)]).run(table).summary.accuracy["RandomForest"]


@pytest.mark.parametrize("name", COLUMNS)
def test_neighbouring_values_are_told_apart(name):
    assert accuracy(value=COLUMNS[name]) > 0.95


@pytest.mark.parametrize("kind", [pa.null(), pa.float32()])
def test_empty_arrays_add_nothing(kind):
    empty = pa.array([[]] * 300, pa.list_(kind))
    assert accuracy(empty=empty, value=STEP) == accuracy(value=STEP)


def test_text_with_invalid_bytes_is_read():
    cells = [
        b"K\xf6ln am Rhein, cell %d is %s" % (n, b"low" if s < 20 else b"high")
        for n, s in enumerate(STEP)
    ]
    assert accuracy(value=pa.array(cells).view(pa.string())) > 0.95


def test_categories_with_invalid_bytes_are_told_apart():
    cells = [b"K%cln" % (0xC0 + step) for step in STEP]
    assert accuracy(value=pa.array(cells).view(pa.string())) > 0.95


def test_a_row_number_beyond_64_bits_is_an_id():
    table = pa.table({"id": [Decimal(10**30 + row) for row in range(300)], "label": [0, 1] * 150})
    with pytest.raises(nf.InputError, match="looks like an id"):
        nf.NoiseFilter().run(table)
