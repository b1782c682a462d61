"""Random numbers that depend on a seed and a row's or tree's number, never on a task."""

from zlib import crc32

import numpy as np


def scramble(keys: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """64 well-mixed bits for each key (SplitMix64), unrelated between seeds and purposes."""
    offset = (crc32(purpose.encode()) * 0xD1342543DE82EF95 + int(seed) * 0xA0761D6478BD642F) % 2**64
    bits = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(offset)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def uniform(keys: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """A number in [0, 1) for each key."""
    return (scramble(keys, seed, purpose) >> np.uint64(11)).view(np.int64) * 2.0**-53
