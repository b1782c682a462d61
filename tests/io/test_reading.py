import gzip
import re
from datetime import date

import pandas as pd
import pytest

from noisefilter.errors import InputError
from noisefilter.io.formats import base


def german(csv):
    return csv.replace(",", ";").replace(".", ",")


def dates_as(spelling):
    return lambda csv: re.sub(
        r"2024-\d\d-\d\d", lambda day: date.fromisoformat(day[0]).strftime(spelling), csv
    )


SAVED = {
    "semicolons and decimal commas": german,
    "thousands points": lambda csv: re.sub(r";1(\d{3},)", r";1.\1", german(csv)),
    "thousands commas": lambda csv: re.sub(r",1(\d{3}\.\d)", r',"1,\1"', csv),
    "tabs": lambda csv: csv.replace(",", "\t"),
    "columns lined up with spaces": lambda csv: csv.replace(",", "   "),
    "a byte-order mark and CRLF": lambda csv: "\ufeff" + csv.replace("\n", "\r\n"),
    "old Mac line ends": lambda csv: csv.replace("\n", "\r"),
    "a title": lambda csv: "Survey, spring 2024\n\n" + csv,
    "a title from a spreadsheet": lambda csv: "Survey,,,,,\nMade,2024-05-01,,,,\n,,,,,\n" + csv,
    "empty rows": lambda csv: csv.replace("\n000130", "\n\n  \n,,,,,\n000130") + "\n\n",
    "padded cells": lambda csv: csv.replace(",", " , "),
    "padded quotes": lambda csv: re.sub(r",(Köln|Rome)", r', "\1"', csv),
    "capitals": lambda csv: csv.replace("Rome", "ROME", 9).replace("Köln", "KÖLN", 1),
    "a repeated header": lambda csv: csv.replace("\n000130", f"\n{csv.split()[0]}\n000130"),
    "day-first dates": dates_as("%d/%m/%Y"),
    "month-first dates": dates_as("%m/%d/%Y"),
    "month names": dates_as("%d %b %Y"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, sample, saved):
    assert SAVED[saved](sample.text()) != sample.text()
    pd.testing.assert_frame_equal(read(SAVED[saved](sample.text())), read(sample.text()))


def test_codes_and_labels_stay_text_while_numbers_and_dates_are_typed(read, sample):
    table = read(sample.text())
    assert table.iloc[0, :2].tolist() == ["000123", date.fromisoformat(sample.rows[0][7:17])]
    assert table["height"].iloc[0] == float(sample.rows[0].split(",")[3])
    assert set(table["label"]) == {"NA", "None", "007"}


def test_missing_markers_are_missing_numbers_but_na_is_a_country(read):
    table = read(
        "x,country,label\n1.5,NA,0\n?,?,1\nNA,DE,NA\n#DIV/0!,,\n-99,DE,1\n", missing=["-99"]
    )
    assert table["x"].isna().tolist() == [False, True, True, True, True]
    assert table["country"].isna().tolist() == [False, True, False, True, False]
    assert table["label"].isna().tolist() == [False, False, True, True, False]


@pytest.mark.parametrize("output", ["out.parquet", "out.arff", "out.jsonl", "out.tsv"])
def test_categories_in_another_case_are_written_as_they_came(read, convert, folder, output):
    (folder / "in.csv").write_text("genes,label\nAA,a\nAa,b\naa,a\n")
    convert("in.csv", output)
    assert read(folder / "in.csv")["genes"].nunique() == 1
    assert read(folder / output, categorical=["genes"])["genes"].tolist() == ["AA", "Aa", "aa"]


def test_labels_that_are_equal_only_as_decimals_stay_two_classes(read):
    assert read("x,label\n1,1.1\n2,1.10\n")["label"].tolist() == ["1.1", "1.10"]


def test_a_quoted_line_break_and_a_stray_quote_lose_no_row(read):
    table = read('note,label\n"one\n\n""two""",a\n5" nail,b\nplain,a\n')
    assert table["note"].tolist() == ['one\n\n"two"', '5" nail', "plain"]


def test_types_do_not_depend_on_where_chunks_end(read, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_BYTES", 0)
    table = read('{"x": 1, "label": "a"}\n{"x": 2.5, "y": "2024-01-01", "label": "b"}\n')
    assert table["x"].tolist() == [1, 2.5]
    assert table["y"].iloc[1] == date(2024, 1, 1)


def test_nan_as_python_writes_it_in_json_is_missing(read):
    table = read('{"x": NaN, "label": 0}\n{"x": 1.5, "label": 1}\n')
    assert table["x"].astype(float).isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("content", "label", "columns", "n_rows"),
    [
        ("1,2,a\n3,4,b\n5,6,a\n", "last", ["c1", "c2", "c3"], 3),
        ("x,y,kind\n3,4,b\n5,6,a\n", "3", ["x", "y", "kind"], 2),
        ("p,x,s\ne,x,y\np,b,s\n", "first", ["c1", "c2", "c3"], 3),
        ("cap,stem,kind\nx,y,e\nx,y,p\n", "last", ["cap", "stem", "kind"], 2),
        ("0,1,2,3\n7,8,9,1\n5,6,4,0\n", "last", ["0", "1", "2", "3"], 2),
        ("400,402,class\n7,8,a\n5,6,b\n", "last", ["400", "402", "class"], 2),
        ("?,?,a\n3,4,b\n5,6,a\n", "last", ["c1", "c2", "c3"], 3),
        (",x,x,LABEL\n0,1,2,a\n1,3,4,b\n", "label", ["c1", "x", "x_3", "LABEL"], 2),
    ],
)
def test_a_header_is_told_from_a_first_row(read, content, label, columns, n_rows):
    table = read(content, label=label)
    assert (list(table.columns), len(table)) == (columns, n_rows)


@pytest.mark.parametrize(
    ("content", "cause", "answer", "value"),
    [
        ('x,label\n"1,234",a\n950,b\n', "--decimal", {"decimal": "comma"}, 1.234),
        ('x,label\n"1,234",a\n950,b\n', "--decimal", {"decimal": "point"}, 1234),
        ("x,label\n01/02/2024,a\n", "--day-first", {"day_first": True}, date(2024, 2, 1)),
        ("x,label\n01/02/2024,a\n", "--day-first", {"day_first": False}, date(2024, 1, 2)),
        ("x,label\n1,Cat\n2,cat\n", "'Cat' and 'cat'", {"categorical": ["label"]}, 1),
        (
            "x,label\n" + "".join(f"{i}.5,a\n" for i in range(30)) + "about 3,b\n",
            "'x' holds numbers, but also 'about 3'",
            {"missing": ["about 3"]},
            0.5,
        ),
    ],
)
def test_what_is_ambiguous_is_named_and_an_option_settles_it(read, content, cause, answer, value):
    with pytest.raises(InputError, match=cause):
        read(content)
    assert read(content, **answer)["x"].iloc[0] == value


def test_an_excluded_column_may_be_ambiguous(read):
    assert read("x,y,label\n01/02/2024,1,a\n", exclude=["x"])["x"].iloc[0] == "01/02/2024"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("x,label\n", "no rows"),
        ("x,label\n1,a\n2,b,extra\n3,a\n", "'2,b,extra' has 3 cells"),
        ("x,kind\n1,a\n", "no column 'label'.*\n.*'x', 'kind'"),
        ('[{"x": 1}]', "JSON array"),
        ("1 1:2\n0 1:x\n", "'0 1:x'"),
        ("1 1:2\n0 3:1 2:1\n", "must rise; got '0 3:1 2:1'"),
        ("@relation r\n@attribute x real\n@data\n{0 1}\n", "Sparse ARFF"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_another_encoding_is_refused(read, folder, sample):
    (folder / "old.csv").write_bytes(sample.text().encode("latin-1"))
    with pytest.raises(InputError, match="--encoding"):
        read(folder / "old.csv")


def test_gzip_is_read(read, folder, sample):
    (folder / "in.csv.gz").write_bytes(gzip.compress(sample.text().encode()))
    pd.testing.assert_frame_equal(read(folder / "in.csv.gz"), read(folder / "in.csv"))


def test_arff_declares_names_and_categories(read):
    table = read(
        "% about\n@RELATION r\n@attribute 'leaf size' real\n@attribute soil {1,2}\n"
        "@attribute kind {'a, b',c}\n@DATA\n1.5,1,'a, b'\n% aside\n?, 2, 'a, b'\n"
    )
    assert table.iloc[0].to_dict() == {"leaf size": 1.5, "soil": "1", "kind": "a, b"}
    assert table["leaf size"].isna().tolist() == [False, True]


@pytest.mark.parametrize(("content", "indices"), [("1:2 3:4", [0, 2]), ("0:2 3:4", [0, 3])])
def test_libsvm_counts_from_one_unless_it_has_a_zero(read, content, indices):
    table = read(f"+1 {content} # note\n-1\n")
    assert table["label"].tolist() == [1, -1]
    vector = {"type": 0, "size": indices[-1] + 1, "indices": indices, "values": [2, 4]}
    assert table["features"].iloc[0] == vector


@pytest.mark.parametrize(
    ("name", "label", "shape", "n_text_columns"),
    [
        ("higgs_train_10k.csv", "first", (10_000, 29), 0),
        ("binary.test", "first", (500, 29), 0),
        ("adult.data", "last", (32_561, 15), 9),
        ("agaricus-lepiota.data", "first", (8124, 23), 23),
        ("bank-additional.csv", "y", (4119, 21), 11),
        ("winequality-red.csv", "quality", (1599, 12), 0),
        ("mammography.csv", "last", (11_183, 7), 1),
        ("pendigits.tes", "last", (3498, 17), 0),
        ("sat.tst.txt", "last", (2000, 37), 0),
        ("subSetROS_1K.csv", "last", (1000, 632), 47),
        ("page-blocks.dat", None, (5472, 11), 0),
        ("Dry_Bean_Dataset.arff", None, (13_611, 17), 1),
        ("a9a.t", None, (16_281, 2), 0),
        ("agaricus.txt.test", "first", (1611, 2), 0),
        ("sample_libsvm_data.txt", None, (100, 2), 0),
    ],
)
def test_public_files_are_read_as_they_stand_and_written_back_unchanged(
    read, convert, folder, real_data, name, label, shape, n_text_columns
):
    source = real_data / "files" / name
    table = read(source, label=label)
    assert table.shape == shape
    assert sum(map(pd.api.types.is_string_dtype, table.dtypes)) == n_text_columns
    convert(source, name, label=label)
    assert (folder / name).read_bytes().rstrip() == source.read_bytes().rstrip()
