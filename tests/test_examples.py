import re
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
from tables import blobs

import noisefilter as nf

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("name", "figure", "least"),
    [
        ("demo", r"Caught (\d+)%", 85),
        ("rdd_script", r"F1 ([\d.]+)", 0.8),
        ("custom_vote", r"another_class: precision ([\d.]+)", 0.95),
        ("categorical_ferns", r"Accuracy ([\d.]+)", 0.85),
        ("power_swing_faults", r"Accuracy ([\d.]+)", 0.9),
    ],
)
def test_an_example_runs_and_does_its_job(name, figure, least, capsys, spark):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    spark.conf.unset("spark.noisefilter.maxDriverRows")
    assert float(re.search(figure, capsys.readouterr().out)[1]) >= least


def test_the_job_runs_from_py_files_with_nowhere_to_cache_kernels(spark_submit, tmp_path):
    shutil.copytree(
        Path(nf.__file__).parent,
        tmp_path / "package" / "noisefilter",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    package = shutil.make_archive(tmp_path / "shipped", "zip", tmp_path / "package")
    blobs((6_000, 6_000)).to_parquet(tmp_path / "table.parquet")
    printed = spark_submit(
        *("--master", "local[1]", "--py-files", package, ROOT / "examples" / "dataframe_job.py"),
        *(tmp_path / "table.parquet", "--plant", 0.2, "--output", tmp_path / "out"),
        HOME="/dev/null",
        XDG_CACHE_HOME="/dev/null/cache",
    )
    assert [float(f1) > 0.9 for f1 in re.findall(r"F1 ([\d.]+)", printed)] == [True, True]
    clean = pd.read_parquet(tmp_path / "out" / "HeterogeneousFilter")
    assert (clean.label == clean.true_label).mean() > 0.99


@pytest.mark.usefixtures("spark")
def test_the_readmes_code_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(code), names)
    assert names["result"].summary.n_noisy > 0
    assert (tmp_path / "report.html").exists()
