import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from noisefilter.errors import InputError


def save(rows, name="in.xlsx", **other_sheets):
    book = openpyxl.Workbook()
    for title, content in {"Sheet": rows, **other_sheets}.items():
        sheet = book[title] if title in book else book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save(name)
    return book


def cells_of(name):
    rows = openpyxl.load_workbook(name).active.iter_rows()
    return [[(cell.value, cell.data_type) for cell in row] for row in rows]


def test_a_workbook_reads_like_the_csv_file(convert, read, folder):
    convert("in.csv", "in.xlsx")
    pd.testing.assert_frame_equal(read(folder / "in.xlsx"), read(folder / "in.csv"))


def test_text_stays_text_and_so_do_numbers_that_excel_would_round(convert, folder):
    texts = ["=1+1", "000123", "#N/A", "1e5", "TRUE", " 2024-01-01"]
    pq.write_table(
        pa.table({"=note": texts, "id": [10**17 + 1] * 6, "label": [0, 1] * 3}), "in.parquet"
    )
    convert("in.parquet", "a.xlsx")
    convert("a.xlsx", "b.xlsx", "b.parquet", text=["=note"])
    assert [row[:2] for row in cells_of("b.xlsx")] == [
        [("=note", "s"), ("id", "s")],
        *([(text, "s"), (str(10**17 + 1), "s")] for text in texts),
    ]
    assert pq.read_table("b.parquet")["=note"].to_pylist() == texts


def test_cells_keep_their_types_and_number_formats_beside_new_labels(cli, folder):
    book = save([["x", "at", "label"], [123, datetime(2024, 1, 31, 9), 0], ["n/a", True, 1]])
    book.active["A2"].number_format = "000000"
    book.save("in.xlsx")
    assert cli("add-noise in.xlsx -o out.xlsx --rate 1").status == 0
    assert cells_of("out.xlsx")[1:] == [
        [(123, "n"), (datetime(2024, 1, 31, 9), "d"), (1, "n"), (0, "n")],
        [("n/a", "s"), (True, "b"), (0, "n"), (1, "n")],
    ]
    assert openpyxl.load_workbook("out.xlsx").active["A2"].number_format == "000000"


def test_a_table_is_found_below_a_title_and_away_from_the_corner(convert, folder):
    rows = [["x", "label"], [1, "a"], [], ["x", "label"], [2, "b"]]
    save([[], [None, "Survey"], *([None, *row] for row in rows)])
    assert convert("in.xlsx", "out.csv") == {"title": 2, "empty": 1, "repeated header": 1}
    assert (folder / "out.csv").read_text() == "x,label\n1,a\n2,b\n"


def test_a_formula_gives_its_last_value_or_else_its_text(read, folder):
    save([["x", "note", "label"], ["=6*7", "=A1", "a"]], "plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as old, zipfile.ZipFile("in.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"6*7</f>", b"6*7</f><v>42</v>"))
    assert read(folder / "in.xlsx").iloc[0].tolist() == [42, "=A1", "a"]


def test_other_sheets_are_named_and_can_be_picked(cli, read, folder):
    save([["x", "label"], [1, "a"], [2, "b"]], Later=[["y", "label"], [3, "c"]])
    assert "Only the sheet 'Sheet' was read" in cli("add-noise in.xlsx -o out.csv").out
    assert read(folder / "in.xlsx", sheet="later")["y"].tolist() == [3]
    with pytest.raises(InputError, match="no sheet 'Last', only Sheet, Later"):
        read(folder / "in.xlsx", sheet="Last")


def test_text_that_a_cell_cannot_hold_is_refused_and_not_cut(convert, folder):
    pq.write_table(pa.table({"note": ["a", "b" * 40_000], "label": [0, 1]}), "in.parquet")
    with pytest.raises(InputError, match="32,767 characters"):
        convert("in.parquet", "out.xlsx")
    assert not (folder / "out.xlsx").exists()


def test_a_damaged_workbook_is_a_plain_error(read, folder):
    save([["x", "label"]])
    (folder / "cut.xlsx").write_bytes((folder / "in.xlsx").read_bytes()[:900])
    with pytest.raises(InputError, match=r"not a whole \.xlsx workbook"):
        read(folder / "cut.xlsx")
