"""The filter to start with."""

from noisefilter.filters import EnsembleFilter
from noisefilter.learners.forest import RandomForest
from noisefilter.learners.logistic import LogisticRegression
from noisefilter.voting import Vote, likely_wrong

MORE_LIKELY_WRONG_THAN_RIGHT = likely_wrong(0.5)


class NoiseFilter(EnsembleFilter):
    """Removes the rows whose label is probably wrong, and keeps those that are merely hard.

    A deep forest and logistic regression feed the noise score. Large leaves and a firm penalty
    keep them from learning the wrong labels.
    """

    def __init__(
        self,
        *,
        n_trees: int = 80,
        n_folds: int = 5,
        vote: Vote = MORE_LIKELY_WRONG_THAN_RIGHT,
        seed: int = 0,
        protect_classes: bool = True,
    ) -> None:
        learners = [
            RandomForest(n_trees, max_depth=None, max_bins=64, min_samples_leaf=10),
            LogisticRegression(l2=60),
        ]
        super().__init__(
            learners, vote=vote, n_folds=n_folds, seed=seed, protect_classes=protect_classes
        )
