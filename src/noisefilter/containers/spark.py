"""What RDDs and Spark DataFrames have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain
from operator import itemgetter

import numpy as np

from noisefilter.containers.base import Container
from noisefilter.data.chunk import Chunk
from noisefilter.data.numbering import RowCount
from noisefilter.engines.cluster import ClusterEngine, PartitionedDataset
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import CHANGED, Dataset, Engine, T
from noisefilter.errors import InputError

MIN_TASK_ROWS, MIN_TASK_BYTES = 2_000, 1 << 20  # below both, a task costs more than its work
MAX_DRIVER_ROWS, MAX_DRIVER_BYTES = 10_000, 4 << 20  # so small that jobs cost more than the filter
DRIVER_ROWS_SETTING = "spark.noisefilter.maxDriverRows"


class SparkContainer(Container):
    engine: ClusterEngine

    def repartition(self, chunks: Dataset[Chunk], count: RowCount) -> tuple[Engine, Dataset[Chunk]]:
        offsets, n_rows, n_bytes, _ = count
        if n_rows <= self._max_driver_rows() and n_bytes <= MAX_DRIVER_BYTES:
            local, by_key = LocalEngine(), dict(_in_key_order(chunks.items().collect()))
            if by_key.keys() != offsets.keys():
                raise InputError(CHANGED)
            return local, local.keyed(by_key)

        assert isinstance(chunks, PartitionedDataset)
        have, cores = chunks.n_partitions(list(offsets)), self.engine.cores
        worthwhile = max(n_rows // MIN_TASK_ROWS, n_bytes // MIN_TASK_BYTES, 1)
        if min(cores, worthwhile // 16) <= have <= max(worthwhile, 2 * cores):
            return self.engine, chunks
        wanted = max(worthwhile // 50, min(worthwhile, cores))
        partition = {key: first_row * wanted // n_rows for key, (first_row, _) in offsets.items()}
        return self.engine, chunks.repartition(partition, wanted)

    def _max_driver_rows(self) -> int:
        setting = self.engine.setting(DRIVER_ROWS_SETTING) or str(MAX_DRIVER_ROWS)
        if not setting.strip().isdecimal():
            raise InputError(f"{DRIVER_ROWS_SETTING} must be a whole number; got {setting!r}.")
        return int(setting)


def collect_rows(
    masks: Dataset[tuple[Chunk, np.ndarray]], take: Callable[[Chunk, np.ndarray], Iterable[T]]
) -> list[T]:
    """What `take` gives for each chunk, in the input's order."""
    taken = masks.map(lambda pair: list(take(*pair)) if pair[1].any() else []).items().collect()
    return list(chain.from_iterable(rows for _, rows in _in_key_order(taken)))


def _in_key_order(items: list[tuple[int, T]]) -> list[tuple[int, T]]:
    return sorted(items, key=itemgetter(0))
