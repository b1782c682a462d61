"""The learners that `NoiseFilter` picks for a table."""

from noisefilter.data.training_set import TrainingSet
from noisefilter.learners.base import Learner
from noisefilter.learners.logistic import LogisticRegression
from noisefilter.learners.text.defaults import with_text
from noisefilter.learners.trees.forest import RandomForest


def default_learners(data: TrainingSet, n_trees: int) -> list[Learner]:
    """Large leaves and a firm penalty keep them from learning the wrong labels."""
    usual = [
        RandomForest(n_trees, max_depth=None, max_bins=64, min_samples_leaf=10),
        LogisticRegression(l2=60),
    ]
    return with_text(data, lambda _: usual)
