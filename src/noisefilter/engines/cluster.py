"""What the engines for classic Spark and for Spark Connect have in common."""

from __future__ import annotations

import gc
import pickle
import re
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from pyspark import StorageLevel, cloudpickle
from pyspark.sql import DataFrame

from noisefilter.engines.protocol import Dataset, Engine, T
from noisefilter.errors import InputError

ELASTIC_CORES = 64  # to plan for under dynamic allocation, which may have no executors yet
MAX_DIRECT_RESULTS = 16  # more partitions than this merge their summaries on the executors


class PartitionedDataset(Dataset[T]):
    holder: Any = None
    """What the engine holds for it, if it is the result of `cache`."""

    @abstractmethod
    def repartition(self, partition_of: dict[int, int], n_partitions: int) -> Dataset[T]:
        """The same items, moved by their keys, and cached there in order."""

    @abstractmethod
    def n_partitions(self, keys: list[int]) -> int:
        """How many there are, where these are all its keys."""


class ClusterEngine(Engine):
    how_to_ship: str
    """The way to get a module of the user's to the executors."""
    held: list[Any]
    """What this engine has cached or broadcast."""
    gave_rows = False
    """Whether the user has rows that are computed from those."""

    @abstractmethod
    def setting(self, name: str) -> str | None: ...

    def persist(self, frame: DataFrame) -> DataFrame | None:
        """The same rows, kept on disk until the engine is released. None if that is refused."""
        try:
            self.held.append(frame.persist(StorageLevel.DISK_ONLY))
        except Exception:  # serverless compute refuses, each vendor's with an error of its own
            return None
        return frame

    def let_go(self, wanted: Sequence[Any]) -> list[Any]:
        """Take from `held` what belongs to these values and datasets, or else everything."""
        ids = {id(getattr(one, "holder", one)) for one in wanted} or set(map(id, self.held))
        taken = [item for item in self.held if id(item) in ids]
        self.held = [item for item in self.held if id(item) not in ids]
        return taken

    def cores_to_plan_for(self, present: int) -> int:
        elastic = (self.setting("spark.dynamicAllocation.enabled") or "").lower() == "true"
        return max(present, ELASTIC_CORES if elastic else 1)

    def try_on_worker(self, trial: Callable[[], object]) -> None:
        try:
            pickled = cloudpickle.dumps(trial)
        except Exception as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"A vote or learner cannot be sent to the executors: {cause}"
            ) from None
        with self.stage("trying the vote and the learners on an executor"):
            self.spread([(pickled, self.how_to_ship)]).map(_run_pickled).collect()

    @contextmanager
    def stage(self, description: str) -> Iterator[None]:
        try:
            with super().stage(description):
                yield
        except Exception as failure:
            # Bad rows are found on executors, and arrive here inside a Java stack trace.
            if cause := re.search(r"noisefilter\.errors\.InputError: (.*)", str(failure)):
                raise InputError(cause[1]) from None
            raise


def _run_pickled(trial: tuple[bytes, str]) -> None:
    pickled, how_to_ship = trial
    try:
        pickle.loads(pickled)()
    except (ImportError, InputError) as error:
        if isinstance(cause := error.__cause__ or error, ImportError):
            raise InputError(
                f"Spark's executors cannot import a vote or learner ({cause}). Send its module "
                f"with {how_to_ship}, or define it in the script that you run."
            ) from None
        raise


def spare_modules_from_gc() -> None:
    """A Spark worker collects garbage after every task: 0.1 s, with Numba or pandas loaded."""
    _freeze(len(sys.modules))


@cache
def _freeze(n_modules: int) -> None:
    gc.collect()
    gc.freeze()
