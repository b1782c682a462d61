"""A dataset on Spark's DataFrame API alone: on Spark Connect, on streams and on classic Spark.

Its items are a Python function of the records of a DataFrame. `map` composes functions, so any
chain of them runs as one `mapInArrow`. `cache` and `receive` add a field to the records, beside
those that they have, so `join` seldom needs to move any.
"""

from __future__ import annotations

import pickle
import secrets
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, groupby, islice
from math import isqrt
from operator import attrgetter, itemgetter
from typing import Any, cast

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from noisefilter.engines.cluster import (
    MAX_DIRECT_RESULTS,
    ClusterEngine,
    PartitionedDataset,
    spare_modules_from_gc,
)
from noisefilter.engines.fragments import SCHEMA, Entry, Pickled, Record, to_fragments, to_records
from noisefilter.engines.protocol import CHANGED, Dataset, T, U
from noisefilter.errors import InputError

COLLECTED_FRAGMENT_BYTES = 1 << 20
PARTITION_BITS = 33  # of `monotonically_increasing_id`, below the number of the partition
NEEDS_ALL_ROWS = (
    "This is a streaming DataFrame, and this step needs all rows at once. Run the filter on a "
    "table and pass the stream to result.fitted.run, or work on each batch inside foreachBatch."
)

Batches = Iterable[pa.RecordBatch]
Records = Iterator[tuple[int, Record]]


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    fields: frozenset[int]
    read: Callable[[Batches], Records] = to_records
    n_partitions: int = 0
    """Zero where it is not known."""


