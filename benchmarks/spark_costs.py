"""What Spark adds to a filter, on `local[2]`, as ratios to other work in the same run."""

from __future__ import annotations

import argparse
import os
import socket
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from harness import start_spark

FILTERS = {"HME-BD": "HomogeneousFilter", "NoiseFilter": "NoiseFilter"}
clock: Callable[[], float] = time.perf_counter
cpu_by_process: dict[int, float] = {}


def cpu_seconds() -> float:
    """Of this process, its JVM and their workers, among them those that have ended since."""
    me = psutil.Process()
    for process in [me, *me.children(recursive=True)]:
        with suppress(psutil.Error):
            cpu_by_process[process.pid] = sum(process.cpu_times()[:2])
    return sum(cpu_by_process.values())


def seconds(*contenders: Callable[[], object], runs: int, warm_up: bool = True) -> list[float]:
    """Medians. The contenders take turns, so that a JVM that is still warming up favours none."""
    times = []
    for _ in range(runs + warm_up):
        for contender in contenders:
            start = clock()
            contender()
            times.append(clock() - start)
    by_contender = np.reshape(times, (-1, len(contenders)))[warm_up:].T
    return list(map(statistics.median, by_contender))


def report(work: str, ours: float, against: str, figure: float, target: float, f1: float) -> None:
    print(f"| {work} | {ours:.2f} | {against} | {figure:.2f} | {target} | {f1:.3f} |", flush=True)


def written(folder: Path, *shape: int, strings: bool = False) -> pd.DataFrame:
    """A generated table, also as two Parquet files."""
    from generated import Shape, table

    frame = table(Shape(*shape))
    for name in frame.columns[:4] if strings else ():
        frame[name] = "level " + pd.qcut(frame[name], 30, labels=False).astype(str)
    folder.mkdir()
    for name, part in (("a", frame[: len(frame) // 2]), ("b", frame[len(frame) // 2 :])):
        part.to_parquet(folder / f"{name}.parquet", index=False)
    return frame


def f1_of(clean: pd.DataFrame, frame: pd.DataFrame) -> float:
    wrong, missed = ((rows.label != rows.true_label).sum() for rows in (frame, clean))
    return 2 * (wrong - missed) / (len(frame) - len(clean) + wrong)


def passed_through(rows):
    return rows.mapInArrow(lambda batches: batches, rows.schema)


def make(name: str):
    import noisefilter as nf

    return getattr(nf, FILTERS[name])()


def count_clean(noise_filter, rows) -> None:
    with noise_filter.run(rows) as result:
        clean = result.clean
        len(clean) if isinstance(clean, pd.DataFrame) else clean.count()


def one_application(name: str, folder: Path) -> None:
    rows = start_spark().read.parquet(str(folder / "in"))
    kept = make(name).run(rows).clean if name in FILTERS else passed_through(rows)
    kept.write.parquet(str(folder / name), mode="overwrite")
    print(cpu_seconds())


def application(folder: Path, scale: float, runs: int) -> None:
    """A new application from Parquet to Parquet, over one that only passes the rows through."""
    frame = written(folder / "in", int(1_200_000 * scale), strings=True)
    for name in FILTERS:
        make(name).run(frame[:60_000])  # an installation compiles its kernels once

    def launch(name: str) -> float:
        start = time.perf_counter()
        command = [sys.executable, __file__, "--application", name, folder]
        printed = subprocess.run(command, check=True, capture_output=True).stdout
        return float(printed) if clock is cpu_seconds else time.perf_counter() - start

    times = [[launch(name) for name in ("bare", *FILTERS)] for _ in range(runs)]
    bare, *filtered = np.median(times, axis=0)
    for name, ours, target in zip(FILTERS, filtered, (1.3, 1.8), strict=True):
        work = f"A new application, {name}, {len(frame):,} × 28 with strings"
        quality = f1_of(pd.read_parquet(folder / name), frame)
        report(work, ours, f"times a bare one of {bare:.2f} s", ours / bare, target, quality)


def added_passes(work: str, noise_filter, frame, rows, target: float, runs: int) -> None:
    rows.cache().count()
    ours, local, bare = seconds(
        partial(count_clean, noise_filter, rows),
        partial(count_clean, noise_filter, frame),
        lambda: passed_through(rows).count(),
        runs=runs,
    )
    rows.unpersist()
    against = f"bare passes of {bare:.2f} s, over {local:.2f} s in memory"
    quality = f1_of(noise_filter.run(frame).clean, frame)
    report(work, ours, against, (ours - local) / bare, target, quality)


def passes(folder: Path, scale: float, runs: int) -> None:
    """The bare passes that Spark adds to the time in memory."""
    frame = written(folder / "in", int(100_000 * scale), 100, 10)
    rows, work = start_spark().read.parquet(str(folder / "in")), f"{len(frame):,} × 100, 10 classes"
    added_passes(f"NoiseFilter, {work}", make("NoiseFilter"), frame, rows, 3, runs)


def fitted(folder: Path, scale: float, runs: int) -> None:
    """The same for a fitted filter."""
    frame = written(folder / "in", int(1_000_000 * scale))
    rows, trained = start_spark().read.parquet(str(folder / "in")), make("NoiseFilter").run(frame)
    work = f"A fitted NoiseFilter, {len(frame):,} × 28"
    added_passes(work, trained.fitted, frame, rows, 1.5, runs)


def connect(folder: Path, scale: float, runs: int) -> None:
    """Spark Connect over classic Spark, from Parquet to `clean.count()`, in one JVM."""
    from pyspark.sql.connect.session import SparkSession

    frame, classic = written(folder / "in", int(1_000_000 * scale)), start_spark()
    client = SparkSession(f"sc://127.0.0.1:{classic.conf.get('spark.connect.grpc.binding.port')}")
    both = [session.read.parquet(str(folder / "in")) for session in (client, classic)]
    for name in FILTERS:
        ours, theirs = seconds(
            *(partial(count_clean, make(name), rows) for rows in both), runs=runs
        )
        with make(name).run(both[0]) as result:
            quality = f1_of(result.clean.select("label", "true_label").toArrow().to_pandas(), frame)
        against = f"times classic Spark's {theirs:.2f} s"
        report(
            f"{name} on Connect, {len(frame):,} × 28", ours, against, ours / theirs, 1.5, quality
        )


def serve_connect() -> None:
    """Let the JVM that is started next be a Connect server too, for this machine alone."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    os.environ["PYSPARK_SUBMIT_ARGS"] = (
        "--conf spark.plugins=org.apache.spark.sql.connect.SparkConnectPlugin "
        "--conf spark.connect.grpc.binding.address=127.0.0.1 "
        f"--conf spark.connect.grpc.binding.port={port} pyspark-shell"
    )


def main() -> None:
    global clock
    cases = {case.__name__: case for case in (application, passes, fitted, connect)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases, nargs="?", default="application")
    parser.add_argument("--scale", type=float, default=1, help="a share of the rows")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    parser.add_argument("--application", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.application:
        return one_application(options.application[0], Path(options.application[1]))
    if options.case == "connect":
        serve_connect()
    clock = cpu_seconds if options.cpu else clock
    print("| Work | Seconds | Measured in | Figure | At most | F1 |")
    print("| --- | --: | --- | --: | --: | --: |", flush=True)
    with TemporaryDirectory() as folder:
        cases[options.case](Path(folder), options.scale, options.runs)


if __name__ == "__main__":
    main()
