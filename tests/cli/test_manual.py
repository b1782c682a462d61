import re
import shlex
import tomllib
from pathlib import Path

import openpyxl

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "command-line.md").read_text()


def test_the_recipes_run(cli, folder, sample):
    for name in ("train.csv", "new.csv"):
        (folder / name).write_text(sample.text().replace(",label", ",species"))
    recipes = re.findall(r"(?m)^noisefilter (.*)", PAGE.partition("## On Spark")[0])
    assert len(recipes) > 5
    for recipe in recipes:
        run = cli("", *shlex.split(recipe))
        assert run.status == 0, run.err
        if recipe.startswith("review"):
            book = openpyxl.load_workbook("review.xlsx")
            book.active["D2"] = book.active["B2"].value
            book.save("review.xlsx")


def test_the_line_for_vendors_installs_every_dependency_but_pyspark():
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = re.findall(r"'([\w-]+>=[\d.]+)'", PAGE.partition("--no-deps")[2])
    assert listed == [need for need in wanted if not need.startswith(("pyspark", "setuptools"))]