@dataclass
class FrameDataset(PartitionedDataset[T]):
    engine: ClusterEngine
    source: Source
    fields: frozenset[int]
    """Those that `item` reads."""
    item: Callable[[int, Record], T]

    @classmethod
    def of(
        cls,
        engine: ClusterEngine,
        frame: DataFrame,
        convert: Callable[[pa.RecordBatch], Iterable[tuple[int, T]]],
    ) -> FrameDataset[T]:
        """The keys and items that `convert` makes of each batch."""
        field = _new_field()

        def read(batches: Batches) -> Records:
            keyed = chain.from_iterable(map(convert, batches))
            return ((key, {field: [item]}) for key, item in keyed)

        fields = frozenset([field])
        return cls(engine, Source(frame, fields, read), fields, partial(_only_value, field))

    @classmethod
    def spread(
        cls, engine: ClusterEngine, spark: SparkSession, items: Sequence[T], n_partitions: int
    ) -> FrameDataset[T]:
        shared, keys = engine.share(items), spark.range(0, len(items), 1, max(n_partitions, 1))
        return cls.of(engine, keys, lambda ids: [(k, shared.value[k]) for k in ids[0].to_pylist()])

    def items(self) -> FrameDataset[tuple[int, T]]:
        item = self.item
        return self._with(lambda key, record: (key, item(key, record)))

    def map(self, function: Callable[[T], U]) -> FrameDataset[U]:
        item = self.item
        return self._with(lambda key, record: function(item(key, record)))

    def join(self, other: Dataset[U]) -> Dataset[tuple[T, U]]:
        other = cast(FrameDataset[U], other)
        left, right, fields = self.item, other.item, self.fields | other.fields
        for source in (self.source, other.source):
            if fields <= source.fields:
                return FrameDataset(
                    self.engine, source, fields, lambda *at: (left(*at), right(*at))
                )
        return self.receive(other.items().map(lambda item: [item])).map(_with_only_message)

    def cache(self) -> FrameDataset[T]:
        field, item = _new_field(), self.item

        def with_item(records: Records) -> Iterator[Entry]:
            for key, record in records:
                yield from ((0, key, *held) for held in record.items())
                yield 0, key, field, [item(key, record)]

        frame = self._fragments(with_item, self.source.fields)
        source = Source(frame, self.source.fields | {field}, to_records, self.source.n_partitions)
        cached = FrameDataset(self.engine, source, frozenset([field]), partial(_only_value, field))
        return cached._persisted() or self

    def collect(self) -> list[T]:
        item = self.item
        return self._collect(lambda records: ((key, item(key, record)) for key, record in records))

    def aggregate(self, summarize: Callable[[Iterator[T]], U], merge: Callable[[U, U], U]) -> U:
        item = self.item

        def summary(records: Records) -> Iterator[tuple[int, U]]:
            for first in islice(records, 1):
                yield first[0], summarize(item(*found) for found in chain([first], records))

        if (n_partitions := self.source.n_partitions) <= MAX_DIRECT_RESULTS:
            summaries = self._collect(summary)
            return reduce(merge, summaries) if summaries else cast(U, None)
        n_groups = isqrt(n_partitions)
        groups = self._groups(n_groups)._exchange(
            {group: group for group in range(n_groups)},
            n_groups,
            (
                self,
                lambda records: ((hash((key,)) % n_groups, one) for key, one in summary(records)),
            ),
        )
        merged = groups.map(lambda group: [reduce(merge, group[1])] if group[1] else [])
        return reduce(merge, chain.from_iterable(merged.collect()))

    def shuffle(
        self, send: Callable[[T], Iterable[tuple[int, U]]], n_groups: int
    ) -> Dataset[list[U]]:
        homes = {group: group for group in range(n_groups)}
        groups = self._groups(n_groups)._exchange(homes, n_groups, self.map(send)._as_messages())
        return groups.map(itemgetter(1))

    def receive(self, messages: Dataset[Iterable[tuple[int, U]]]) -> Dataset[tuple[T, list[U]]]:
        keys = self._collect(_keys_of_partition)
        homes = {key: partition for partition, held in enumerate(keys) for key in held}
        received = self._exchange(
            homes, len(keys), cast(FrameDataset[Any], messages)._as_messages()
        )
        return received._persisted() or received  # or each action would work out the messages anew

    def repartition(self, partition_of: dict[int, int], n_partitions: int) -> Dataset[T]:
        moved = self._exchange(partition_of, n_partitions, None)
        return (moved._persisted() or moved).map(itemgetter(0))

    def n_partitions(self, keys: list[int]) -> int:
        found = len({key >> PARTITION_BITS for key in keys})
        self.source = replace(self.source, n_partitions=found)
        return found

    def to_frame(self: FrameDataset[pa.RecordBatch], schema: StructType) -> DataFrame:
        item = self.item
        return self.transform(lambda records: (item(*found) for found in records), schema)

    def transform(
        self,
        function: Callable[[Records], Batches],
        schema: StructType,
        fields: frozenset[int] | None = None,
    ) -> DataFrame:
        frame, read, fields = self.source.frame, self.source.read, fields or self.fields
        if fields != self.source.fields:
            frame = frame.where(f"field IN ({', '.join(map(str, sorted(fields)))})")
        return map_in_arrow(frame, lambda batches: function(read(batches)), schema)

    def _with(self, item: Callable[[int, Record], U]) -> FrameDataset[U]:
        return FrameDataset(self.engine, self.source, self.fields, item)

    def _fragments(
        self, entries: Callable[[Records], Iterable[Entry]], fields: frozenset[int]
    ) -> DataFrame:
        return self.transform(lambda records: to_fragments(entries(records)), SCHEMA, fields)

    def _collect(self, values: Callable[[Records], Iterable[tuple[int, U]]]) -> list[U]:
        """In the order of their keys."""
        if self.source.frame.isStreaming:
            raise InputError(NEEDS_ALL_ROWS)

        def fragments(records: Records) -> Batches:
            entries = ((0, key, 0, [value]) for key, value in values(records))
            return to_fragments(entries, COLLECTED_FRAGMENT_BYTES)

        rows = sorted(self.transform(fragments, SCHEMA).collect(), key=attrgetter("key"))
        by_key = groupby(rows, attrgetter("key"))
        return [one for _, run in by_key for one in Pickled(b"".join(row.fragment for row in run))]

    def _persisted(self) -> FrameDataset[T] | None:
        frame = self.engine.persist(self.source.frame)
        if frame is None:
            return None
        persisted = replace(self, source=replace(self.source, frame=frame))
        persisted.holder = self.engine.held[-1]
        return persisted

    def _groups(self, n_groups: int) -> FrameDataset[int]:
        return FrameDataset.spread(self.engine, self.source.frame.sparkSession, range(n_groups), 1)

    def _as_messages(self: FrameDataset[Any]) -> Messages:
        item = self.item
        return self, lambda records: chain.from_iterable(item(*found) for found in records)

    def _exchange(
        self, homes: dict[int, int], n_partitions: int, messages: Messages | None
    ) -> FrameDataset[tuple[T, list[Any]]]:
        """Move each record to the partition that is its key's home, and add its messages."""
        to_partition = _routes(self.source.frame.sparkSession, n_partitions)
        routes = self.engine.share({key: to_partition[home] for key, home in homes.items()})
        field, item, fields = _new_field(), self.item, self.source.fields

        def own(records: Records) -> Iterator[Entry]:
            for key, record in records:
                yield from ((routes.value.get(key, 0), key, *held) for held in record.items())

        frame = self._fragments(own, fields)
        if messages is not None:
            senders, send = messages

            def sent(records: Records) -> Iterator[Entry]:
                for key, message in send(records):
                    yield routes.value.get(key, 0), key, field, [message]

            frame = frame.union(senders._fragments(sent, senders.fields))
        moved = (
            frame.selectExpr("*", "monotonically_increasing_id() AS serial")
            .repartition(n_partitions, "route")
            .sortWithinPartitions("key", "field", "serial")
            .drop("serial")
        )
        return FrameDataset(
            self.engine,
            Source(moved, fields | {field}, to_records, n_partitions),
            self.fields | {field},
            lambda key, record: (item(key, record), list(record.get(field, ()))),
        )


