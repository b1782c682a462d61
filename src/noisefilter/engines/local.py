"""The engine for data in memory: threads, which the kernels leave free to run side by side."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, reduce
from types import SimpleNamespace
from typing import Any, cast

from threadpoolctl import threadpool_limits

from noisefilter.engines.protocol import Dataset, Engine, Shared, T, U


class LocalEngine(Engine):
    def __init__(self) -> None:
        allowed = getattr(os, "sched_getaffinity", None)
        self.cores = len(allowed(0)) if allowed else os.cpu_count() or 1

    def spread(self, items: Sequence[T]) -> Dataset[T]:
        return LocalDataset(self.cores, len(items), items.__getitem__)

    def share(self, value: T) -> Shared[T]:
        return SimpleNamespace(value=value)

    def release(self, *held: Shared[Any] | Dataset[Any]) -> None:
        """Memory is freed along with the objects that refer to it."""

    def evict(self) -> None:
        """There are no workers."""


class LocalDataset(Dataset[T]):
    def __init__(self, cores: int, length: int, item: Callable[[int], T]) -> None:
        self.cores, self.length, self.item = cores, length, item

    def map(self, function: Callable[[T], U]) -> Dataset[U]:
        return LocalDataset(self.cores, self.length, lambda index: function(self.item(index)))

    def zip(self, other: Dataset[U]) -> Dataset[tuple[T, U]]:
        partner = cast(LocalDataset[U], other).item
        return LocalDataset(self.cores, self.length, lambda i: (self.item(i), partner(i)))

    def cache(self) -> Dataset[T]:
        return LocalDataset(self.cores, self.length, cache(self.item))

    def collect(self) -> list[T]:
        return self._in_threads(self.item, self.length)

    def aggregate(self, summarize: Callable[[Iterator[T]], U], merge: Callable[[U, U], U]) -> U:
        n_runs = min(self.cores, self.length)
        summaries = self._in_threads(
            lambda run: summarize(map(self.item, range(run, self.length, n_runs))), n_runs
        )
        return reduce(merge, summaries) if summaries else cast(U, None)

    def shuffle(
        self, send: Callable[[T], Iterable[tuple[int, U]]], n_groups: int
    ) -> Dataset[list[U]]:
        return LocalDataset(self.cores, n_groups, _deliver(self.map(send)).__getitem__)

    def join(
        self, key: Callable[[T], int], messages: Dataset[Iterable[tuple[int, U]]]
    ) -> Dataset[tuple[T, list[U]]]:
        received = _deliver(messages)
        return self.map(lambda item: (item, received[key(item)]))

    def _in_threads(self, task: Callable[[int], U], n_tasks: int) -> list[U]:
        # One BLAS thread each: more would crowd the cores and could reorder sums.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(self.cores) as pool:
            return list(pool.map(task, range(n_tasks)))


def _deliver(messages: Dataset[Iterable[tuple[int, U]]]) -> dict[int, list[U]]:
    received = defaultdict(list)
    for sent in messages.map(list).collect():
        for address, message in sent:
            received[address].append(message)
    return received
