import pandas as pd
import pyarrow.parquet as pq
import pytest

from noisefilter.errors import InputError
from noisefilter.io.formats import base


def column(cells):
    return pd.DataFrame({"x": cells, "label": "a"}).to_csv(index=False)


@pytest.fixture(params=["in one chunk", "a chunk for each row"])
def any_chunks(request, monkeypatch):
    if request.param != "in one chunk":
        monkeypatch.setattr(base, "CHUNK_BYTES", 0)


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.50", "-$3", "$-4", "($5.25)", "0"], [1200.5, -3, -4, -5.25, 0]),
        (["1.200,50 €", "3,00\xa0€"], [1200.5, 3]),
        (["(5.25)", "3"], [-5.25, 3]),
        (["USD 12", "USD 7.5"], [12, 7.5]),
        (["₹1,20,000.00", "₹5"], [120_000, 5]),
        (["45%", "0.5 %"], [45, 0.5]),
        (["12.5 kg", "3kg"], [12.5, 3]),
        (["1 month", "36 months"], [1, 36]),
        (["\u22123.5 °C", "20 °C"], [-3.5, 20]),
    ],
)
def test_amounts_are_numbers_to_learners_and_keep_their_units_in_outputs(
    read, convert, cells, numbers
):
    assert read(column(cells))["x"].tolist() == numbers
    convert("read.txt", "out.parquet")
    assert pq.read_table("out.parquet")["x"].to_pylist() == cells


@pytest.mark.usefixtures("any_chunks")
@pytest.mark.parametrize(
    "cells", [["A12", "A13"], ["1st", "2nd"], ["8 GB", "1 TB"], ["500", "5k"], ["001A", "002A"]]
)
def test_codes_and_a_few_sizes_are_categories(read, cells):
    assert read(column(cells))["x"].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{i} {['kg', 'g'][i % 2]}" for i in range(200)], r"different units \(g, kg\)"),
        ([f"{'$€'[i % 2]}{i}" for i in range(30)], r"different units \(\$, €\)"),
        ([*(f"${i}.50" for i in range(30)), "free"], "numbers, but also 'free'"),
        ([*(f"{i}.5" for i in range(30)), "12a"], "numbers, but also '12a'"),
    ],
)
def test_amounts_that_cannot_be_compared_are_named(read, cells, cause):
    with pytest.raises(InputError, match=cause):
        read(column(cells))


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.arff", "a.xlsx"])
def test_free_text_reaches_the_learners_unchanged(read, convert, folder, name):
    notes = [
        "  Where is my card? ",
        "WHERE IS MY CARD?",
        "I was charged twice for one payment",
        "?",
        "NA",
        "请问我的银行卡在哪里",
    ]
    pd.DataFrame({"note": notes, "label": [0, 1] * 3}).to_parquet("in.parquet")
    convert("in.parquet", name)
    assert read(folder / name)["note"].tolist() == notes


def test_the_text_option_leaves_even_numbers_as_they_are(read):
    assert read(column(["1.50", " 2"]), text=["x"])["x"].tolist() == ["1.50", " 2"]


def test_an_accent_in_either_of_its_encodings_is_one_class(read):
    assert read("x,label\n1,caf\u00e9\n2,cafe\u0301\n")["label"].nunique() == 1


def test_groups_that_are_equal_only_as_decimals_stay_two_groups(read):
    assert read(column(["1.1", "1.10"]), group="x")["x"].tolist() == ["1.1", "1.10"]
