"""A run of the user's rows as Arrow columns: the unit that engines move and cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from zlib import crc32

import pyarrow as pa

from noisefilter.arrow_bytes import from_bytes, to_bytes

MAX_ROWS = 16_384
MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class Chunk:
    columns: pa.RecordBatch | bytes
    elements: bytes = b""
    """An RDD's own elements, pickled, unless the columns say all there is to say of them."""
    digest: int = 0
    """Tells whether Spark produced the same rows when it had to compute them again."""
    first_row: int = 0
    """The number of its first row, after `zipWithIndex`."""

    @classmethod
    def packed(cls, batch: pa.RecordBatch, elements: bytes = b"") -> "Chunk":
        columns = to_bytes(batch)
        return cls(columns, elements, crc32(elements, crc32(columns)))

    @property
    def nbytes(self) -> int:
        """Once packed for Spark."""
        return len(self.elements) + (len(self.columns) if isinstance(self.columns, bytes) else 0)

    @property
    def batch(self) -> pa.RecordBatch:
        return from_bytes(self.columns) if isinstance(self.columns, bytes) else self.columns


def cut(batch: pa.RecordBatch, max_rows: int = MAX_ROWS) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Even slices of bounded size, each with its offset."""
    n_slices = max(-(-len(batch) // max_rows), -(-batch.nbytes // MAX_BYTES), 1)
    length = max(-(-len(batch) // n_slices), 1)
    for offset in range(0, len(batch), length):
        yield offset, batch.slice(offset, length)
