"""The engine for Spark: a dataset is an RDD with one large item a record."""

from __future__ import annotations

import gc
import pickle
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial, reduce
from itertools import chain, islice
from operator import attrgetter
from typing import Any, cast

import numpy as np
from pyspark import RDD, Broadcast, SparkContext, StorageLevel, cloudpickle
from pyspark.serializers import CPickleSerializer

from noisefilter.engines.chunk import CHANGED, Chunk
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Container, Dataset, Engine, Shared, T, U
from noisefilter.errors import InputError

ELASTIC_CORES = 64  # to plan for under dynamic allocation, which may have no executors yet
MAX_DIRECT_RESULTS = 16  # more partitions than this merge their summaries on the executors
FRAGMENT_BYTES = 256 << 10  # `partitionBy` buffers up to 1,000 records, whatever their size
MIN_TASK_ROWS, MIN_TASK_BYTES = 2_000, 1 << 20  # below both, a task costs more than its work
MAX_DRIVER_ROWS, MAX_DRIVER_BYTES = 10_000, 4 << 20  # so small that jobs cost more than the filter


class SparkEngine(Engine):
    def __init__(self, context: SparkContext) -> None:
        self.context = self.cluster = context
        elastic = context.getConf().get("spark.dynamicAllocation.enabled", "").lower() == "true"
        self.cores = max(context.defaultParallelism, ELASTIC_CORES if elastic else 1)
        self.held: list[Any] = []

    def spread(self, items: Sequence[T]) -> Dataset[T]:
        return SparkDataset(self, self.context.parallelize(items, len(items)))

    def share(self, value: T) -> Shared[T]:
        broadcast = self.context.broadcast(cast(T, _Cloudpickled(value)))
        broadcast._value = value  # or the driver would unpickle a second copy for its own use
        self.held.append(broadcast)
        return broadcast

    def as_rdd(self, dataset: Dataset[T]) -> RDD[T]:
        """Also for a dataset that was small enough to be worked on by the driver."""
        if isinstance(dataset, SparkDataset):
            return dataset.rdd
        items = dataset.collect()
        return self.context.parallelize(items, min(len(items), self.cores))

    def evict(self) -> None:
        for item in self.held:
            (item if isinstance(item, Broadcast) else item.rdd).unpersist()

    def release(self, *held: Shared[Any] | Dataset[Any]) -> None:
        running = self.context._jsc is not None
        for item in held or list(self.held):
            self.held.remove(item)
            if running and isinstance(item, Broadcast):
                item.destroy()
            elif running and isinstance(item, SparkDataset):
                item.rdd.unpersist()

    @contextmanager
    def stage(self, description: str) -> Iterator[None]:
        previous = self.context.getLocalProperty("spark.job.description")
        self.context.setJobDescription(f"noisefilter: {description}")
        try:
            with super().stage(description):
                yield
        except Exception as failure:
            # Bad rows are found on executors, and arrive here inside a Java stack trace.
            if cause := re.search(r"noisefilter\.errors\.InputError: (.*)", str(failure)):
                raise InputError(cause[1]) from None
            raise
        finally:
            self.context.setLocalProperty("spark.job.description", cast(str, previous))


class SparkDataset(Dataset[T]):
    def __init__(self, engine: SparkEngine, rdd: RDD[T]) -> None:
        self.engine, self.rdd = engine, rdd

    def map(self, function: Callable[[T], U]) -> Dataset[U]:
        return SparkDataset(self.engine, self.rdd.map(partial(_run, function)))

    def zip(self, other: Dataset[U]) -> Dataset[tuple[T, U]]:
        return SparkDataset(self.engine, _unbatched(self.rdd).zip(_unbatched(rdd_of(other))))

    def cache(self) -> Dataset[T]:
        # On the heap, such large arrays would crowd out the file readers and the user's caches.
        # The system keeps the files in whatever memory is free.
        rdd = _unbatched(self.rdd).persist(StorageLevel.DISK_ONLY)
        self.engine.held.append(SparkDataset(self.engine, rdd))
        return self.engine.held[-1]

    def collect(self) -> list[T]:
        return self.rdd.collect()

    def aggregate(self, summarize: Callable[[Iterator[T]], U], merge: Callable[[U, U], U]) -> U:
        def summary(items: Iterable[T]) -> list[U]:
            items = iter(items)
            return [summarize(chain([first], items)) for first in islice(items, 1)]

        def merge_present(left: Any, right: Any) -> Any:
            return right if left is None else left if right is None else merge(left, right)

        summaries = self.rdd.mapPartitions(summary)
        if summaries.getNumPartitions() <= MAX_DIRECT_RESULTS:
            return cast(U, reduce(merge_present, summaries.collect(), None))
        few_tasks = summaries.coalesce(4 * self.engine.cores)
        return cast(U, few_tasks.treeAggregate(None, merge_present, merge_present))

    def shuffle(
        self, send: Callable[[T], Iterable[tuple[int, U]]], n_groups: int
    ) -> Dataset[list[U]]:
        fragments = self.rdd.flatMap(send).mapPartitionsWithIndex(_fragment)
        groups = fragments.partitionBy(n_groups, int).values().mapPartitions(_reassemble)
        return SparkDataset(self.engine, groups)

    def join(
        self, key: Callable[[T], int], messages: Dataset[Iterable[tuple[int, U]]]
    ) -> Dataset[tuple[T, list[U]]]:
        keys = self.rdd.map(key).glom().collect()
        home = {key: partition for partition, held in enumerate(keys) for key in held}
        layout = self.engine.share((keys, home))

        def send(sent: Iterable[tuple[int, U]]) -> Iterator[tuple[int, tuple[int, U]]]:
            return ((layout.value[1][key], (key, message)) for key, message in sent)

        def line_up(partition: int, groups: Iterable[list[tuple[int, U]]]) -> Iterable[list[U]]:
            received: dict[int, list[U]] = {key: [] for key in layout.value[0][partition]}
            for key, message in chain.from_iterable(groups):
                received[key].append(message)
            return received.values()

        delivered = rdd_of(messages.shuffle(send, len(keys))).mapPartitionsWithIndex(line_up)
        return self.zip(SparkDataset(self.engine, delivered))


