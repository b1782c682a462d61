"""Strings and group keys as 64-bit numbers, the same in every process and release."""

from hashlib import blake2b

import numpy as np
import pyarrow as pa

MISSING = 0


def hash_values(column: pa.Array) -> np.ndarray:
    """Hash each value by its text, or give `MISSING`. Each distinct value is read once."""
    if column.null_count == len(column):
        return np.full(len(column), MISSING, np.uint64)
    coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    distinct = coded.dictionary
    is_bytes = distinct.type in (pa.binary(), pa.large_binary())
    texts = distinct.cast(pa.large_binary() if is_bytes else pa.large_string()).to_pylist()
    hashes = np.fromiter(map(_hash, texts), np.uint64, len(texts))
    at = coded.indices.cast(pa.int64()).fill_null(len(hashes)).to_numpy()
    return np.append(hashes, np.uint64(MISSING))[at]


def _hash(text: str | bytes | None) -> int:
    if text is None:
        return MISSING
    raw = text.encode() if isinstance(text, str) else text
    return int.from_bytes(blake2b(raw, digest_size=8).digest(), "little") | 1
