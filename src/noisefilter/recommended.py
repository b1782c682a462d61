"""The filter to start with."""

from noisefilter.filters import EnsembleFilter
from noisefilter.learners.forest import RandomForest
from noisefilter.voting import Vote, likely_wrong

MORE_LIKELY_WRONG_THAN_RIGHT = likely_wrong(0.5)


class NoiseFilter(EnsembleFilter):
    """Removes the rows whose label is probably wrong, and keeps those that are merely hard."""

    def __init__(
        self,
        *,
        n_trees: int = 100,
        n_folds: int | None = 4,
        vote: Vote = MORE_LIKELY_WRONG_THAN_RIGHT,
        seed: int = 0,
        protect_classes: bool = True,
    ) -> None:
        learners = [RandomForest(n_trees, max_depth=None, min_samples_leaf=3)]
        super().__init__(
            learners, vote=vote, n_folds=n_folds, seed=seed, protect_classes=protect_classes
        )
