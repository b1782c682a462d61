"""Strings and group keys as 64-bit numbers, the same in every process and release."""

from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.data.labels import known_labels
from noisefilter.data.objects import OBJECT

MISSING = 0
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def hash_values(column: pa.Array) -> np.ndarray:
    """Hash each value by its text, or give `MISSING`. Each distinct value is read once."""
    if column.null_count == len(column):
        return np.full(len(column), MISSING, np.uint64)
    if pa.types.is_dictionary(column.type) and len(column.dictionary) > len(column):
        column = column.dictionary_decode()
    coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    distinct = coded.dictionary
    is_bytes = "binary" in str(distinct.type) or "string" in str(distinct.type)  # if not UTF-8 too
    texts = distinct.cast(pa.large_binary() if is_bytes else pa.large_string()).to_pylist()
    hashes = np.fromiter(map(_hash, texts), np.uint64, len(texts))
    at = coded.indices.cast(pa.int64()).fill_null(len(hashes)).to_numpy()
    return np.append(hashes, np.uint64(MISSING))[at]


def hash_keys(column: pa.Array) -> np.ndarray:
    """As `hash_values`, for groups: NaN is missing, and a key may have several parts."""
    keys = known_labels(column)
    if pa.types.is_timestamp(keys.type):  # the same moment, in whichever unit and zone
        tick = NANOSECONDS[keys.type.unit]
        keys = key_texts([at and at * tick for at in keys.cast(pa.int64()).to_pylist()])
    elif keys.type == OBJECT or pa.types.is_nested(keys.type):
        keys = key_texts(keys.to_pylist())
    return hash_values(keys)


def key_texts(keys: list[Any]) -> pa.Array:
    """Text that is equal for equal keys, be they tuples, lists or structs."""
    return pa.array([None if key is None else _key_text(key) for key in keys], pa.large_string())


def _key_text(key: Any) -> str:
    if isinstance(key, dict):
        key = list(key.values())
    if isinstance(key, set | frozenset):
        key = sorted(map(_key_text, key))
    if isinstance(key, tuple | list | np.ndarray):
        return repr(list(map(_key_text, key)))
    is_whole = isinstance(key, float | np.floating) and key.is_integer()
    return str(int(key) if is_whole else key).encode(errors="backslashreplace").decode()


def _hash(text: str | bytes | None) -> int:
    if text is None:
        return MISSING
    raw = text.encode() if isinstance(text, str) else text
    return int.from_bytes(blake2b(raw, digest_size=8).digest(), "little") | 1