Messages = tuple[FrameDataset[Any], Callable[[Records], Iterable[tuple[int, Any]]]]


def map_in_arrow(
    frame: DataFrame, function: Callable[[Batches], Batches], schema: StructType
) -> DataFrame:
    # Pickled once. Connect sends the plan anew for each action, and finds it cached by its bytes.
    pickled = cloudpickle.dumps(function)

    def run(batches: Any) -> Any:
        return _run(pickled, batches)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*pandas")  # no pandas is involved here
        return frame.mapInArrow(run, schema)


def _run(pickled: bytes, batches: Batches) -> Iterator[pa.RecordBatch]:
    yield from pickle.loads(pickled)(batches)
    spare_modules_from_gc()


def _routes(spark: SparkSession, n_partitions: int) -> dict[int, int]:
    """For each partition, a number that `repartition` hashes to it."""
    tried = spark.range(0, 64 * n_partitions, 1, 1)
    hashed = tried.selectExpr(f"pmod(hash(id), {n_partitions}) AS partition", "id")
    return dict(cast(Any, hashed.groupBy("partition").min("id").collect()))


def _new_field() -> int:
    """Unlike any other, so that two runs never share a cache, which either might release."""
    return secrets.randbits(62)


def _only_value(field: int, key: int, record: Record) -> Any:
    if field not in record:
        raise InputError(CHANGED)
    return next(iter(record[field]))


def _with_only_message(delivery: tuple[T, list[U]]) -> tuple[T, U]:
    if len(delivery[1]) != 1:
        raise InputError(CHANGED)
    return delivery[0], delivery[1][0]


def _keys_of_partition(records: Records) -> list[tuple[int, list[int]]]:
    keys = [key for key, _ in records]
    return [(keys[0], keys)] if keys else []
