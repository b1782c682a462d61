from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from noisefilter.data.chunk import Chunk
from noisefilter.data.row_keys import RowHasher, RowKey
from noisefilter.data.vectors import from_matrix

MATRIX = np.array([[0, 1.5, 0], [2, 0, 0], [0, 0, 0]])


def digests(**columns):
    batch = pa.record_batch(columns)
    readers = {name: lambda chunk, name=name: chunk.batch[name] for name in columns}
    return RowHasher(readers)(Chunk(batch)).tolist()


@pytest.mark.parametrize(
    "forms",
    [
        [pa.array([1, 0, None], kind) for kind in (pa.int8(), pa.uint64(), pa.float32())]
        + [pa.array([1.0, -0.0, np.nan]), pa.array([True, False, None])],
        [pa.array([-1.25, 2.5, 0.125], kind) for kind in (pa.float32(), pa.float64())]
        + [pa.array([Decimal("-1.25"), Decimal("2.50"), Decimal("0.125")])],
        [pa.array([0.1, 123.456, 1e-30]), pa.array(np.nextafter([0.1, 123.456, 1e-30], 1))],
        [pa.array(["a", "é", None], kind) for kind in (pa.string(), pa.large_string())]
        + [
            pa.array(["a", "é", ""]).dictionary_encode(),
            pa.array(["a", "é", ""], pa.string_view()),
        ],
        [
            pa.array([date(2024, 2, 29), date(1900, 1, 1), None]).cast(kind)
            for kind in (pa.date32(), pa.timestamp("s"), pa.timestamp("ns", "UTC"))
        ],
        [from_matrix(MATRIX), from_matrix(csr_array(MATRIX)), pa.array(MATRIX.tolist())],
    ],
    ids=["whole", "fractions", "last bit", "strings", "times", "vectors"],
)
def test_equal_values_hash_alike_however_they_are_stored(forms):
    first, *others = (digests(x=column) for column in forms)
    assert len(set(first)) == 3
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    "values",
    [
        [2**62, 2**62 + 1],
        [1.7e9 + 0.25, 1.7e9 + 0.5],
        [1e-18, 2e-18],
        [1e300, 2e300, np.inf, -np.inf],
        [[1.0, 2.0], [2.0, 1.0]],
        ["000123", "123"],
    ],
)
def test_close_values_hash_apart(values):
    assert len(set(digests(x=pa.array(values)))) == len(values)


def test_columns_count_by_name_and_not_by_order():
    assert digests(a=[1], b=[2]) == digests(b=[2], a=[1]) != digests(a=[2], b=[1])


def test_a_key_never_changes():
    """Sheets that are being filled in must outlive an upgrade."""
    assert str(RowKey(*digests(n=[1.5], text=["a"]))) == "r58f50c908b6f47b1"


@pytest.mark.parametrize("key", [RowKey(0), RowKey(2**64 - 1, 0), RowKey(0x1E5, 12)])
def test_a_key_is_read_back_in_any_letter_case(key):
    assert RowKey.parse(f" {key} ".upper()) == key
