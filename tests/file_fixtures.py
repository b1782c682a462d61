from datetime import date, timedelta
from typing import NamedTuple

import pandas as pd
import pytest

from noisefilter.cli import main
from noisefilter.io.columns import RECORD
from noisefilter.io.files import Paths, open_files
from noisefilter.io.options import ReadOptions

CLASSES = ["NA", "None", "007"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class ExampleFile(NamedTuple):
    """Three classes far apart, under labels that a careless reader would change."""

    header: str
    rows: list[str]
    corrected: list[str]

    def text(self, rows=None):
        return "".join(f"{line}\n" for line in [self.header, *(rows or self.rows)])

    @property
    def right(self):
        return [row for row in self.rows if row in self.corrected]

    @property
    def wrong(self):
        return [row for row in self.rows if row not in self.corrected]


@pytest.fixture(scope="session")
def sample():
    rows, corrected = [], []
    for i in range(300):
        # Each wrong row has 19 twins with the right label, so any filter gives the same verdicts.
        truth, point = i % 3, i % 15
        day, city = date(2024, 1, 1) + timedelta(17 * point), ["Köln", "Rome"][point % 2]
        height, weight = 1 + truth + point / 100, 900.5 + 300 * truth + point
        cells = f"{123 + i:06},{day},{city},{height:.2f},{weight},"
        rows.append(cells + CLASSES[(truth + (i % 19 == 17)) % 3])
        corrected.append(cells + CLASSES[truth])
    return ExampleFile("id,day,city,height,weight,label", rows, corrected)


@pytest.fixture
def folder(tmp_path, monkeypatch, sample):
    """The working folder, with the sample in in.csv."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_bytes(sample.text().encode())
    return tmp_path


@pytest.fixture
def cli(folder, capsys):
    def run(line, *more):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *map(str, more)])
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def read(folder):
    """The typed columns that a filter would get from a path, or from a file of this text."""

    def run(source, **options):
        if isinstance(source, str):
            (folder / "read.txt").write_bytes(source.encode())
            source = folder / "read.txt"
        with open_files(Paths(input=str(source)), ReadOptions(**options), verbose=True) as files:
            table = files.rows.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        return table.drop(columns=RECORD, errors="ignore")

    return run


@pytest.fixture
def convert(folder):
    """Read and write with no filter in between. Gives the counts of skipped lines."""

    def run(source, *outputs, master=None, remote=None, **options):
        paths = Paths(input=str(source), tables=outputs)
        with open_files(paths, ReadOptions(**options), master=master, remote=remote) as files:
            for output in outputs:
                files.write(files.rows, output)
        return files.skipped

    return run