class SparkContainer(Container):
    """What RDDs and DataFrames have in common."""

    engine: SparkEngine

    def place(
        self, chunks: Dataset[Chunk], n_rows: int, n_bytes: int
    ) -> tuple[Engine, Dataset[Chunk]] | None:
        if n_rows <= MAX_DRIVER_ROWS and n_bytes <= MAX_DRIVER_BYTES:
            local, in_order = LocalEngine(), _by_position(chunks.collect())
            if sum(len(chunk.batch) for chunk in in_order) != n_rows:
                raise InputError(CHANGED)
            return local, local.spread(in_order)

        have, cores = rdd_of(chunks).getNumPartitions(), self.engine.cores
        worthwhile = max(n_rows // MIN_TASK_ROWS, n_bytes // MIN_TASK_BYTES, 1)
        if min(cores, worthwhile // 16) <= have <= max(worthwhile, 2 * cores):
            return None
        wanted = max(worthwhile // 50, min(worthwhile, cores))
        ranges = chunks.shuffle(lambda chunk: [(chunk.position * wanted // n_rows, chunk)], wanted)
        return self.engine, SparkDataset(self.engine, rdd_of(ranges).flatMap(_by_position)).cache()


class _Cloudpickled:
    """Unpickles as its value. A bare broadcast could not carry a class from the user's script."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> Any:
        arrays: list[pickle.PickleBuffer] = []  # kept apart, so that they are not copied
        skeleton = cloudpickle.dumps(self.value, 5, arrays.append)
        return _unpickle, (skeleton, [np.frombuffer(array.raw(), np.uint8) for array in arrays])


def _unpickle(skeleton: bytes, arrays: list[Any]) -> Any:
    return pickle.loads(skeleton, buffers=arrays)


def _by_position(chunks: list[Chunk]) -> list[Chunk]:
    return sorted(chunks, key=attrgetter("position"))


def rdd_of(dataset: Dataset[T]) -> RDD[T]:
    return cast(SparkDataset[T], dataset).rdd


def _run(function: Callable[[T], U], item: T) -> U:
    spare_modules_from_gc()
    return function(item)


def spare_modules_from_gc() -> None:
    """A Spark worker collects garbage after every task: 0.1 s, with Numba or pandas loaded."""
    _freeze(len(sys.modules))


@cache
def _freeze(n_modules: int) -> None:
    gc.collect()
    gc.freeze()


def _unbatched(rdd: RDD[T]) -> RDD[T]:
    """Left alone, `zip` would pickle the items a hundred at a time."""
    return rdd._reserialize(CPickleSerializer())


def _fragment(sender: int, messages: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    for serial, (group, message) in enumerate(messages):
        pickled = pickle.dumps(message, 5)
        for start in range(0, len(pickled), FRAGMENT_BYTES):
            yield int(group), ((sender, serial), start, pickled[start : start + FRAGMENT_BYTES])


def _reassemble(fragments: Iterable[tuple[Any, int, bytes]]) -> list[list[Any]]:
    parts = defaultdict(list)
    for message, start, part in fragments:
        parts[message].append((start, part))
    whole = (b"".join(part for _, part in sorted(parts.pop(key))) for key in list(parts))
    return [[pickle.loads(pickled) for pickled in whole]]
