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
MOST_NETWORK_ROWS, MOST_BOOSTING_ROWS = 750_000, 200_000
NETWORK_READS = 1_200_000
"""About how many rows the networks of a large, narrow table read in all their epochs."""

RIDGE = KernelRidge(n_landmarks=800)
LOGISTIC = LogisticRegression(l2=60)  # a firm penalty keeps it from learning the wrong labels


def default_learners(data: TrainingSet, n_trees: int) -> list[Learner]:
    """Each is there where it prevents mistakes at a bearable cost."""
    return with_text(data, partial(_by_shape, n_trees=n_trees))


def _by_shape(data: TrainingSet, n_trees: int) -> list[Learner]:
    # Large leaves keep it from learning the wrong labels.
    forest = RandomForest(n_trees, None, max_samples=MEDIUM, max_bins=64, min_samples_leaf=10)
    if data.encoder.sparse:
        # A split on a seldom-set column takes off few rows, so such trees would grow very deep.
        shallow = replace(forest, n_trees=-(-n_trees // 4), max_depth=32, max_samples=30_000)
        return [shallow, LOGISTIC]
    if data.encoder.width > WIDE:
        return _for_wide(data, replace(forest, max_samples=20_000))
    if data.n_classes > MANY_CLASSES:
        return _for_many_classes(data, forest)
    return _for_narrow(data, forest)


def _for_narrow(data: TrainingSet, forest: RandomForest) -> list[Learner]:
    """The network comes first, since boosting takes its rows from the network's sample."""
    n_rows = data.n_labelled
    learners: list[Learner] = [_network(data)] if n_rows >= TINY else []
    learners.append(_boosting(data, forest.n_trees))
    if n_rows < (SMALL if data.n_classes == 2 else MEDIUM):
        learners.append(forest)
    return [*learners, RIDGE] if n_rows < SMALL else learners


def _for_wide(data: TrainingSet, forest: RandomForest) -> list[Learner]:
    if data.n_labelled < MEDIUM:
        return [forest, LOGISTIC, RIDGE]
    if data.encoder.width > VERY_WIDE or data.n_classes > VERY_MANY_CLASSES:
        return [forest, LOGISTIC]
    return [_network(data), forest, replace(LOGISTIC, max_samples=30_000)]


def _for_many_classes(data: TrainingSet, forest: RandomForest) -> list[Learner]:
    if data.n_labelled < SMALL:
        return [forest, LOGISTIC, RIDGE]
    return [forest, LOGISTIC] if data.n_classes > VERY_MANY_CLASSES else [_network(data), forest]


def _network(data: TrainingSet) -> NeuralNetwork:
    cost_of_row = max((data.encoder.width + data.n_classes) / 100, 1)
    n_rows = min(_rows_a_model(data, 15_000), int(MOST_NETWORK_ROWS / cost_of_row))
    if data.n_classes == 2 and SMALL <= data.n_labelled < MEDIUM:
        return NeuralNetwork(width=32, n_epochs=6, max_samples=n_rows)
    n_epochs = round(NETWORK_READS / cost_of_row / (2 * n_rows))
    most = 6 if data.n_classes == 2 and data.n_labelled >= MEDIUM else 8
    return NeuralNetwork(width=48, n_epochs=min(max(n_epochs, 3), most), max_samples=n_rows)


def _boosting(data: TrainingSet, n_trees: int) -> BoostedTrees:
    n_rows = min(_rows_a_model(data, 20_000), MOST_BOOSTING_ROWS)
    depth = min(max(int(log2(min(n_rows, data.n_labelled))) - 8, 4), 8)  # leaves of hundreds
    if data.n_classes > 2:
        return BoostedTrees(n_trees, depth, learning_rate=0.33, max_samples=n_rows)
    if n_rows < MEDIUM:
        return BoostedTrees(-(-n_trees // 2), depth, learning_rate=0.33, max_samples=n_rows)
    return BoostedTrees(n_trees, depth, learning_rate=0.2, max_samples=n_rows)


def _rows_a_model(data: TrainingSet, least_for_two_classes: int) -> int:
    """Half of a large table, so that two models judge all its rows."""
    return max(data.n_labelled // 2, least_for_two_classes if data.n_classes == 2 else MEDIUM)
