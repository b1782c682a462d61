"""How much memory there is, and how to need less of it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.containers.arrow_table import STORED_AS_CODES
from noisefilter.errors import InputError

USE_SPARK = "Run on Spark, which works from disk: pass --master 'local[*]'."
_PEAK_OVER_INPUT = 2.5
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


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
    """Integers in the fewest bytes. A cell of one digit would otherwise take eight."""
    low, high = (end or 0 for end in pc.min_max(column).as_py().values())
    return column.cast(pa.from_numpy_dtype(np.min_scalar_type(-max(-low, high + 1, 1))))


def repeats(column: pa.ChunkedArray) -> bool:
    """Whether codes would take less room than these values."""
    return 2 * len(pc.unique(column)) <= len(column)


def coded(column: pa.Array) -> pa.Array:
    """One byte a row, or two for floats, if the values are few enough."""
    codes = column.dictionary_encode()
    small = pa.dictionary(pa.int16() if column.type == pa.float64() else pa.int8(), column.type)
    return codes.cast(small) if _have_codes(codes.dictionary, small) else column


def _have_codes(values: pa.Array, codes: pa.DictionaryType) -> bool:
    return len(values) < 2 ** (codes.index_type.bit_width - 1)


def joined(pieces: Sequence[pa.Array], wide: pa.Field) -> tuple[pa.Field, pa.ChunkedArray]:
    """Pieces of the column `wide`, in the narrowest of their types that holds all."""
    types, common = {piece.type for piece in pieces}, wide.type
    if all(map(pa.types.is_dictionary, types)):
        if _have_codes(pc.unique(pa.chunked_array(piece.dictionary for piece in pieces)), *types):
            metadata = STORED_AS_CODES if wide.type == pa.float64() else None
            codes = pa.chunked_array(pieces).unify_dictionaries()
            return pa.field(wide.name, codes.type, metadata=metadata), codes
    elif all(map(pa.types.is_integer, types)):
        common = max(types, key=lambda found: found.bit_width)
    return wide.with_type(common), pa.chunked_array(piece.cast(common) for piece in pieces)
