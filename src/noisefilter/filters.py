"""The ensemble filter, and its presets: the one to start with, and the published methods."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from noisefilter.crossfit import find_noise
from noisefilter.encoding.columns import assign_roles
from noisefilter.engines import open_container
from noisefilter.errors import InputError, check_count
from noisefilter.learners.base import as_learner
from noisefilter.learners.forest import RandomForest
from noisefilter.learners.logistic import LogisticRegression
from noisefilter.learners.neighbors import NearestNeighbors
from noisefilter.numbering import Rows
from noisefilter.result import Result
from noisefilter.voting import Vote, likely_wrong, majority

MORE_LIKELY_WRONG_THAN_RIGHT = likely_wrong(0.5)


class EnsembleFilter:
    """Learners judge each row without having trained on it, and a vote says whether it is noise.

    Args:
        learners: Any of noisefilter's, scikit-learn's or, on Spark, `pyspark.ml`'s classifiers.
        vote: A function from `Ballots` to one boolean a row, true for noise.
        n_folds: None leaves out one row or group at a time: out of bag for trees and ferns.
        seed: The same seed and rows give the same verdicts, on any engine.
        protect_classes: No class loses more than half of its rows on the vote alone.
    """

    def __init__(
        self,
        learners: Iterable[Any],
        *,
        vote: Vote = majority,
        n_folds: int | None = 4,
        seed: int = 0,
        protect_classes: bool = True,
    ) -> None:
        if not isinstance(learners, Iterable) or hasattr(learners, "fit"):
            raise InputError(f"learners must be a list; got {learners!r:.80}.")
        self.learners = [as_learner(learner) for learner in learners]
        if not self.learners:
            raise InputError("A filter needs at least one learner.")
        if not callable(vote):
            raise InputError(
                f"vote must be a function, such as noisefilter.majority; got {vote!r}."
            )
        check_count("seed", seed, 0)
        if n_folds is not None:
            check_count("n_folds", n_folds, 2, 100)
        elif unable := [learner.name for learner in self.learners if not learner.leaves_one_out]:
            raise InputError(f"{unable[0]} cannot leave one row out. Set n_folds to a number.")
        self.vote, self.n_folds, self.seed = vote, n_folds, seed
        self.protect_classes = bool(protect_classes)

    @property
    def name(self) -> str:
        return type(self).__name__

    def run(
        self,
        data: Any,
        label: Hashable = "label",
        features: Sequence[Hashable] | str | None = None,
        *,
        exclude: Sequence[Hashable] | str = (),
        group: Any = None,
    ) -> Result:
        """Judge every row.

        Args:
            data: A pandas or Spark DataFrame, or an RDD of `LabeledPoint`s or `(label, features)`.
            label: The column of classes.
            features: The columns to learn from. Left out: the vector column `features` if any,
                or else all but evident ids and the columns that this library writes.
            exclude: Columns not to learn from.
            group: A column, or for an RDD a function of an element. Rows of one group never
                vouch for each other.
        """
        container = open_container(data)
        rows = Rows(container, assign_roles(container, label, features, exclude, group))
        with container.engine.releasing_on_error():
            return find_noise(rows, self)

    def __repr__(self) -> str:
        vote = getattr(self.vote, "__name__", self.vote)
        return f"<{self.name}: {self.learners}, vote={vote}, n_folds={self.n_folds}>"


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


class HomogeneousFilter(EnsembleFilter):
    """HME-BD: a row is noise when a random forest, trained on the other folds, disagrees with it.

    Further keywords, such as `max_features`, go to `RandomForest`.
    """

    def __init__(
        self,
        *,
        n_trees: int = 100,
        n_folds: int | None = 4,
        max_depth: int | None = 10,
        vote: Vote = majority,
        seed: int = 0,
        protect_classes: bool = True,
        **forest: Any,
    ) -> None:
        learners = [RandomForest(n_trees, max_depth, **forest)]
        super().__init__(
            learners, vote=vote, n_folds=n_folds, seed=seed, protect_classes=protect_classes
        )


class HeterogeneousFilter(EnsembleFilter):
    """HTE-BD: a random forest, logistic regression and nearest neighbours vote on each row.

    `standardize` and `exact` go to `NearestNeighbors`, and further keywords to `RandomForest`.
    """

    def __init__(
        self,
        *,
        n_trees: int = 100,
        n_folds: int = 4,
        max_depth: int | None = 10,
        n_neighbors: int = 1,
        standardize: bool = True,
        exact: bool = False,
        vote: Vote = majority,
        seed: int = 0,
        protect_classes: bool = True,
        **forest: Any,
    ) -> None:
        learners = [
            RandomForest(n_trees, max_depth, **forest),
            LogisticRegression(),
            NearestNeighbors(n_neighbors, standardize, exact),
        ]
        super().__init__(
            learners, vote=vote, n_folds=n_folds, seed=seed, protect_classes=protect_classes
        )


class NeighborFilter(EnsembleFilter):
    """ENN-BD: a row is noise when its nearest neighbours, itself left out, give another label."""

    def __init__(
        self,
        *,
        n_neighbors: int = 1,
        standardize: bool = True,
        exact: bool = False,
        vote: Vote = majority,
        seed: int = 0,
        protect_classes: bool = True,
    ) -> None:
        learners = [NearestNeighbors(n_neighbors, standardize, exact)]
        super().__init__(
            learners, vote=vote, n_folds=None, seed=seed, protect_classes=protect_classes
        )


METHODS: dict[str, Callable[..., EnsembleFilter]] = {
    "auto": NoiseFilter,
    "hme": HomogeneousFilter,
    "hte": HeterogeneousFilter,
    "enn": NeighborFilter,
}
"""The presets, by their names on the command line and in ML pipelines."""
