from datetime import date

import pyarrow.parquet as pq
import pytest

from noisefilter.errors import InputError

HEADER = (
    "@relation r\n@attribute x numeric\n@attribute note string\n@attribute kind {no,yes}\n@data\n"
)


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("0012,a,yes % checked, twice", "a"),
        ("12,'a b',\"yes\"", "a b"),
        ("12 , \"it's, 5%\" , 'yes'%", "it's, 5%"),
        (r"+12,'one\ntwo\t\'\\\u00e9\%',yes", "one\ntwo\t'\\é%"),
        ("12\t' ? '\tyes", " ? "),
        ("12,'?',yes,{2}", "?"),
        ("12,'',yes {0.5} % light", ""),
        ("12,?,yes", None),
    ],
)
def test_values_are_read_as_weka_reads_them(convert, folder, row, note):
    (folder / "in.arff").write_text(f"{HEADER}1,b,no\n{row}\n")
    convert("in.arff", "out.parquet")
    last = pq.read_table("out.parquet").to_pylist()[1]
    assert (last["x"], last["note"], last["kind"]) == (12, note, "yes")


def test_weights_and_comments_survive_new_labels_and_columns(cli, read, folder):
    (folder / "in.arff").write_text(f"% about\n{HEADER}1,a,no,{{2}} % heavy\n% aside\n2,b,yes\n")
    assert read(folder / "in.arff")["weight"].tolist() == [2, 1]
    run = cli("add-noise in.arff -o out.arff --rate 1")
    header = HEADER.replace("@data", "@attribute true_label {no,yes}\n@data")
    assert (
        folder / "out.arff"
    ).read_text() == f"% about\n{header}1,a,yes,no,{{2}} % heavy\n2,b,no,yes\n"
    assert "Lines skipped in in.arff: 1 comment." in run.out


def test_a_declared_date_pattern_leaves_no_doubt(read):
    content = (
        '@relation r\n@attribute day date "dd/MM/yyyy"\n@attribute y {a}\n@data\n01/02/2024,a\n'
    )
    assert read(content)["day"].tolist() == [date(2024, 2, 1)]


def test_keel_names_its_label_and_its_features(cli, folder):
    header = "@relation r\n@attribute Y {a,b}\n@attribute x real\n@attribute z real\n"
    rows = "".join(f"{'ab'[i % 2]}, {i % 2}.5, {i % 7}\n" for i in range(60))
    (folder / "in.dat").write_text(f"{header}@inputs x\n@outputs Y\n@data\n{rows}")
    cli("add-noise in.dat -o planted.dat")
    assert "@inputs x\n@outputs Y\n@data" in (folder / "planted.dat").read_text()
    assert "Features: x." in cli("clean planted.dat --noisy n.dat").out


@pytest.mark.parametrize("row", ["1,a", "1,a,no,extra"])
def test_a_row_of_another_width_is_named(read, row):
    with pytest.raises(InputError, match=f"'{row}' does not have the 3 values"):
        read(f"{HEADER}1,b,no\n{row}\n")
