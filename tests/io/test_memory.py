import gzip

import pyarrow.parquet as pq
import pytest

from noisefilter.io import memory
from noisefilter.io.formats import base


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.parquet"])
def test_a_file_past_the_memory_is_sent_to_spark(cli, convert, folder, monkeypatch, name):
    (folder / "in.csv.gz").write_bytes(gzip.compress((folder / "in.csv").read_bytes()))
    convert("in.csv", "in.parquet")
    monkeypatch.setattr(memory, "machine_memory", lambda: 20_000)
    run = cli(f"suspects {name}")
    assert run.status == 1
    assert "--master" in run.err


@pytest.mark.parametrize("classes", ["01", "ab"])
def test_narrow_columns_change_no_verdict_and_no_output(cli, read, folder, monkeypatch, classes):
    labels = [classes[(i % 7 > 3) != (i % 13 == 0)] for i in range(300)]
    rows = [
        f"{i % 7 * 50 - 9},{i % 5 / 4 or ''},{i % 11 / 10},{'uvw'[i % 3]},{labels[i]}"
        for i in range(300)
    ]
    (folder / "in.csv").write_text("\n".join(["n,half,tenth,code,label", *rows]))

    def outputs(name):
        cli(
            f"clean in.csv --scored {name}/a.parquet -o {name}/b.jsonl --relabel --summary {name}/c"
        )
        cli(f"review in.csv -o {name}/d.csv")
        cli(f"add-noise in.csv -o {name}/e.csv")
        written = [
            (folder / name / file).read_text() for file in ("b.jsonl", "c", "d.csv", "e.csv")
        ]
        return [pq.read_table(f"{name}/a.parquet"), *written]

    wide, n_bytes = outputs("wide"), read(folder / "in.csv").memory_usage().sum()
    monkeypatch.setattr(base, "CHUNK_BYTES", 100)
    assert outputs("narrow") == wide
    assert read(folder / "in.csv").memory_usage().sum() < 0.5 * n_bytes
