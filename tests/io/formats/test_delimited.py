import csv

import pandas as pd
import pytest

from noisefilter.errors import InputError


def table(notes, separator=",", n_rows=30):
    rows = [(i + 0.5, notes.get(i, "plain"), i % 2) for i in range(n_rows)]
    lines = [separator.join(map(str, row)) for row in [("x", "note", "label"), *rows]]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize(
    "notes",
    [
        {3: '"Great film'},
        {3: '"Great film', 4: '"Poor film'},
        {3: '"Great film', 20: 'a 5" screen'},
        {3: '"Great film', 20: 'a screen of 5"'},
        {3: '"Great film', 5: 'a screen of 5"'},
        {3: '"Great" film', 29: '"'},
    ],
)
def test_stray_quotes_are_characters_and_fuse_no_rows(read, separator, notes):
    expected = [notes.get(i, "plain") for i in range(30)]
    assert read(table(notes, separator))["note"].tolist() == expected


@pytest.mark.parametrize(
    "note",
    ["paid 1,000\nthanks", "Hi,Bob\nbye", "list\n1,a,0\n2,b,1\n3,c,0\nend", 'C:\\"\nx', "C:\\"],
)
def test_a_quoted_cell_that_looks_like_rows_is_one_cell(read, folder, note):
    rows = pd.DataFrame({"note": [note, "plain", note], "label": [0, 1, 0]})
    assert read(rows.to_csv(index=False), text=["note"])["note"].tolist() == rows["note"].tolist()


def test_the_quotes_option_settles_what_can_be_read_in_two_ways(read):
    content = table({3: '"Great film', 20: 'a screen of 5"'})
    assert len(read(content, quotes="doubled")) == 13
    assert read(table({3: '"Great film"'}), quotes="none")["note"].iloc[3] == '"Great film"'


@pytest.mark.parametrize(
    ("written", "meant"),
    [(r'"5\""', '5"'), (r'"say \"hi\", ok"', 'say "hi", ok'), ('"\\"a\\\\\nb"', '"a\\\nb')],
)
def test_sparks_backslashes_are_read_and_written(read, convert, folder, written, meant):
    (folder / "spark.csv").write_text(table({3: written, 20: written}))
    assert read(folder / "spark.csv", text=["note"])["note"].tolist()[3::17] == [meant, meant]
    convert("spark.csv", "out.tsv")
    assert pd.read_csv("out.tsv", sep="\t")["note"].tolist()[3::17] == [meant, meant]


@pytest.mark.parametrize(("newline", "note"), [("\n", "a\rb"), ("\r", "a\nb")])
def test_another_kind_of_line_end_than_the_files_ends_no_row(read, newline, note):
    content = table({3: "here"}, ";").replace("\n", newline).replace("here", note)
    assert read(content)["note"].iloc[3] == note


@pytest.mark.parametrize("header", ["0,1,2", "a,b,a"])
def test_a_row_that_equals_a_header_like_any_row_is_a_row(read, header):
    others = ["0,2,1", "1,1,2"] if header == "0,1,2" else ["a,a,a", "b,b,b"]
    assert len(read("\n".join([header, *others, header]), label="last", header=True)) == 3


def test_every_line_is_a_row_or_counted(convert, folder):
    lines = ["Survey", "", "x,label", "1,a", "", ",", "x,label", '2,"b', "", 'c"', "3,a"]
    (folder / "odd.csv").write_text("\n".join(lines))
    assert convert("odd.csv", "out.csv") == {"title": 2, "empty": 2, "repeated header": 1}
    with open("out.csv", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["x", "1", "2", "3"]


def test_a_row_that_equals_the_title_is_a_row(read):
    assert len(read("Rome,,\ncity,x,label\nOslo,1,a\nRome,,\nBern,2,b\n")) == 3


def test_a_cell_that_is_cut_short_is_refused(read):
    with pytest.raises(InputError, match=r"has 2 cells.*--quotes none"):
        read('x,note,label\n1,a,0\n2,b,1\n3,"it goes\non and')


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_read_and_kept(cli, folder, sample, encoding):
    (folder / "old.csv").write_bytes(sample.text().encode(encoding))
    assert cli(f"clean old.csv -o a.csv --noisy b.tsv --encoding {encoding}").status == 0
    assert (folder / "a.csv").read_bytes() == sample.text(sample.right).encode(encoding)
    assert "Köln" in (folder / "b.tsv").read_text(encoding="utf-8")
