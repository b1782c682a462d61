"""Generated tables of any shape, with planted noise and a known truth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

N_LATENT = 12
CLUSTERS_A_CLASS = 4


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int = 28
    classes: int = 2

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.features:,}, {self.classes} classes"


def generate(shape: Shape, noise: float = 0.2, part: int = 0) -> tuple[np.ndarray, ...]:
    """Features, given labels and true labels. Each `part` is new rows of the same population.

    A class is a few overlapping Gaussian clusters in 12 hidden dimensions. Three quarters of the
    features are noisy mixtures of a few of those, and the rest say nothing.
    """
    world = np.random.default_rng([shape.features, shape.classes])
    spread = 0.8 + 0.25 * np.log(shape.classes)
    centres = spread * world.normal(size=(shape.classes * CLUSTERS_A_CLASS, N_LATENT))
    mixing = world.normal(size=(N_LATENT, shape.features))
    mixing *= world.random(mixing.shape) < 0.25
    mixing[:, 3::4] = 0

    random = np.random.default_rng([shape.rows, part])
    cluster = random.integers(len(centres), size=shape.rows)
    latent = centres[cluster] + random.normal(size=(shape.rows, N_LATENT))
    features = latent @ mixing + 0.3 * random.normal(size=(shape.rows, shape.features))
    true = cluster % shape.classes
    shift = random.integers(1, shape.classes, shape.rows) * (random.random(shape.rows) < noise)
    return features, (true + shift) % shape.classes, true


def table(shape: Shape, noise: float = 0.2, part: int = 0) -> pd.DataFrame:
    features, given, true = generate(shape, noise, part)
    frame = pd.DataFrame(features).add_prefix("x")
    return pd.concat([frame, pd.DataFrame({"label": given, "true_label": true})], axis=1)


def _products(x: np.ndarray, world: np.random.Generator) -> np.ndarray:
    x0, x1, x2, x3, x4, x5, x6 = x.T[:7]
    return x0 * x1 + np.sin(2 * x2) * x3 + 0.7 * x4 * x5 + 0.5 * x6 > 0


def _tree(x: np.ndarray, world: np.random.Generator) -> np.ndarray:
    """A random decision tree of six levels."""
    feature, threshold = world.integers(12, size=64), world.normal(0, 0.5, 64)
    node = np.ones(len(x), int)
    for _ in range(6):
        node = 2 * node + (x[np.arange(len(x)), feature[node]] > threshold[node])
    return (world.random(128) < 0.5)[node]


def _steps(x: np.ndarray, world: np.random.Generator) -> np.ndarray:
    """A weighted vote of twelve pairs of thresholds, each for whether exactly one is passed."""
    total = np.zeros(len(x))
    for _ in range(12):
        passed = x[:, world.choice(10, 2, replace=False)] > world.normal(0, 0.6, 2)
        total += world.normal() * (passed[:, 0] ^ passed[:, 1])
    return total > np.median(total)


RULES = {"products": _products, "tree": _tree, "steps": _steps}
"""Borders with no overlap that take many rows to learn. Only the first is smooth."""


def ruled(rule: str, n_rows: int, noise: float = 0.1, seed: int = 0) -> pd.DataFrame:
    """20 normal features, of which a rule decides the true class. The seed draws the rule too."""
    random = np.random.default_rng([n_rows, seed])
    features = random.normal(size=(n_rows, 20))
    true = RULES[rule](features, np.random.default_rng(seed)).astype(int)
    frame = pd.DataFrame(features).add_prefix("x")
    return frame.assign(label=true ^ (random.random(n_rows) < noise), true_label=true)


def documents(n_rows: int) -> tuple[np.ndarray, ...]:
    """Words, given labels and true labels.

    A row has 50 of 2^18 words, by Zipf's law, and a fifth of them depend on the class.
    """
    random = np.random.default_rng(0)
    true = random.integers(2, size=n_rows)
    words = random.zipf(1.2, (n_rows, 50)) % 2**17
    words[:, :10] = (words[:, :10] + 50 + 7 * true[:, None]) % 2**17 + 2**17
    return words, true ^ (random.random(n_rows) < 0.2), true


def f1(flagged: np.ndarray, wrong: np.ndarray) -> float:
    return float(2 * np.sum(flagged & wrong) / (np.sum(flagged) + np.sum(wrong)))
