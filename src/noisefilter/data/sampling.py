"""Which rows a sample draws. Under one seed, a sample holds every smaller one."""

from dataclasses import dataclass

import numpy as np

from noisefilter.data.block import Block
from noisefilter.randomness import uniform

SAMPLE_BYTES = 128 << 20
"""The most that one sample brings to the driver."""
BYTES_BESIDE_FEATURES = 24


@dataclass(frozen=True)
class Sample:
    block: Block
    class_weight: np.ndarray
    """How many rows of each class one sampled row stands for."""


def rows_that_fit(row_bytes: float) -> int:
    return int(SAMPLE_BYTES // (row_bytes + BYTES_BESIDE_FEATURES))


def quotas(counts: np.ndarray, n_rows: float) -> np.ndarray:
    """Share about `n_rows` among classes by their size, but leave none with too few to learn."""
    if n_rows >= counts.sum():
        return counts.astype(float)
    floor = np.minimum(counts, max(0.1 * n_rows / len(counts), 1))
    proportional = np.maximum(counts * (n_rows / counts.sum()), floor)
    spare = proportional - floor
    return floor + spare * max(n_rows - floor.sum(), 0) / max(spare.sum(), 1)


def is_drawn(block: Block, rates: np.ndarray, seed: int) -> np.ndarray:
    """`rates` are by class. A row without a label is never drawn."""
    return uniform(block.row, seed, "sample") < np.append(rates, 0)[block.label]
