"""The engine for classic Spark: a dataset is an RDD with one key and one large item a record."""

from __future__ import annotations

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import numpy as np
from pyspark import RDD, Broadcast, SparkContext, StorageLevel, cloudpickle
from pyspark.serializers import CPickleSerializer
from pyspark.sql import SparkSession

from noisefilter.engines.cluster import (
    MAX_DIRECT_RESULTS,
    ClusterEngine,
    PartitionedDataset,
    spare_modules_from_gc,
)
from noisefilter.engines.protocol import CHANGED, Dataset, Shared, T, U
from noisefilter.errors import InputError

FRAGMENT_BYTES = 256 << 10  # `partitionBy` buffers up to 1,000 records, whatever their size

_left_files: dict[str, Any] = {}


class SparkEngine(ClusterEngine):
    how_to_ship = "spark-submit --py-files or sc.addPyFile(path)"

    def __init__(self, context: SparkContext) -> None:
        self.context = self.cluster = context
        self.cores = self.cores_to_plan_for(context.defaultParallelism)
        self.held = []

    def spread(self, items: Sequence[T]) -> Dataset[T]:
        return SparkDataset(self, self.context.parallelize(list(enumerate(items)), len(items)))

    def share(self, value: T) -> Shared[T]:
        broadcast = self.context.broadcast(cast(T, _Cloudpickled(value)))
        broadcast._value = value  # or the driver would unpickle a second copy for its own use
        self.held.append(broadcast)
        return broadcast

    def as_rdd(self, dataset: Dataset[T]) -> RDD[T]:
        """Also for a dataset that was small enough to be worked on by the driver."""
        if isinstance(dataset, SparkDataset):
            return dataset.rdd.values()
        items = dataset.collect()
        return self.context.parallelize(items, min(len(items), self.cores))

    def setting(self, name: str) -> str | None:
        """From the SQL session, where it can be changed at any time, or else from the context."""
        session = SparkSession.getActiveSession()
        return session.conf.get(name, None) if session else self.context.getConf().get(name)

    def evict(self) -> None:
        for item in self.held if self.context._jsc else ():
            item.unpersist()

    def release(self, *held: Shared[Any] | Dataset[Any]) -> None:
        if not self.context._jsc:  # it has stopped
            return
        for item in self.let_go(held):
            if not isinstance(item, Broadcast):
                item.unpersist()
            elif self.gave_rows and not held:
                _leave_to_cleaner(self.context, item)
            else:
                item.destroy()
        _delete_unused_files()

    @contextmanager
    def stage(self, description: str) -> Iterator[None]:
        previous = self.context.getLocalProperty("spark.job.description")
        self.context.setJobDescription(f"noisefilter: {description}")
        try:
            with super().stage(description):
                yield
        finally:
            self.context.setLocalProperty("spark.job.description", cast(str, previous))


