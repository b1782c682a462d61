import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from noisefilter.errors import InputError

DOCS = Path(__file__).parents[2] / "docs" / "command-line.md"


def test_a_folder_of_parts_is_cleaned_like_the_one_file(spark, cli, folder, sample):
    parts = folder / "parts [1]"
    parts.mkdir()
    for i, rows in enumerate([sample.rows[:20], sample.rows[20:220], sample.rows[220:]]):
        (parts / f"{i}.csv").write_text(sample.text(rows))
    assert cli("clean -o clean.csv --scored far.parquet --trees 20", parts).status == 0
    assert cli("clean in.csv -o here.csv --scored here.parquet --trees 20").status == 0
    written = [part.read_text().split() for part in sorted(Path("clean.csv").glob("part-*.csv"))]
    assert {lines[0] for lines in written} == {sample.header}
    assert [row for lines in written for row in lines[1:]] == sample.right
    assert pq.read_table("far.parquet").to_pylist() == pq.read_table("here.parquet").to_pylist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '\ufeffTitle\r\nnote;x;label\r\n"two\r\n\r\nlines";1,5;a\r\n;;\r\nb;?;007\r\n'),
        ("a.tsv", "a.b\t`at`\tlabel\n1\t2024-01-01 10:00:00+02:00\tx\n"),
        ("a.libsvm", "+1 2:0.5\n-1 1:7 3:1\n"),
    ],
)
def test_spark_reads_and_writes_a_file_as_the_local_path_does(
    spark, convert, folder, name, content
):
    (folder / name).write_bytes(content.encode())
    convert(name, f"here/{name}", "here/a.jsonl")
    convert((folder / name).as_uri(), f"far/{name}", "far/a.jsonl")
    here, far = ({p.name: p.read_bytes() for p in Path(side).iterdir()} for side in ("here", "far"))
    assert far == here


def test_a_broken_row_on_an_executor_is_a_plain_error(spark, convert, folder, sample):
    (folder / "in.csv").write_text(sample.text() + "too,short\n")
    with pytest.raises(InputError, match=r"^The row 'too,short' has 2 cells"):
        convert("in.csv", "out.csv", master="local[2]")
    assert os.listdir() == ["in.csv"]


def test_parts_with_different_headers_are_refused(spark, convert, folder):
    (folder / "parts").mkdir()
    (folder / "parts" / "a.csv").write_text("x,y,label\n1,2,a\n")
    (folder / "parts" / "b.csv").write_text("y,x,label\n2,1,a\n")
    with pytest.raises(InputError, match=r"b\.csv does not have the same header"):
        convert("parts", "out.csv")


def test_a_hadoop_file_system_gets_the_same_output_and_the_same_care(spark, convert, folder):
    mounts = spark.sparkContext._jsc.hadoopConfiguration()
    mounts.set("fs.viewfs.mounttable.lake.link./data", folder.as_uri())
    convert("viewfs://lake/data/in.csv", "viewfs://lake/data/out.csv")
    assert (folder / "out.csv").read_bytes() == (folder / "in.csv").read_bytes()
    with pytest.raises(InputError, match="exists already"):
        convert("viewfs://lake/data/in.csv", "viewfs://lake/data/out.csv")
    assert not list(folder.glob(".noisefilter-*/"))


def test_the_documented_spark_submit_line_works(folder, sample):
    script = re.search(r"```sh\n(echo [^`]*spark-submit[^`]*)```", DOCS.read_text())[1]
    (folder / "in.csv").rename("train.csv")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run = subprocess.run(
        ["sh", "-e", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "SparkContext" in run.stdout + run.stderr
    assert (folder / "clean.csv").read_text() == sample.text(sample.right)


def test_partition_values_come_through_as_they_are_written(spark, convert, folder):
    for year, code in (2023, "01234"), (2024, "1234"):
        for name in ("parquet", "csv"):
            (folder / name / f"year={year}" / f"zip={code}").mkdir(parents=True)
        pq.write_table(pa.table({"label": [1]}), f"parquet/year={year}/zip={code}/0.parquet")
        Path(f"csv/year={year}/zip={code}/0.csv").write_text("x,label\n\n5,1\n")
    convert("parquet", "a.parquet")
    assert convert("csv", "b.parquet") == {"empty": 2}
    for output in ("a.parquet", "b.parquet"):
        found = pq.read_table(output, columns=["year", "zip"]).to_pydict()
        assert found == {"year": [2023, 2024], "zip": ["01234", "1234"]}


def test_what_spark_writes_is_read_and_stays_readable_by_spark(spark, read, convert, folder):
    notes = ['disk 5"', 'say "hi", ok', "a\\b, c", 'end\\"', "two\nlines", "plain\\"]
    rows = spark.createDataFrame(enumerate(notes), "label int, note string").coalesce(1)
    rows = rows.selectExpr("*", "timestamp'9999-12-31 00:00:00' as valid_to")
    rows.write.csv(str(folder / "csv"), header=True)
    assert read(next(folder.glob("csv/*.csv")), text=["note"])["note"].tolist() == notes
    rows.write.parquet(str(folder / "parquet"))
    convert(next(folder.glob("parquet/*.parquet")), "out.parquet")
    assert spark.read.parquet(str(folder / "out.parquet")).exceptAll(rows).isEmpty()


def test_spark_keeps_an_encoding_and_writes_a_workbook(spark, read, convert, folder, sample):
    (folder / "old.csv").write_bytes(sample.text().encode("cp1252"))
    convert("old.csv", "out.csv", "out.xlsx", master="local[2]", encoding="cp1252")
    assert (folder / "out.csv").read_bytes() == (folder / "old.csv").read_bytes()
    assert read(folder / "out.xlsx").equals(read(folder / "in.csv"))


@pytest.fixture
def server(spark, connect):
    return f"sc://127.0.0.1:{spark.conf.get('spark.connect.grpc.binding.port')}"


def test_the_command_runs_over_spark_connect(server, cli, folder, sample):
    run = cli(f"clean in.csv -o out.csv --scored far.parquet --remote {server}")
    assert run.status == 0, run.err
    assert (folder / "out.csv").read_text() == sample.text(sample.right)
    cli("clean in.csv --scored here.parquet")
    assert pq.read_table("far.parquet").to_pylist() == pq.read_table("here.parquet").to_pylist()


def test_a_connect_server_resolves_uris_and_replaces_nothing(server, convert, folder, sample):
    for part, rows in ("a", sample.rows[:20]), ("b", sample.rows[20:]):
        (folder / "parts" / f"half={part}").mkdir(parents=True)
        (folder / "parts" / f"half={part}" / "0.csv").write_text(sample.text(rows))
    source, output = ((folder / name).as_uri() for name in ("parts", "out.parquet"))
    convert(source, output, remote=server)
    assert pq.read_table("out.parquet")["half"].to_pylist() == ["a"] * 20 + ["b"] * 280
    with pytest.raises(InputError, match="cannot replace"):
        convert(source, output, remote=server)
    (folder / "parts" / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        convert(source, remote=server)


def test_a_server_that_does_not_answer_is_named_without_its_token(connect, cli, monkeypatch):
    monkeypatch.setattr("noisefilter.io.spark_session._SECONDS_TO_CONNECT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        run = cli(
            f"suspects in.csv --remote sc://127.0.0.1:{silent.getsockname()[1]}/;token=secret"
        )
    assert run.err == "Error: No Spark Connect server answers at 127.0.0.1.\n"
