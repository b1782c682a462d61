"""The engine for Spark Connect, which has neither RDDs nor broadcasts."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic
from weakref import WeakKeyDictionary

from pyspark import cloudpickle
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from noisefilter.engines.cluster import ClusterEngine
from noisefilter.engines.frames import FrameDataset
from noisefilter.engines.protocol import Dataset, Shared, T

MAX_INLINE_BYTES = 64 << 10  # some runtimes refuse a function of 1 MB, and one may hold several
KEPT_BYTES = 256 << 20  # of files that a worker has read, besides those that its task is using

_uploaded: WeakKeyDictionary[SparkSession, set[str]] = WeakKeyDictionary()
_read: dict[str, tuple[Any, int]] = {}


class ConnectEngine(ClusterEngine):
    how_to_ship = "spark.addArtifact(path, pyfile=True)"

    def __init__(self, spark: SparkSession) -> None:
        self.spark = self.cluster = spark
        self.held = []

    @cached_property
    def cores(self) -> int:  # type: ignore[override]
        """A range has a partition for each."""
        partitions = self.spark.range(1 << 16).selectExpr("spark_partition_id() AS partition")
        [[last]] = partitions.selectExpr("max(partition)").collect()
        return self.cores_to_plan_for(last + 1)

    def spread(self, items: Sequence[T]) -> Dataset[T]:
        return FrameDataset.spread(self, self.spark, items, len(items))

    def share(self, value: T) -> Shared[T]:
        pickled = cloudpickle.dumps(value)
        if len(pickled) <= MAX_INLINE_BYTES:
            return Inline(value)
        name = f"noisefilter-{blake2b(pickled, digest_size=16).hexdigest()}"
        if name not in _uploaded.setdefault(self.spark, set()):
            with TemporaryDirectory() as folder:
                Path(folder, name).write_bytes(pickled)
                self.spark.addArtifacts(str(Path(folder, name)), file=True)
            _uploaded[self.spark].add(name)
        return Artifact(name, value)

    def setting(self, name: str) -> str | None:
        try:
            return self.spark.conf.get(name, None)
        except PySparkException:  # serverless compute refuses a setting that it does not know
            return None

    def evict(self) -> None:
        self.release()

    def release(self, *held: Shared[Any] | Dataset[Any]) -> None:
        """The server has no way to remove an artifact before the session ends."""
        for frame in self.let_go(held):
            with suppress(PySparkException):  # the session has ended, and its caches with it
                frame.unpersist()


class Inline(Generic[T]):
    """A small value, which travels inside each function that uses it."""

    def __init__(self, value: T) -> None:
        self.value = value


class Artifact(Generic[T]):
    """A large value, which is uploaded in pieces as a file, and read once by each worker."""

    def __init__(self, name: str, *value: T) -> None:
        self.name = name
        if value:
            self.__dict__["value"] = value[0]

    def __reduce__(self) -> Any:
        return Artifact, (self.name,)

    @cached_property
    def value(self) -> T:
        from pyspark import SparkFiles

        if self.name not in _read:
            while sum(size for _, size in _read.values()) > KEPT_BYTES:
                del _read[next(iter(_read))]
            with open(SparkFiles.get(self.name), "rb") as file:
                _read[self.name] = pickle.load(file), file.tell()
        return _read[self.name][0]
