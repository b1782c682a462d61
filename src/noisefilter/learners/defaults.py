"""The learners that `NoiseFilter` picks for a table. docs/learners.md gives the measurements."""

from dataclasses import replace
from functools import partial
from math import log2

from noisefilter.data.training_set import TrainingSet
from noisefilter.learners.base import Learner
from noisefilter.learners.boosting import BoostedTrees
from noisefilter.learners.kernel_ridge import KernelRidge
from noisefilter.learners.logistic import LogisticRegression
from noisefilter.learners.network.learner import NeuralNetwork
from noisefilter.learners.text.defaults import with_text
from noisefilter.learners.trees.forest import RandomForest

TINY, SMALL, MEDIUM = 1_000, 8_000, 50_000
"""In labelled rows."""
WIDE, VERY_WIDE = 256, 4_096
MANY_CLASSES, VERY_MANY_CLASSES = 32, 256
MOST_ROWS_A_MODEL = 750_000
NETWORK_READS = 3_000_000
"""About how many rows the networks of a large, narrow table read in all their epochs."""


def default_learners(data: TrainingSet, n_trees: int) -> list[Learner]:
    """Each is there where it prevents mistakes at a bearable cost."""
    return with_text(data, partial(_for_numbers_and_categories, n_trees=n_trees))


def _for_numbers_and_categories(data: TrainingSet, n_trees: int) -> list[Learner]:
    """Those that read one binned sample come together, the one that needs most rows first."""
    n_rows, width, n_classes = data.n_labelled, data.encoder.width, data.n_classes
    if data.encoder.sparse:
        # Each split on a seldom-set column takes off few rows, so such trees would grow very deep.
        forest = replace(_forest(n_trees // 4, 30_000), max_depth=32)
        return [forest, LogisticRegression(l2=60)]
    learners: list[Learner] = []
    fits_network = width <= VERY_WIDE and n_classes <= VERY_MANY_CLASSES
    if fits_network and n_rows >= (SMALL if width > WIDE else TINY):
        learners.append(_network(data))
    if width <= WIDE and n_classes <= MANY_CLASSES:
        learners.append(_boosting(data, n_trees))
        if n_rows < (SMALL if n_classes == 2 else MEDIUM):
            learners.append(_forest(n_trees, MEDIUM))
    else:
        learners += [_forest(n_trees, MEDIUM), LogisticRegression(l2=60)]
    if n_rows < SMALL:
        learners.append(KernelRidge(n_landmarks=800))
    return learners


def _forest(n_trees: int, max_samples: int) -> RandomForest:
    """Large leaves keep it from learning the wrong labels."""
    return RandomForest(max(n_trees, 1), None, "sqrt", max_samples, 64, min_samples_leaf=10)


def _network(data: TrainingSet) -> NeuralNetwork:
    cost_of_row = max((data.encoder.width + data.n_classes) / 100, 1)
    n_rows = min(_rows_a_model(data), int(MOST_ROWS_A_MODEL / cost_of_row))
    if data.n_classes == 2 and SMALL <= data.n_labelled < MEDIUM:
        return NeuralNetwork(width=32, n_epochs=6, max_samples=n_rows)
    n_epochs = round(NETWORK_READS / cost_of_row / (2 * n_rows))
    return NeuralNetwork(width=48, n_epochs=min(max(n_epochs, 3), 8), max_samples=n_rows)


def _boosting(data: TrainingSet, n_trees: int) -> BoostedTrees:
    n_rows = min(_rows_a_model(data), 200_000)
    depth = min(max(int(log2(min(n_rows, data.n_labelled))) - 8, 4), 8)
    if data.n_classes == 2 and n_rows < 2 * MEDIUM:
        n_trees = -(-n_trees // 2)
    return BoostedTrees(n_trees, depth, learning_rate=0.33, max_samples=n_rows)


def _rows_a_model(data: TrainingSet) -> int:
    """From twice the least, two models that each see about half of the folds judge all rows."""
    return max(data.n_labelled // 2, 15_000 if data.n_classes == 2 else MEDIUM)