class SparkDataset(PartitionedDataset[T]):
    def __init__(self, engine: SparkEngine, rdd: RDD[tuple[int, T]]) -> None:
        self.engine, self.rdd = engine, rdd

    def items(self) -> Dataset[tuple[int, T]]:
        return SparkDataset(self.engine, self.rdd.map(lambda item: (item[0], item)))

    def map(self, function: Callable[[T], U]) -> Dataset[U]:
        return SparkDataset(self.engine, self.rdd.mapValues(partial(_run, function)))

    def join(self, other: Dataset[U]) -> Dataset[tuple[T, U]]:
        # `RDD.join` would shuffle the rows, which already lie beside their partners.
        side_by_side = _unbatched(self.rdd).zip(_unbatched(rdd_of(other)))
        return SparkDataset(self.engine, side_by_side.mapPartitions(_match_keys))

    def cache(self) -> Dataset[T]:
        # On the heap, such large arrays would crowd out the file readers and the user's caches.
        # The system keeps the files in whatever memory is free.
        rdd = _unbatched(self.rdd).persist(StorageLevel.DISK_ONLY)
        cached = SparkDataset(self.engine, rdd)
        cached.holder = rdd
        self.engine.held.append(rdd)
        return cached

    def collect(self) -> list[T]:
        return self.rdd.values().collect()

    def aggregate(self, summarize: Callable[[Iterator[T]], U], merge: Callable[[U, U], U]) -> U:
        def summary(items: Iterable[T]) -> list[U]:
            items = iter(items)
            return [summarize(chain([first], items)) for first in islice(items, 1)]

        def merge_present(left: Any, right: Any) -> Any:
            return right if left is None else left if right is None else merge(left, right)

        summaries = self.rdd.values().mapPartitions(summary)
        if summaries.getNumPartitions() <= MAX_DIRECT_RESULTS:
            return cast(U, reduce(merge_present, summaries.collect(), None))
        few_tasks = summaries.coalesce(4 * self.engine.cores)
        return cast(U, few_tasks.treeAggregate(None, merge_present, merge_present))

    def shuffle(
        self, send: Callable[[T], Iterable[tuple[int, U]]], n_groups: int
    ) -> Dataset[list[U]]:
        fragments = self.rdd.values().flatMap(send).mapPartitionsWithIndex(_fragment)
        groups = fragments.partitionBy(n_groups, int).values().mapPartitionsWithIndex(_reassemble)
        return SparkDataset(self.engine, groups)

    def receive(self, messages: Dataset[Iterable[tuple[int, U]]]) -> Dataset[tuple[T, list[U]]]:
        keys = self.rdd.keys().glom().collect()
        home = {key: partition for partition, held in enumerate(keys) for key in held}
        layout = self.engine.share((keys, home))

        def send(sent: Iterable[tuple[int, U]]) -> Iterator[tuple[int, tuple[int, U]]]:
            return ((layout.value[1][key], (key, message)) for key, message in sent)

        def sort_out(group: tuple[int, list[tuple[int, U]]]) -> Iterable[tuple[int, list[U]]]:
            received: dict[int, list[U]] = {key: [] for key in layout.value[0][group[0]]}
            for key, message in group[1]:
                received[key].append(message)
            return received.items()

        delivered = rdd_of(messages.shuffle(send, len(keys))).flatMap(sort_out)
        return self.join(SparkDataset(self.engine, delivered))

    def repartition(self, partition_of: dict[int, int], n_partitions: int) -> Dataset[T]:
        ranges = self.items().shuffle(
            lambda item: [(partition_of.get(item[0], 0), item)], n_partitions
        )
        moved = rdd_of(ranges).values().flatMap(partial(sorted, key=itemgetter(0)))
        return SparkDataset(self.engine, moved).cache()

    def n_partitions(self, keys: list[int]) -> int:
        return self.rdd.getNumPartitions()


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


def _leave_to_cleaner(context: Any, broadcast: Any) -> None:
    """The user's rows need it to be computed again. Spark removes it once nothing refers to it."""
    broadcast.unpersist()
    _left_files[broadcast._path] = context._jvm.java.lang.ref.WeakReference(broadcast._jbroadcast)


def _delete_unused_files() -> None:
    """Spark's cleaner leaves a broadcast's file on the driver."""
    for path, broadcast in list(_left_files.items()):
        if not Path(path).exists() or broadcast.get() is None:
            Path(path).unlink(missing_ok=True)
            _left_files.pop(path, None)


def rdd_of(dataset: Dataset[T]) -> RDD[tuple[int, T]]:
    return cast(SparkDataset[T], dataset).rdd


def _match_keys(
    pairs: Iterable[tuple[tuple[int, T], tuple[int, U]]],
) -> Iterator[tuple[int, tuple[T, U]]]:
    """Both sides hold the same keys in a partition, and almost always in the same order."""
    left: dict[int, T] = {}
    right: dict[int, U] = {}
    for (left_key, left_item), (right_key, right_item) in pairs:
        left[left_key], right[right_key] = left_item, right_item
        for key in sorted(left.keys() & right.keys()):
            yield key, (left.pop(key), right.pop(key))
    if left:
        raise InputError(CHANGED)


def _run(function: Callable[[T], U], item: T) -> U:
    spare_modules_from_gc()
    return function(item)


def _unbatched(rdd: RDD[T]) -> RDD[T]:
    """Left alone, `zip` would pickle the items a hundred at a time."""
    return rdd._reserialize(CPickleSerializer())


def _fragment(sender: int, messages: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    for serial, (group, message) in enumerate(messages):
        pickled = pickle.dumps(message, 5)
        for start in range(0, len(pickled), FRAGMENT_BYTES):
            yield int(group), ((sender, serial), start, pickled[start : start + FRAGMENT_BYTES])


def _reassemble(group: int, fragments: Iterable[tuple[Any, int, bytes]]) -> list[Any]:
    parts = defaultdict(list)
    for message, start, part in fragments:
        parts[message].append((start, part))
    whole = (b"".join(part for _, part in sorted(parts.pop(key))) for key in list(parts))
    return [(group, [pickle.loads(pickled) for pickled in whole])]
