"""A file's records, kept out of memory until they are written."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from threading import Lock

import pyarrow as pa

from noisefilter.arrow_bytes import from_bytes, to_bytes

_BYTES_IN_MEMORY = 16 << 20


class Spool:
    """Chunks of records in a nameless temporary file, which lasts as long as `stack`."""

    def __init__(self, chunks: Iterable[pa.Array], stack: ExitStack) -> None:
        self._file = stack.enter_context(SpooledTemporaryFile(_BYTES_IN_MEMORY))  # noqa: SIM115
        self._lock, self._offsets = Lock(), [0]
        self.starts = [0]
        """The number of each chunk's first record, and at last the number of records."""
        for records in chunks:
            self._file.write(to_bytes(pa.record_batch([records], ["record"])))
            self._offsets.append(self._file.tell())
            self.starts.append(self.starts[-1] + len(records))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, at: int) -> pa.Array:
        with self._lock:
            self._file.seek(self._offsets[at])
            return from_bytes(self._file.read(self._offsets[at + 1] - self._offsets[at]))[0]
