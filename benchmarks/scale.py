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

import pandas as pd
from generated import Shape, documents, table
from harness import MemoryWatch, start_spark
from pyspark.ml.feature import HashingTF

import noisefilter as nf

SHAPES = {
    "SUSY": Shape(5_000_000, 18),
    "HIGGS": Shape(11_000_000, 28),
    "HIGGS-tenth": Shape(1_100_000, 28),
    "Epsilon": Shape(400_000, 2_000),
    "ECBDL": Shape(1_000_000, 631),
    "Classes": Shape(1_000_000, 28, 1_000),
    "Rare": Shape(11_000_000, 28),
    "Sparse": Shape(100_000, 2**18),
}
RARE_LABEL, RARE_ROWS = 2, 300
FILTERS = {"hme": nf.HomogeneousFilter, "auto": nf.NoiseFilter, "hte": nf.HeterogeneousFilter}
NUMBERS_A_FILE = 14_000_000


def parts(name: str):
    shape = SHAPES[name]
    if name == "Sparse":
        words, label, true = documents(shape.rows)
        yield pd.DataFrame({"words": list(words), "label": label, "true_label": true})
        return
    rows_a_file = NUMBERS_A_FILE // shape.features
    for part, start in enumerate(range(0, shape.rows, rows_a_file)):
        frame = table(replace(shape, rows=min(rows_a_file, shape.rows - start)), part=part)
        if name == "Rare" and part == 0:  # ordinary rows, moved 4 deviations along 4 features
            moved, rare = ["x0", "x1", "x2", "x4"], frame.index[:RARE_ROWS]
            frame.loc[rare, moved] += 4 * frame[moved].std()
            frame.loc[rare, ["label", "true_label"]] = RARE_LABEL
        yield frame


def write(name: str, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    draft.mkdir(parents=True, exist_ok=True)
    for part, frame in enumerate(parts(name)):
        frame.to_parquet(draft / f"{part:04}.parquet", use_dictionary=False, compression=None)
    draft.rename(folder)


def run(name: str, method: str, folder: Path) -> None:
    logging.basicConfig(format="%(relativeCreated)9.0f ms  %(message)s")
    logging.getLogger("noisefilter").setLevel("INFO")
    spark = start_spark(memory="2g", max_result="256m")
    with MemoryWatch() as memory:
        start = time.perf_counter()
        data = spark.read.parquet(str(folder))
        if name == "Sparse":
            data = HashingTF(inputCol="words", outputCol="features").transform(data)
        result = FILTERS[method](protect_classes=name != "Rare").run(data)
        flagged = result.summary.n_rows - result.clean.count()
        seconds = time.perf_counter() - start
    caught = result.noisy.where("label != true_label").count()
    wrong = spark.read.parquet(str(folder)).where("label != true_label").count()
    peaks = " | ".join(f"{memory.peak[kind]:.0f}" for kind in ("driver", "worker", "jvm"))
    recall, remark = result.summary.neighbor_recall, ""
    if recall:
        remark = f" recall {recall:.3f}"
    if name == "Rare":
        lost = result.noisy.where(f"label = {RARE_LABEL}").count()
        remark += f" {RARE_ROWS - lost} of {RARE_ROWS} rare rows kept, unprotected"
    print(
        f"| {name}, {SHAPES[name]} | {result.summary.method} | {seconds:.0f} | {peaks} "
        f"| {2 * caught / (flagged + wrong):.3f} |{remark}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder with room for 18 GB of generated data")
    parser.add_argument("--only", default="", help='a regular expression, such as "HIGGS hme"')
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        return run(*options.run, options.scratch / options.run[0])
    print("| Shape | Filter | Seconds | Python driver, MiB | Python worker, MiB | JVM, MiB | F1 |")
    print("| --- | --- | --: | --: | --: | --: | --: |", flush=True)
    for name in SHAPES:
        for method in FILTERS if name in ("HIGGS", "Sparse") else ["hme", "auto"]:
            if re.search(options.only, f"{name} {method}"):
                if not (options.scratch / name).exists():
                    write(name, options.scratch / name)
                subprocess.run([sys.executable, __file__, options.scratch, "--run", name, method])


if __name__ == "__main__":
    main()
