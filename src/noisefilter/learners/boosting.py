"""Gradient boosting on the forest's tree kernel.

Each round splits the classes into two random halves, and draws rows in proportion to their
gradient between those. A Gini tree then separates positive gradients from negative ones. Its
leaves get a Newton step for every class, from all rows. So one tree a round serves all classes.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy import float32, uint64

from noisefilter.data.training_set import TrainingSet
from noisefilter.errors import InputError, check_count
from noisefilter.jit import kernel
from noisefilter.learners.base import Learner
from noisefilter.learners.fold_models import FoldModels, FoldTraining, TrainingRows
from noisefilter.learners.trees.builder import TreeBuilder, TreeSettings
from noisefilter.learners.trees.nodes import find_leaves
from noisefilter.randomness import scramble, uniform
from noisefilter.storage import stored

MAX_SAMPLE_SCORES = 1 << 24
MOST_DRAWS = 30_000
"""For one tree."""
DRAWS_A_GRADIENT = 4
"""The most that a row is drawn, when the model gives its label no chance."""
MIN_LEAF_DRAWS = 16
L2 = 5.0
LONGEST_STEP = 2.0
LEAST_PROBABILITY = 1e-12


@stored("BoostedModel")
@dataclass(frozen=True)
class BoostedModel:
    log_prior: np.ndarray
    depth: int
    nodes: np.ndarray
    """Of all trees, one after the other."""
    steps: np.ndarray
    """Nodes × classes: what a leaf adds to the scores."""
    roots: np.ndarray

    def scores(self, bins: np.ndarray) -> np.ndarray:
        scores = np.tile(self.log_prior.astype(float32), (len(bins), 1))
        leaf = np.empty(len(bins), np.uint32)
        _add_trees(self.nodes, self.steps, self.roots, self.depth, bins, leaf, scores)
        return scores


@dataclass(frozen=True)
class BoostedTrees(Learner):
    """Shallow trees, each of which corrects the log loss of those before it.

    Args:
        n_trees: Each serves all classes, so many classes need more.
        max_depth: Of a tree.
        learning_rate: The share of a Newton step that each tree takes.
        max_samples: About the most rows for one model.
    """

    n_trees: int = 100
    max_depth: int = 6
    learning_rate: float = 0.3
    max_samples: int = 200_000

    def __post_init__(self) -> None:
        check_count("n_trees", self.n_trees, 1, 100_000)
        check_count("max_depth", self.max_depth, 1, 16)
        check_count("max_samples", self.max_samples, 10)
        if not 0 < self.learning_rate <= 1:
            raise InputError(
                f"learning_rate must be above 0 and at most 1; got {self.learning_rate!r}."
            )

    def fit(self, data: TrainingSet) -> FoldModels:
        n_rows = min(self.max_samples, MAX_SAMPLE_SCORES // data.n_classes)
        training = FoldTraining.of(data, n_rows)
        n_bins = training.binner.n_bins
        settings = TreeSettings(n_bins, len(n_bins), self.max_depth, MIN_LEAF_DRAWS, np.ones(2))
        n_nodes, _ = settings.most_nodes_and_entries(min(MOST_DRAWS, len(training.sample.block)))
        model_bytes = self.n_trees * n_nodes * (8 + 4 * data.n_classes)
        return training.run(data, partial(self._train, settings), model_bytes)

    def _train(self, settings: TreeSettings, rows: TrainingRows) -> BoostedModel:
        bins, label, log_prior, seed = rows
        n_rows, n_classes = len(label), len(log_prior)
        proba = np.tile(np.exp(log_prior).astype(float32), (n_rows, 1))
        gradient, counts = np.empty(n_rows, float32), np.empty(n_rows, np.uint16)
        leaf, luck = np.empty(n_rows, np.uint32), scramble(np.arange(n_rows), seed, "boosting")
        builder = TreeBuilder(settings, bins, np.arange(n_rows), label)
        nodes, steps = [], []
        for key in scramble(np.arange(self.n_trees), seed, "round") | uint64(1):
            side = uniform(np.arange(n_classes), int(key), "halves").argsort() % 2
            _draw(proba, label, side.astype(float32), luck, key, gradient, counts)
            builder.relabel(side[label])
            nodes.append(builder.grow(counts, int(key) >> 1).nodes)
            sums = np.zeros((2, len(nodes[-1]), n_classes))
            _sum_by_leaf(nodes[-1], self.max_depth, bins, label, proba, leaf, sums)
            newton = (1 - 1 / n_classes) * sums[0] / (sums[1] + L2)
            steps.append((self.learning_rate * newton).clip(-LONGEST_STEP, LONGEST_STEP))
            _take_step(np.exp(steps[-1]).astype(float32), leaf, proba)
        roots = np.cumsum([0, *map(len, nodes[:-1])])
        all_steps = np.concatenate(steps, dtype=float32)
        return BoostedModel(log_prior, self.max_depth, np.concatenate(nodes), all_steps, roots)


@kernel
def _draw(
    proba: np.ndarray, label: np.ndarray, side: np.ndarray, luck: np.ndarray, key: int,
    gradient: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """How often each row is drawn: in proportion to the probability of its label's other side."""
    total = 0.0
    for row in range(len(label)):
        rest = side[np.uint32(label[row])]
        for one in range(len(side)):
            rest -= side[one] * proba[row, one]
        gradient[row] = abs(rest)
        total += gradient[row]
    scale = float32(min(MOST_DRAWS / max(total, 1.0), DRAWS_A_GRADIENT))
    for row in range(len(label)):
        chance = float32(np.int32((luck[row] * key) >> uint64(40))) * float32(2.0**-24)
        counts[row] = np.int32(scale * gradient[row] + chance)


@kernel
def _sum_by_leaf(
    nodes: np.ndarray, depth: int, bins: np.ndarray, label: np.ndarray, proba: np.ndarray,
    leaf: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    """The loss's negative gradient and its curvature, each as nodes × classes."""
    find_leaves(nodes, depth, bins, leaf)
    for row in range(len(label)):
        sums[0, leaf[row], np.uint32(label[row])] += 1
        for one in range(proba.shape[1]):
            sums[0, leaf[row], one] -= proba[row, one]
            sums[1, leaf[row], one] += proba[row, one] * (float32(1) - proba[row, one])


@kernel
def _take_step(factors: np.ndarray, leaf: np.ndarray, proba: np.ndarray) -> None:
    """Scaling the probabilities is adding to the scores, with no exponential for each row."""
    for row in range(len(leaf)):
        total = float32(0)
        for one in range(proba.shape[1]):
            total += proba[row, one] * factors[leaf[row], one]
        scale = float32(1) / total
        for one in range(proba.shape[1]):
            scaled = proba[row, one] * factors[leaf[row], one] * scale
            proba[row, one] = scaled + float32(LEAST_PROBABILITY)  # never subnormal, and slow


@kernel
def _add_trees(
    nodes: np.ndarray, steps: np.ndarray, roots: np.ndarray, depth: int, bins: np.ndarray,
    leaf: np.ndarray, scores: np.ndarray,
) -> None:  # fmt: skip
    for root in roots:
        find_leaves(nodes[root:], depth, bins, leaf)
        of_tree = steps[root:]
        for row in range(len(leaf)):
            for one in range(scores.shape[1]):
                scores[row, one] += of_tree[leaf[row], one]
