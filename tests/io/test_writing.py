import json
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import arff
from sklearn.datasets import load_svmlight_file

from noisefilter.errors import InputError


@pytest.mark.parametrize("name", ["a.parquet", "a.tsv", "a.CSV.gz", "a.jsonl", "a.arff"])
def test_every_format_gives_back_the_table(convert, read, folder, name):
    convert("in.csv", name)
    kinds = {"categorical": ["day"]} if name == "a.arff" else {}
    pd.testing.assert_frame_equal(read(folder / name, **kinds), read(folder / "in.csv", **kinds))


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.arff"])
def test_separators_and_quotes_in_a_cell_stay_in_it(convert, read, folder, name):
    notes = ["a,b", "tab\there", 'say "hi"', "it's", "back\\slash", "{50%}"]
    pq.write_table(pa.table({"my, note": notes, "label": [0, 1] * 3}), "in.parquet")
    convert("in.parquet", name)
    assert read(folder / name)["my, note"].tolist() == notes


def test_a_spreadsheets_file_keeps_its_mark_separator_and_line_ends(convert, folder):
    content = '\ufeff"x";"label"\r\n 1,50;"a"\r\n2,25;b\r\n'.encode()
    (folder / "excel.csv").write_bytes(content)
    convert("excel.csv", "out.csv")
    assert (folder / "out.csv").read_bytes() == content


def test_other_programs_read_the_libsvm_and_arff_output(convert, folder):
    (folder / "n.csv").write_text("x,label,y\n0.1,1,0\n0,0,0\n3,1,-2.5\n")
    convert("n.csv", "n.libsvm", "n.arff")
    features, labels = load_svmlight_file("n.libsvm")
    assert features.toarray().tolist() == [[0.1, 0], [0, 0], [3, -2.5]]
    assert labels.tolist() == [1, 0, 1]
    rows, about = arff.loadarff("n.arff")
    assert about["label"] == ("nominal", ("0", "1"))
    assert rows["y"].tolist() == [0, 0, -2.5]


def test_vectors_become_columns_in_csv(convert, folder):
    (folder / "in.libsvm").write_text("+1 2:0.5\n-1 1:7 3:1\n")
    convert("in.libsvm", "out.csv")
    lines = ["label,features_1,features_2,features_3", "1,0,0.5,0", "-1,7,0,1"]
    assert (folder / "out.csv").read_text().split() == lines


def test_parquet_keeps_its_types_and_json_spells_them(convert, folder):
    columns = {
        "id": [2**63 - 1, None],
        "price": [Decimal("1.10"), None],
        "raw": [b"\xff", None],
        "nested": [{"tags": ["a"]}, None],
        "label": pa.array(["a", "b"]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns, metadata={"owner": "me"}), "in.parquet")
    convert("in.parquet", "out.parquet", "out.jsonl")
    assert pq.read_table("out.parquet").equals(pq.read_table("in.parquet"), check_metadata=True)
    first = json.loads((folder / "out.jsonl").read_text().splitlines()[0])
    assert list(first.values()) == [2**63 - 1, 1.1, "ff", {"tags": ["a"]}, "a"]


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["in.csv"], "replace the input"),
        (["link.csv"], "replace the input"),
        (["old.csv"], "--overwrite"),
        (["new.csv", "./new.csv"], "two outputs"),
        (["papers.csv"], "folder with other files"),
        (["new.docx"], "names no format"),
        (["new.csv", "new.libsvm"], "only numbers, and the column 'id'"),
    ],
)
def test_a_bad_output_is_refused_and_nothing_changes(convert, folder, outputs, cause):
    (folder / "link.csv").symlink_to("in.csv")
    (folder / "old.csv").write_text("mine")
    (folder / "papers.csv").mkdir()
    (folder / "papers.csv" / "thesis.tex").write_text("mine")

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before = everything()
    with pytest.raises(InputError, match=cause):
        convert("in.csv", *outputs)
    assert everything() == before
