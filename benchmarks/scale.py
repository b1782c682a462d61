"""The paper's shapes from Parquet, with a 2 GiB JVM: time and peak memory, a process for each."""

from __future__ import annotations

import argparse
import logging
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from generated import Shape, table
from harness import MemoryWatch, start_spark

import noisefilter as nf

SHAPES = {
    "SUSY": Shape(5_000_000, 18),
    "HIGGS": Shape(11_000_000, 28),
    "HIGGS-tenth": Shape(1_100_000, 28),
    "Epsilon": Shape(400_000, 2_000),
    "ECBDL": Shape(1_000_000, 631),
    "Classes": Shape(1_000_000, 28, 1_000),
}
FILTERS = {"hme": nf.HomogeneousFilter, "auto": nf.NoiseFilter, "hte": nf.HeterogeneousFilter}
NUMBERS_A_FILE = 14_000_000


def write(shape: Shape, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    draft.mkdir(parents=True, exist_ok=True)
    rows_a_file = NUMBERS_A_FILE // shape.features
    for part, start in enumerate(range(0, shape.rows, rows_a_file)):
        frame = table(replace(shape, rows=min(rows_a_file, shape.rows - start)), part=part)
        frame.to_parquet(draft / f"{part:04}.parquet", use_dictionary=False, compression=None)
    draft.rename(folder)


def run(name: str, method: str, folder: Path) -> None:
    logging.basicConfig(format="%(relativeCreated)9.0f ms  %(message)s")
    logging.getLogger("noisefilter").setLevel("INFO")
    spark = start_spark(memory="2g", max_result="256m")
    with MemoryWatch() as memory:
        start = time.perf_counter()
        result = FILTERS[method]().run(spark.read.parquet(str(folder)))
        flagged = result.summary.n_rows - result.clean.count()
        seconds = time.perf_counter() - start
    caught = result.noisy.where("label != true_label").count()
    wrong = spark.read.parquet(str(folder)).where("label != true_label").count()
    peaks = " | ".join(f"{memory.peak[kind]:.0f}" for kind in ("driver", "worker", "jvm"))
    recall = result.summary.neighbor_recall
    print(
        f"| {name}, {SHAPES[name]} | {result.summary.method} | {seconds:.0f} | {peaks} "
        f"| {2 * caught / (flagged + wrong):.3f} |" + (f" recall {recall:.3f}" if recall else "")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder with room for 16 GB of generated data")
    parser.add_argument("--only", default="", help='a regular expression, such as "HIGGS hme"')
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        return run(*options.run, options.scratch / options.run[0])
    print("| Shape | Filter | Seconds | Python driver, MiB | Python worker, MiB | JVM, MiB | F1 |")
    print("| --- | --- | --: | --: | --: | --: | --: |", flush=True)
    for name, shape in SHAPES.items():
        for method in FILTERS if name == "HIGGS" else ["hme", "auto"]:
            if re.search(options.only, f"{name} {method}"):
                if not (options.scratch / name).exists():
                    write(shape, options.scratch / name)
                subprocess.run([sys.executable, __file__, options.scratch, "--run", name, method])


if __name__ == "__main__":
    main()
