import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
DRIVER_ROWS = "spark.noisefilter.maxDriverRows"
CONNECT_PORT = "spark.connect.grpc.binding.port"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"  # short jobs never repay more


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.extraJavaOptions", QUICK_JVM)
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "4")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .config("spark.python.unix.domain.socket.enabled", "true")
        .config("spark.connect.grpc.binding.address", "127.0.0.1")
        .config(CONNECT_PORT, free_port())
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture(scope="session")
def connect(spark):
    """A client of a real Spark Connect server, which shares the JVM of `spark`."""
    pytest.importorskip("pyspark", "4.0", "the server comes with PySpark 4")
    client = pytest.importorskip("pyspark.sql.connect.session", exc_type=ImportError)
    spark._jvm.org.apache.spark.sql.connect.service.SparkConnectService.start(spark._jsc.sc())
    session = client.SparkSession(f"sc://127.0.0.1:{spark.conf.get(CONNECT_PORT)}")
    session.conf.set("spark.sql.ansi.enabled", "true")
    session.conf.set(DRIVER_ROWS, 0)
    yield session
    session.client.release_session()
    session.client.close()


@pytest.fixture
def serverless(connect, monkeypatch):
    """The same, but it refuses to cache, as Databricks' serverless compute does."""
    from pyspark.errors import AnalysisException

    def refuse(*arguments):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported.")

    for name in ("persist", "cache", "unpersist"):
        monkeypatch.setattr(type(connect.range(1)), name, refuse)
    return connect


@pytest.fixture
def distributed(spark):
    """Work on executors even when the data is small enough for the driver."""
    spark.conf.set(DRIVER_ROWS, 0)
    yield
    spark.conf.unset(DRIVER_ROWS)


@pytest.fixture(scope="session")
def spark_submit():
    """Runs a script in a JVM of its own, and returns what it printed."""

    def submit(*arguments, **environment):
        environment |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        quick_start = ["--conf", "spark.ui.enabled=false", "--driver-java-options", QUICK_JVM]
        command = ["spark-submit", *quick_start, *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            pytest.fail(
                f"{done.stdout[:3_000]}\n...\n{done.stdout[-3_000:]}\n{done.stderr[-1_000:]}"
            )
        return done.stdout

    return submit


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the repository."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NOISEFILTER_DATA", beside))
    if not folder.is_dir():
        pytest.skip("set NOISEFILTER_DATA to the folder of real data")
    return folder
