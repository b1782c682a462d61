"""Start Spark quietly, or join the application that spark-submit started."""

from __future__ import annotations

import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from noisefilter.errors import InputError


@contextmanager
def spark_session(master: str | None, *, submitted: bool, verbose: bool) -> Iterator[SparkSession]:
    running = SparkSession.getActiveSession()
    spark = running or _start(master, submitted, verbose)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pyspark")
            yield spark.newSession()  # settings made for reading stay out of a caller's session
    except (Py4JError, PySparkException) as error:
        if verbose:
            raise
        raise InputError(f"Spark failed: {_cause(str(error))}\n--verbose shows its log.") from None
    finally:
        if running is None:
            spark.stop()


def _start(master: str | None, submitted: bool, verbose: bool) -> SparkSession:
    builder = SparkSession.builder.config("spark.ui.showConsoleProgress", verbose)
    if master:
        builder = builder.master(master)
    if not submitted:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.appName("noisefilter")
        builder = builder.config("spark.python.unix.domain.socket.enabled", os.name == "posix")
        if (master or "local").startswith("local") and os.name == "posix":
            # The driver is the executor too, and Spark's default of 1 GB is too little for that.
            memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
            builder = builder.config("spark.driver.memory", f"{max(1, memory // 3 >> 30)}g")
    with nullcontext() if verbose or submitted else _hidden_stderr():
        try:
            spark = builder.getOrCreate()
        except (Py4JError, PySparkException) as error:
            raise InputError(
                f"Spark did not start: {_cause(str(error))}\n"
                "Check --master and that Java is installed; --verbose shows Spark's log."
            ) from None
    if not verbose:
        spark.sparkContext.setLogLevel("ERROR")
    return spark


@contextmanager
def _hidden_stderr() -> Iterator[None]:
    """A JVM that is launched in here keeps the hidden stream for good, as do its workers."""
    shown = os.dup(2)
    with tempfile.TemporaryFile() as hidden:
        os.dup2(hidden.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(shown, 2)
            os.close(shown)


def _cause(trace: str) -> str:
    """The innermost exception in a trace through Python and the JVM."""
    causes = re.findall(r"(?m)^(?:Caused by: |: )?[\w.$]*(?:Error|Exception): (\S.*)", trace)
    return (causes[-1] if causes else trace.strip().partition("\n")[0])[:400]
