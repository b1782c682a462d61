"""Times contenders side by side, and prints the table."""

from __future__ import annotations

import os
import statistics
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import psutil

Quality = Callable[[], float]
Contender = Callable[[], Quality]
"""Does the timed work, and returns a function that scores it afterwards."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    quality: float = float("nan")
    peak_mib: float = float("nan")


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: Timing
    peer_name: str
    peer: Timing
    target: float | None = None

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.ours.seconds

    def row(self) -> str:
        cells = [
            self.work,
            f"{self.ours.seconds:.2f}",
            f"{self.ours.peak_mib:.0f}",
            f"{self.ours.quality:.3f}",
            self.peer_name,
            f"{self.peer.seconds:.2f}",
            f"{self.peer.quality:.3f}",
            f"{self.ratio:.3g}×",
            f"{self.target:g}×" if self.target else "",
        ]
        return "| " + " | ".join("" if cell == "nan" else cell for cell in cells) + " |"


def print_table(comparisons: list[Comparison]) -> None:
    print("| Work | Seconds | MiB | Quality | Against | Seconds | Quality | Ratio | Target |")
    print("| --- | --: | --: | --: | --- | --: | --: | --: | --: |")
    for comparison in sorted(comparisons, key=lambda c: c.ratio / (c.target or 1)):
        print(comparison.row())


def measure(contender: Contender, repeat_below: float = 3) -> Timing:
    """One run of slow work. Quick work is warmed up by that run, then takes the median of three."""
    first = once(contender)
    if first.seconds > repeat_below:
        return first
    runs = [once(contender, look_every=60) for _ in range(3)]  # watching memory takes the GIL
    seconds = statistics.median(run.seconds for run in runs)
    return Timing(seconds, first.quality, first.peak_mib)


def once(contender: Contender, look_every: float = 0.25) -> Timing:
    with MemoryWatch(look_every) as memory:
        start = time.perf_counter()
        quality = contender()
        seconds = time.perf_counter() - start
    return Timing(seconds, quality(), memory.peak["all"] - memory.before)


class MemoryWatch:
    """The peak resident MiB of this process, its JVM, its largest Python worker, and all."""

    def __init__(self, look_every: float = 0.25) -> None:
        self.look_every = look_every

    def __enter__(self) -> MemoryWatch:
        self.peak = dict.fromkeys(["driver", "jvm", "worker", "all"], 0.0)
        self.before, self.done = self.look(), threading.Event()
        self.thread = threading.Thread(target=self.watch)
        self.thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.done.set()
        self.thread.join()
        self.look()

    def watch(self) -> None:
        while not self.done.wait(self.look_every):
            self.look()

    def look(self) -> float:
        me, total = psutil.Process(), 0.0
        for process in [me, *me.children(recursive=True)]:
            with suppress(psutil.Error):
                kind = (
                    "driver" if process == me else "jvm" if process.name() == "java" else "worker"
                )
                if (
                    kind == "worker"
                    and "python" not in process.name()
                    and "noise" not in process.name()
                ):
                    continue  # the JVM, caught between fork and exec
                mib = process.memory_info().rss / 2**20
                self.peak[kind], total = max(self.peak[kind], mib), total + mib
        self.peak["all"] = max(self.peak["all"], total)
        return total


@cache
def start_spark(memory: str = "8g", max_result: str = "1g"):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.memory", memory)
        .config("spark.driver.maxResultSize", max_result)
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "4")
        .config("spark.python.unix.domain.socket.enabled", "true")
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("ERROR")
    return spark
