"""Start Spark quietly, or join the application that spark-submit started."""

from __future__ import annotations

import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from noisefilter.display import shorten
from noisefilter.errors import InputError
from noisefilter.io.memory import machine_memory

SHARED_PATHS = "A plain path must be one that Spark's machines see too. Or give a URI."
_SECONDS_TO_CONNECT = 15
# With these, Spark changes no value between reading it and writing it.
_SETTINGS = {
    "session.timeZone": "UTC",
    "sources.partitionColumnTypeInference.enabled": "false",
    "parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "parquet.datetimeRebaseModeInRead": "CORRECTED",
    "parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "parquet.int96RebaseModeInRead": "CORRECTED",
}


@contextmanager
def spark_session(
    master: str | None, remote: str | None, *, submitted: bool, verbose: bool
) -> Iterator[SparkSession]:
    """A session of our own, in which Spark's failures become short errors."""
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", module="pyspark")
        if remote:
            spark = _connect(remote, verbose)
            stack.callback(spark.stop)
        else:
            if (shared := SparkSession.getActiveSession()) is None:
                shared = _start(master, submitted, verbose)
                stack.callback(shared.stop)
            spark = shared.newSession()  # our settings stay out of a caller's session
        try:
            configure(spark, _SETTINGS)
            yield spark
        except (Py4JError, PySparkException) as error:
            if verbose:
                raise
            advice = SHARED_PATHS if "PATH_NOT_FOUND" in str(error) else "--verbose shows its log."
            raise InputError(f"Spark failed: {_cause(str(error))}\n{advice}") from None


def _connect(url: str, verbose: bool) -> SparkSession:
    """No message repeats the URL, which may hold a token."""
    try:
        from pyspark.sql.connect.session import SparkSession as Client
    except ImportError:
        raise InputError("--remote needs more packages: pip install 'pyspark[connect]'.") from None
    if url.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        with nullcontext() if verbose else _hidden_stderr():
            return _started(SparkSession.builder.remote(url))
    import grpc

    try:
        spark: Any = Client(url)
        # The client would go on trying for ten minutes.
        grpc.channel_ready_future(spark.client._channel).result(_SECONDS_TO_CONNECT)
    except (PySparkException, ValueError):
        raise InputError("--remote takes sc://HOST:PORT, or local[2] for a server here.") from None
    except grpc.FutureTimeoutError:
        spark.client.close()
        raise InputError(f"No Spark Connect server answers at {spark.client.host}.") from None
    return spark


def configure(spark: SparkSession, settings: dict[str, str]) -> bool:
    """Apply settings of `spark.sql`, and tell whether all were taken. Some servers refuse most."""
    n_taken = 0
    for name, value in settings.items():
        with suppress(PySparkException):
            spark.conf.set(f"spark.sql.{name}", value)
            n_taken += 1
    return n_taken == len(settings)


def _start(master: str | None, submitted: bool, verbose: bool) -> SparkSession:
    builder = SparkSession.builder.config("spark.ui.showConsoleProgress", verbose)
    if master:
        builder = builder.master(master)
    if not submitted:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.appName("noisefilter")
        builder = builder.config("spark.python.unix.domain.socket.enabled", os.name == "posix")
        if (master or "local").startswith("local") and (memory := machine_memory()):
            # The driver is the executor too, and Spark's default of 1 GB is too little for that.
            builder = builder.config("spark.driver.memory", f"{max(1, memory // 3 >> 30)}g")
    with nullcontext() if verbose or submitted else _hidden_stderr():
        spark = _started(builder)
    if not verbose:
        spark.sparkContext.setLogLevel("ERROR")
    return spark


def _started(builder: SparkSession.Builder) -> SparkSession:
    try:
        return builder.getOrCreate()
    except (Py4JError, PySparkException) as error:
        raise InputError(
            f"Spark did not start: {_cause(str(error))}\nCheck the URL, and that JAVA_HOME is a "
            "Java that this Spark supports, such as 17. --verbose shows Spark's log."
        ) from None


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
    return shorten(causes[-1] if causes else trace.strip().partition("\n")[0], 400)
