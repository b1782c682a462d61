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
@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "page"})
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if heading else [""]
        assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
