"""The few verbs that the pipeline is written in."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

from noisefilter import progress

T = TypeVar("T")
U = TypeVar("U")
Value = TypeVar("Value", covariant=True)

CHANGED = (
    "Spark lost cached rows, and the input gave other rows when it was computed again. "
    "Write the input to files or checkpoint it, then run the filter again."
)


class Shared(Protocol[Value]):
    """A value that is sent to each worker once: a broadcast."""

    @property
    def value(self) -> Value: ...


class Dataset(ABC, Generic[T]):
    """A lazy, ordered collection of large items, such as blocks of rows, each under a key."""

    @abstractmethod
    def items(self) -> Dataset[tuple[int, T]]:
        """Each item as a pair, with its key first."""

    @abstractmethod
    def map(self, function: Callable[[T], U]) -> Dataset[U]:
        """The results keep their items' keys."""

    @abstractmethod
    def join(self, other: Dataset[U]) -> Dataset[tuple[T, U]]:
        """Pair by key the items of two datasets that were mapped from the same one."""

    @abstractmethod
    def cache(self) -> Dataset[T]:
        """Compute each item once, and keep it until the engine is released."""

    @abstractmethod
    def collect(self) -> list[T]: ...

    @abstractmethod
    def aggregate(self, summarize: Callable[[Iterator[T]], U], merge: Callable[[U, U], U]) -> U:
        """Summarize runs of items and merge the summaries, in any order. None without items."""

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        return self.aggregate(functools.partial(functools.reduce, merge), merge)

    @abstractmethod
    def shuffle(
        self, send: Callable[[T], Iterable[tuple[int, U]]], n_groups: int
    ) -> Dataset[list[U]]:
        """Send messages to numbered groups. Each group gets its own as a list, in any order."""

    @abstractmethod
    def receive(self, messages: Dataset[Iterable[tuple[int, U]]]) -> Dataset[tuple[T, list[U]]]:
        """Give each item the messages addressed to its key. The items themselves do not move."""


class Engine(ABC):
    """Runs datasets, and owns what one run has cached and shared."""

    cores: int
    cluster: Hashable = None
    """Engines with the same one can read what each other shares."""

    @abstractmethod
    def spread(self, items: Sequence[T]) -> Dataset[T]:
        """A dataset of small items, such as tree numbers, each a task of its own."""

    @abstractmethod
    def share(self, value: T) -> Shared[T]: ...

    @abstractmethod
    def release(self, *held: Shared[Any] | Dataset[Any]) -> None:
        """Free the given shared values and cached datasets, or else all of them."""

    @abstractmethod
    def evict(self) -> None:
        """Free the workers' memory, but leave every dataset able to compute its items again."""

    def try_on_worker(self, trial: Callable[[], object]) -> None:
        """Refuse the user's code, before any training, if the workers could not run it."""
        trial()

    @contextmanager
    def releasing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.release()
            raise

    @contextmanager
    def stage(self, description: str) -> Iterator[None]:
        """Name the work done inside, for people who are watching."""
        with progress.stage(description):
            yield
