import csv
import json

import openpyxl
import pytest


def truths(sample):
    return {row[:6]: row.split(",")[-1] for row in sample.corrected}


def summary(cli, options):
    run = cli(f"clean in.csv --summary - {options}")
    assert run.status == 0, run.err
    return json.loads(run.out)


def test_a_workbook_offers_the_classes_and_comes_back_as_people_save_it(cli, folder, sample):
    assert "--checked r.xlsx" in cli("review in.csv --rows 30 -o r.xlsx").out
    book = openpyxl.load_workbook("r.xlsx")
    header, *rows = map(list, book.active.values)
    at, (drop_down,) = header.index("checked_label"), book.active.data_validations.dataValidation
    assert (str(drop_down.sqref), drop_down.formula1) == ("D2:D31", "Classes!$A$1:$A$3")
    assert [label for (label,) in book["Classes"].values] == ["007", "NA", "None"]
    assert book.active["D2"].number_format == "@"

    saved = openpyxl.Workbook()
    saved.active.append(["Checked on Monday"])
    saved.active.append([*header, "notes"])
    for row in sorted(rows, key=lambda row: row[0])[:20]:
        row[at] = truths(sample)[row[header.index("id")]].lower()
        saved.active.append([*row, "sure"])
    saved.save("r.xlsx")
    (folder / "in.csv").write_text(sample.text(sample.rows[::-1]))
    assert summary(cli, "--checked r.xlsx")["n_checked"] == 20

    saved.active["D7"] = "Nine"
    saved.save("r.xlsx")
    assert "D7" in cli("suspects in.csv --checked r.xlsx").err


def test_rounds_in_csv_add_up_and_no_cell_is_a_formula(cli, folder, sample):
    content = sample.text().replace("Rome", "=1+1").replace("None", "@all")
    (folder / "in.csv").write_text(content)
    checked, seen = "", set()
    for name in ("a.csv", "b.csv"):
        cli(f"review in.csv --rows 20 -o {name} {checked}")
        with open(name, encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        assert {row["city"] for row in rows} == {"'=1+1", "Köln"}
        seen |= {row["id"] for row in rows}
        with open(name, "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
            writer.writeheader()
            writer.writerows(row | {"checked_label": row["label"]} for row in rows)
        checked += f" --checked {name}"
    assert summary(cli, checked)["n_checked"] == len(seen) == 40


def test_a_column_of_checked_labels_settles_its_rows(cli, folder, sample):
    confirmed = sample.wrong[0]
    rows = [f"{row},{row.split(',')[-1] if row == confirmed else ''}" for row in sample.rows]
    (folder / "in.csv").write_text("\n".join([sample.header + ",seen", *rows]))
    assert "seen" not in summary(cli, "--checked seen -o out.csv")["features"]
    assert confirmed in (folder / "out.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("clean in.csv -o out.csv --checked absent.xlsx", "no sheet absent.xlsx"),
        ("review in.csv -o a.csv --checked a.csv --overwrite", "would replace the input"),
        ("review in.csv -o a.libsvm", "Write the sheet as"),
    ],
)
def test_mistakes_with_sheets_are_named(cli, folder, arguments, cause):
    (folder / "a.csv").write_text("row_key,checked_label\nr1,a\n")
    assert cause in cli(arguments).err
