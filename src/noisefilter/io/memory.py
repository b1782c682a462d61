"""How much memory there is, and how to need less of it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError

USE_SPARK = "Run on Spark, which works from disk: pass --master 'local[*]'."
_PEAK_OVER_INPUT = 2.5
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MOST_CODES = 127


def machine_memory() -> int | None:
    """In bytes, within the limits of a container or of `ulimit`. None where it cannot be told."""
    if os.name != "posix":
        return None
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def check_fits(name: str, n_bytes: int) -> None:
    """Refuse an input that is too large, before the system kills the run without a word."""
    if (memory := machine_memory()) and n_bytes * _PEAK_OVER_INPUT > memory:
        raise InputError(
            f"{name} needs {n_bytes * _PEAK_OVER_INPUT / 2**30:.1f} GiB of memory or more, and "
            f"there are {memory / 2**30:.1f}. {USE_SPARK}"
        )


def narrowed(column: pa.Array) -> pa.Array:
    """The same values in the fewest bytes. A cell of one digit would otherwise take eight."""
    if column.type == pa.int64():
        low, high = (end or 0 for end in pc.min_max(column).as_py().values())
        smallest = np.min_scalar_type(-max(-low, high + 1, 1))
        return column.cast(pa.from_numpy_dtype(smallest))
    if column.type == pa.float64():
        single = column.cast(pa.float32(), safe=False)
        return single if pc.all(pc.equal(single, column), min_count=0).as_py() else column
    return coded(column) if column.type == pa.string() else column


def coded(column: pa.Array) -> pa.Array:
    """One byte a row, if the values are few."""
    codes = column.dictionary_encode()
    is_small = len(codes.dictionary) <= _MOST_CODES
    return codes.cast(pa.dictionary(pa.int8(), column.type)) if is_small else column


def joined(pieces: Sequence[pa.Array], wide: pa.DataType) -> pa.ChunkedArray:
    """Pieces of a column of the type `wide`, in the narrowest of their types that holds all."""
    types = {piece.type for piece in pieces}
    if all(map(pa.types.is_dictionary, types)):
        if len(pc.unique(pa.chunked_array(piece.dictionary for piece in pieces))) <= _MOST_CODES:
            return pa.chunked_array(pieces).unify_dictionaries()
    elif len(types) == 1:
        return pa.chunked_array(pieces)
    if all(map(pa.types.is_integer, types)):
        wide = max(types, key=lambda found: found.bit_width)
    return pa.chunked_array(piece.cast(wide) for piece in pieces)
