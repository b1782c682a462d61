"""The command's peak memory on a large CSV file, over the file's size."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

CELLS = {
    "measurements": lambda values: values.round(6),
    "one decimal": lambda values: values.round(1),
    "one digit": lambda values: (2 * values + 5).clip(0, 9).astype(int),
}


def write_table(path: Path, cells: str, n_bytes: float) -> None:
    """28 features and two classes, with a tenth of the labels wrong."""
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        while file.tell() < n_bytes:
            values = random.normal(size=(50_000, 28))
            label = (values[:, :4].sum(axis=1) > 0) ^ (random.random(len(values)) < 0.1)
            columns = {f"x{j}": column for j, column in enumerate(CELLS[cells](values).T)}
            options = pyarrow.csv.WriteOptions(include_header=not file.tell())
            pyarrow.csv.write_csv(pa.table(columns | {"label": label.astype(int)}), file, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--cells", choices=CELLS, nargs="+", default=list(CELLS))
    arguments = parser.parse_args()
    for cells in arguments.cells:
        with tempfile.TemporaryDirectory() as folder:
            write_table(path := Path(folder, "in.csv"), cells, arguments.megabytes * 1e6)
            command = ["-m", "noisefilter", "clean", path, "--output", path.with_stem("out")]
            child = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"The command failed on {cells}.")
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            print(
                f"{cells}: {peak / 1e6:,.0f} MB, {peak / path.stat().st_size:.1f} times the file, "
                f"in {usage.ru_utime + usage.ru_stime:.0f} CPU seconds"
            )


if __name__ == "__main__":
    main()
