"""The engine for data in memory: threads, which the kernels leave free to run side by side."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, reduce
from threading import Lock
from types import SimpleNamespace
from typing import Any, cast

from threadpoolctl import ThreadpoolController

from noisefilter import progress
from noisefilter.engines.protocol import Dataset, Engine, Shared, T, U

MIN_TASK_ROWS = 512

_max_threads: ContextVar[int | None] = ContextVar("max_threads", default=None)


@contextmanager
def limited_threads(n_threads: int | None) -> Iterator[None]:
    """Engines that are made inside use at most this many threads."""
    previous = _max_threads.set(n_threads)
    try:
        yield
    finally:
        _max_threads.reset(previous)


class _BlasLimit:
    """The limit is the whole process's, so it is lifted only when the last thread is done."""

    def __init__(self) -> None:
        self.lock, self.n_inside = Lock(), 0
        self.before: dict[str, tuple[Any, int]] = {}

    @contextmanager
    def __call__(self) -> Iterator[None]:
        libraries = _blas_libraries(len(sys.modules))
        with self.lock:
            self.n_inside += 1
            for library in libraries:
                self.before.setdefault(library.filepath, (library, library.num_threads))
                library.set_num_threads(1)
        try:
            yield
        finally:
            with self.lock:
                self.n_inside -= 1
                while self.before and not self.n_inside:
                    library, n_threads = self.before.popitem()[1]
                    library.set_num_threads(n_threads)


one_blas_thread = _BlasLimit()
"""More would crowd the cores, and could reorder sums."""


@lru_cache(1)
def _blas_libraries(n_modules: int) -> list[Any]:
    """The search is slow, and only an import brings a new one."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class LocalEngine(Engine):
    def __init__(self) -> None:
        allowed = getattr(os, "sched_getaffinity", None)
        available = len(allowed(0)) if allowed else os.cpu_count() or 1
        self.cores = min(_max_threads.get() or available, available)

    def rows_a_core(self, n_rows: int) -> int:
        return max(-(-n_rows // self.cores), MIN_TASK_ROWS)

    def spread(self, items: Sequence[T]) -> Dataset[T]:
        return self.keyed(dict(enumerate(items)))

    def keyed(self, items: dict[int, T]) -> Dataset[T]:
        return LocalDataset(self.cores, list(items), items.__getitem__)

    def share(self, value: T) -> Shared[T]:
        return SimpleNamespace(value=value)

    def release(self, *held: Shared[Any] | Dataset[Any]) -> None:
        """Memory is freed along with the objects that refer to it."""

    def evict(self) -> None:
        """There are no workers."""


class LocalDataset(Dataset[T]):
    def __init__(self, cores: int, keys: Sequence[int], item: Callable[[int], T]) -> None:
        self.cores, self.keys, self.item = cores, keys, item

    def items(self) -> Dataset[tuple[int, T]]:
        return self._with(lambda key: (key, self.item(key)))

    def map(self, function: Callable[[T], U]) -> Dataset[U]:
        return self._with(lambda key: function(self.item(key)))

    def join(self, other: Dataset[U]) -> Dataset[tuple[T, U]]:
        partner = cast(LocalDataset[U], other).item
        return self._with(lambda key: (self.item(key), partner(key)))

    def cache(self) -> Dataset[T]:
        return self._with(cache(self.item))

    def collect(self) -> list[T]:
        return self._in_threads(self.item, self.keys)

    def aggregate(self, summarize: Callable[[Iterator[T]], U], merge: Callable[[U, U], U]) -> U:
        n_runs = min(self.cores, len(self.keys))
        summaries = self._in_threads(
            lambda run: summarize(map(self.item, self.keys[run::n_runs])), range(n_runs)
        )
        return reduce(merge, summaries) if summaries else cast(U, None)

    def shuffle(
        self, send: Callable[[T], Iterable[tuple[int, U]]], n_groups: int
    ) -> Dataset[list[U]]:
        return LocalDataset(self.cores, range(n_groups), _deliver(self.map(send)).__getitem__)

    def receive(self, messages: Dataset[Iterable[tuple[int, U]]]) -> Dataset[tuple[T, list[U]]]:
        received = _deliver(messages)
        return self._with(lambda key: (self.item(key), received[key]))

    def _with(self, item: Callable[[int], U]) -> Dataset[U]:
        return LocalDataset(self.cores, self.keys, item)

    def _in_threads(self, task: Callable[[int], U], arguments: Sequence[int]) -> list[U]:
        advance = progress.tasks(len(arguments))

        def counted(argument: int) -> U:
            done = task(argument)
            advance()
            return done

        with one_blas_thread(), ThreadPoolExecutor(self.cores) as pool:
            return list(pool.map(counted, arguments))


def _deliver(messages: Dataset[Iterable[tuple[int, U]]]) -> dict[int, list[U]]:
    received = defaultdict(list)
    for sent in messages.map(list).collect():
        for address, message in sent:
            received[address].append(message)
    return received
