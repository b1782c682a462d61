import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"  # short jobs never repay more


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
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture
def distributed(monkeypatch):
    """Work on executors even when the data is small enough for the driver."""
    monkeypatch.setattr("noisefilter.containers.spark.MAX_DRIVER_ROWS", 0)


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
