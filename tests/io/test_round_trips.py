"""Any table, saved by another program in any format, comes through the command value for value."""

import csv
import io
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from noisefilter.cli import main
from noisefilter.io.files import Paths, open_files
from noisefilter.io.options import ReadOptions

NAMES = ["x", "note", "count", "label"]
AWKWARD = st.sampled_from([*",;\t\"'\\\n\r %{}?=#@0a\ufeff\x1bé中", "\\n", '\\"', "_x000D_", "NA"])
NOTES = st.lists(AWKWARD | st.characters(codec="utf-8"), min_size=1, max_size=6).map("".join)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
COUNTS = st.integers(-(2**63), 2**63 - 1)
TABLES = st.lists(st.tuples(FLOATS, NOTES, st.none() | COUNTS), min_size=1, max_size=6).map(
    lambda odd: [
        [*row, ["no", "yes"][i % 2]]
        for i, row in enumerate([*odd, *[(i + 0.5, "plain", i) for i in range(12)]])
    ]
)


def seeded(n_examples):
    checks = list(HealthCheck)
    return settings(
        max_examples=n_examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=checks,
    )


def typed(rows):
    return [[float(x), note, int(n) if n else None, label] for x, note, n, label in rows]


def save_delimited(rows, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, "excel" if path.suffix == ".csv" else "excel-tab").writerows(
            [NAMES, *rows]
        )


def load_delimited(path):
    with path.open(newline="", encoding="utf-8") as file:
        return typed(list(csv.reader(file, "excel" if path.suffix == ".csv" else "excel-tab"))[1:])


def save_jsonl(rows, path):
    path.write_text("".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in rows))


def load_jsonl(path):
    return [list(json.loads(line).values()) for line in path.read_bytes().splitlines()]


def save_parquet(rows, path):
    pq.write_table(pa.table(list(zip(*rows, strict=True)), NAMES), path)


def load_parquet(path):
    return [list(row.values()) for row in pq.read_table(path).to_pylist()]


def save_arff(rows, path):
    types = ["numeric", "string", "integer", "{no,yes}"]
    lines = ["@relation r", *map("@attribute {} {}".format, NAMES, types), "@data"]
    for x, note, count, label in rows:
        escaped = re.sub(r"['\\]", r"\\\g<0>", note).replace("\n", r"\n").replace("\r", r"\r")
        lines.append(f"{x},'{escaped}',{'?' if count is None else count},{label}")
    path.write_bytes("\n".join(lines).encode())


def load_arff(path):
    lines = path.read_bytes().decode().partition("\n@data\n")[2].split("\n")[:-1]
    rows = [re.fullmatch(r"(.*?),(.*),(.*),(.*)", line).groups() for line in lines]
    escapes = {"n": "\n", "r": "\r", "t": "\t"}

    def text(cell):
        inside = cell[1:-1] if cell[0] == "'" else cell
        return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), inside)

    return typed((x, text(note), count.strip("?"), label) for x, note, count, label in rows)


def load_xlsx(path):
    rows = list(openpyxl.load_workbook(path).active.values)[1:]
    unescape = openpyxl.utils.escape.unescape
    return typed(
        (x, unescape(note), "" if n is None else str(n), label) for x, note, n, label in rows
    )


def save_xlsx(rows, path):
    save_parquet(rows, path.with_suffix(".parquet"))
    copy(path.with_suffix(".parquet"), path)


FORMATS = {
    ".csv": (save_delimited, load_delimited),
    ".tsv": (save_delimited, load_delimited),
    ".jsonl": (save_jsonl, load_jsonl),
    ".parquet": (save_parquet, load_parquet),
    ".arff": (save_arff, load_arff),
    ".xlsx": (save_xlsx, load_xlsx),
}


def copy(source, *outputs):
    paths = Paths(input=str(source), tables=list(map(str, outputs)))
    with open_files(paths, ReadOptions(text=["note"]), verbose=True) as files:
        for output in paths.tables:
            files.write(files.rows, output)


def clean(source, *options):
    kept, noisy = source.with_stem("kept"), source.with_stem("noisy")
    outputs = ["-o", str(kept), "--noisy", str(noisy), "-q", "-m", "enn", "--unprotected"]
    with pytest.raises(SystemExit, match="0"):
        main(["clean", str(source), *outputs, *options])
    return kept, noisy


@pytest.mark.parametrize("source", FORMATS)
@seeded(6)
@given(TABLES)
def test_a_table_keeps_every_value_from_each_format_to_each_other(source, rows):
    with tempfile.TemporaryDirectory() as folder:
        FORMATS[source][0](rows, path := Path(folder, "in" + source))
        outputs = [Path(folder, "out" + target) for target in FORMATS]
        copy(path, *outputs)
        for output in outputs:
            loaded = FORMATS[output.suffix][1](output)
            if source == ".xlsx":  # where long integers are text
                loaded = typed(
                    (x, note, "" if n is None else str(n), y) for x, note, n, y in loaded
                )
            assert loaded == rows, output.name


@pytest.mark.parametrize("extension", FORMATS)
@seeded(4)
@given(TABLES)
def test_every_row_is_either_kept_or_noisy(extension, rows):
    save, load = FORMATS[extension]
    with tempfile.TemporaryDirectory() as folder:
        save(rows, path := Path(folder, "in" + extension))
        kept, noisy = map(load, clean(path, "--features", "count"))
    assert sorted(kept + noisy, key=repr) == sorted(rows, key=repr)


@seeded(8)
@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.integers(0, 2), st.integers(0, 99)), max_size=9))
def test_every_libsvm_row_is_either_kept_or_noisy(odd):
    rows = np.array([*odd, *[(i, i % 3, 7) for i in range(12)]])
    features = np.column_stack([rows[:, 0], np.arange(len(rows)) + 1])
    dump_svmlight_file(
        features,
        rows[:, 1],
        text := io.BytesIO(),
        zero_based=False,
        query_id=rows[:, 2].astype(int),
    )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "in.libsvm")).write_bytes(text.getvalue())
        kept, noisy = (output.read_bytes().splitlines() for output in clean(path))
        assert sorted(kept + noisy) == sorted(text.getvalue().splitlines())
        for old, new in [("in.libsvm", "b.parquet"), ("b.parquet", "c.libsvm")]:
            paths = Paths(input=f"{folder}/{old}", tables=[f"{folder}/{new}"])
            with open_files(paths, ReadOptions()) as files:
                files.write(files.rows, paths.tables[0])
        before, after = (load_svmlight_file(p, query_id=True) for p in (path, paths.tables[0]))
    assert (before[0] != after[0]).nnz == 0
    assert np.array_equal(before[1:], after[1:])
