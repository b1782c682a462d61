import json
import subprocess
import sys

import pandas as pd
import pytest


def test_clean_splits_the_rows_and_writes_them_as_they_came(cli, folder, sample):
    run = cli("clean in.csv -o clean.csv --noisy noisy.csv --summary s.json --report r.html")
    assert run.status == 0
    assert (folder / "clean.csv").read_text() == sample.text(sample.right)
    assert (folder / "noisy.csv").read_text() == sample.text(sample.wrong)
    assert json.loads((folder / "s.json").read_text())["n_noisy"] == 15
    assert "Wrote 285 rows to clean.csv" in run.out
    assert run.err == ""
    page = (folder / "r.html").read_text()
    assert sample.wrong[0][:6] in page
    assert "__record__" not in page + run.out + (folder / "s.json").read_text()


@pytest.mark.parametrize("method", ["hme --trees 20 --folds 3", "hte --vote consensus", "enn"])
def test_each_method_finds_the_wrong_labels(cli, folder, sample, method):
    run = cli(f"clean in.csv -o c.csv --noisy n.csv --features height,WEIGHT --method {method}")
    assert run.status == 0
    assert len(set(sample.wrong) & set((folder / "n.csv").read_text().split())) >= 14


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_relabel_changes_only_the_wrong_labels(cli, folder, sample, name):
    cli(f"clean in.csv -o {name} --relabel")
    assert (folder / name).read_text().replace("\t", ",") == sample.text(sample.corrected)


@pytest.mark.parametrize(
    ("name", "row"),
    [("a.libsvm", "{label:+d} 1:{x}.50"), ("a.jsonl", '{{"x": {x}.5, "label": {label}}}')],
)
def test_relabel_keeps_the_spelling_of_the_file(cli, folder, name, row):
    right = [row.format(label=1 if i % 2 else -1, x=i % 2 * 100 + i % 7) for i in range(200)]
    (folder / name).write_text("\n".join([row.format(label=1, x=0), *right[1:]]))
    cli(f"clean {name} -o fixed-{name} --relabel")
    assert (folder / f"fixed-{name}").read_text().splitlines() == right


def test_scored_holds_every_row_with_its_verdict(cli, sample):
    cli("clean in.csv -o c.csv --scored s.csv")
    scored = pd.read_csv("s.csv", keep_default_na=False, dtype={"id": str})
    assert scored["id"][scored["is_noise"]].tolist() == [row[:6] for row in sample.wrong]
    assert scored["suggested_label"].tolist() == [row.split(",")[-1] for row in sample.corrected]


def test_planted_noise_is_found_again_even_without_a_header(cli, folder, sample):
    (folder / "bare.csv").write_text("\n".join(sample.corrected))
    assert cli("add-noise bare.csv -l last -o planted.csv --rate 0.1").status == 0
    planted = pd.read_csv("planted.csv", keep_default_na=False)
    assert planted["true_label"].tolist() == [row.split(",")[-1] for row in sample.corrected]
    assert 15 <= (planted["c6"] != planted["true_label"]).sum() <= 45
    summary = json.loads(cli("clean planted.csv -l last -o c.csv --summary -").out)
    assert summary["evaluation"]["f1"] > 0.9
    assert "true_label" not in summary["features"]


def test_a_separator_at_the_end_of_each_row_adds_no_feature(cli, folder, sample):
    (folder / "in.csv").write_text(sample.text().replace("\n", ",\n"))
    summary = json.loads(cli("clean in.csv -o c.csv --summary -").out)
    assert summary["left_out"]["c7"] == "excluded"


def test_suspects_shows_row_numbers_and_prints_text_as_text(cli, folder, sample):
    content = sample.text().replace("Rome", "[/b]\x1b[2J").replace("Köln", "[/b]\x1b[2J")
    (folder / "in.csv").write_text(content)
    run = cli("suspects in.csv -n 15 --quiet")
    rows = [line.split() for line in run.out.splitlines()[-15:]]
    assert sorted(int(row[0]) for row in rows) == list(range(18, 300, 19))
    assert r"[/b]\x1b[2J" in rows[0]
    assert run.err == ""


