"""The few verbs that the pipeline is written in."""

from __future__ import annotations

import functools
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from noisefilter.engines.chunk import Chunk

T = TypeVar("T")
U = TypeVar("U")
Value = TypeVar("Value", covariant=True)

log = logging.getLogger("noisefilter")


class Shared(Protocol[Value]):
    """A value that is sent to each worker once: a broadcast."""

    @property
    def value(self) -> Value: ...


class Dataset(ABC, Generic[T]):
    """A lazy, ordered collection of large items, such as blocks of rows."""

    @abstractmethod
    def map(self, function: Callable[[T], U]) -> Dataset[U]: ...

    @abstractmethod
    def zip(self, other: Dataset[U]) -> Dataset[tuple[T, U]]:
        """Pair the items of two datasets that were mapped from the same one."""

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
    def join(
        self, key: Callable[[T], int], messages: Dataset[Iterable[tuple[int, U]]]
    ) -> Dataset[tuple[T, list[U]]]:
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
        log.info(description)
        yield


class Container(ABC):
    """The user's data: it is cut into Arrow chunks, and comes back as the same kind of thing."""

    engine: Engine
    names: list[Hashable]

    @abstractmethod
    def column_type(self, name: Hashable) -> pa.DataType | None:
        """None where only the rows can tell."""

    def label_type(self, name: Hashable) -> pa.DataType | None:
        return self.column_type(name)

    def group_column(self, group: Any) -> Hashable:
        """The column that holds what the user passed as `group`."""
        return group

    @abstractmethod
    def chunks(self, names: Sequence[Hashable]) -> Dataset[Chunk]:
        """The rows in order, with at least these columns, each under `str(name)`."""

    def place(
        self, chunks: Dataset[Chunk], n_rows: int, n_bytes: int
    ) -> tuple[Engine, Dataset[Chunk]] | None:
        """Numbered chunks, moved to where they are better worked on, if there is such a place."""
        return None

    @abstractmethod
    def filter(self, masks: Dataset[tuple[Chunk, np.ndarray]]) -> Any:
        """The rows whose mask is true, untouched."""

    @abstractmethod
    def annotate(
        self,
        values: Dataset[tuple[Chunk, list[pa.Array]]],
        record: Any,
        types: Sequence[pa.DataType | Hashable],
    ) -> Any:
        """Every row, plus the fields of the named tuple class `record`.

        In `types`, the name of a column stands for that column's own type.
        """

    @abstractmethod
    def relabel(
        self, labels: Dataset[tuple[Chunk, pa.Array]], label: Hashable, keep_true_label: bool
    ) -> Any:
        """Every row, under its new label where that is not null."""

    @abstractmethod
    def most_suspect(self, scored: Any, n: int) -> pd.DataFrame:
        """The rows with the highest noise scores, out of a container made by `annotate`."""

    @abstractmethod
    def count_outcomes(self, scored: Any, label: Hashable, truth: Hashable) -> tuple[int, int, int]:
        """How many rows of `scored` are flagged, wrongly labelled, and both."""