def test_suspects_cuts_a_text_to_the_room_that_is_left(cli, folder, sample, monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    (folder / "in.csv").write_text(sample.text().replace("Rome", "A long remark " * 9))
    lines = cli("suspects in.csv -n 15").out.splitlines()[-15:]
    assert any("A long remark" in line for line in lines)
    assert max(map(len, lines)) <= 90


def test_overwrite_replaces_an_output_but_never_the_input(cli, folder, sample):
    (folder / "out.csv").write_text("old")
    assert cli("clean in.csv -o out.csv --overwrite").status == 0
    assert (folder / "out.csv").read_text() == sample.text(sample.right)
    assert cli("clean in.csv -o out.csv --report in.csv --overwrite").status == 1
    assert (folder / "in.csv").read_text() == sample.text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "no file or folder absent.csv"),
        ("in.csv --label lable", "'lable'"),
        ("in.csv --label id", "300"),
        ("in.csv --vote most", "most"),
        ("in.csv --method enn --trees 5", "--trees does not apply"),
        ("in.csv --noisy in.csv/n.csv", "replace the input"),
        ("cut.csv.gz", "cut.csv.gz"),
    ],
)
def test_an_error_is_short_and_leaves_no_file(cli, folder, arguments, cause):
    (folder / "cut.csv.gz").write_bytes(b"\x1f\x8b\x08")
    run = cli(f"clean {arguments} -o out.csv --quiet")
    assert run.status == 1
    assert cause in run.err
    assert len(run.err.splitlines()) <= 2
    assert sorted(path.name for path in folder.iterdir()) == ["cut.csv.gz", "in.csv"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [("--help", "pandas"), ("clean in.csv -o out.csv", "pyspark")]
)
def test_nothing_heavy_is_imported_without_need(folder, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "noisefilter", *arguments.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imports
    assert unwanted not in imports


def test_any_one_output_is_enough_but_none_is_not(cli, folder, sample):
    assert cli("clean in.csv --noisy noisy.csv --n-jobs 1").status == 0
    assert (folder / "noisy.csv").read_text() == sample.text(sample.wrong)
    assert cli("clean in.csv").status == cli("clean in.csv --relabel --summary -").status == 2


def test_skipped_lines_are_counted_in_the_printed_and_the_written_summary(cli, folder, sample):
    (folder / "in.csv").write_text(f"Survey\n{sample.text()}\n\n{sample.header}\n")
    run = cli("clean in.csv --summary s.json")
    assert "Lines skipped in in.csv: 2 empty, 1 title, 1 repeated header." in run.out
    summary = json.loads((folder / "s.json").read_text())
    assert (summary["n_rows"], summary["n_skipped_lines"]) == (300, 4)
    assert summary["skipped_lines"] == {"empty": 2, "title": 1, "repeated header": 1}


def test_probabilities_and_sources_come_from_columns(cli, folder):
    rows = [
        f"{i % 2 * 0.98 + 0.01},{0.99 - i % 2 * 0.98},{'ab'[i % 2 == (i % 25 == 0)]},s{i % 3}"
        for i in range(500)
    ]
    (folder / "p.csv").write_text("\n".join(["p_a,p_b,label,who", *rows]))
    summary = json.loads(cli("clean p.csv --probabilities p_a,p_b --source who --summary -").out)
    assert (summary["n_noisy"], len(summary["sources"])) == (20, 3)


def test_hard_noise_is_planted_and_verbose_names_each_stage(cli):
    run = cli("add-noise in.csv -o out.csv --kind hard --features city --rate 0.3 --verbose")
    planted = pd.read_csv("out.csv", keep_default_na=False)
    assert 60 <= (planted["label"] != planted["true_label"]).sum() <= 120
    assert "reading in.csv" in run.err
