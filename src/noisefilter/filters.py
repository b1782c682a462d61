"""The ensemble filter, and its presets: the one to start with, and the published methods."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Self

from noisefilter import progress
from noisefilter.containers import open_container
from noisefilter.data.columns import assign_roles
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.local import limited_threads
from noisefilter.errors import InputError, check_count
from noisefilter.learners.adapters import as_learner
from noisefilter.learners.base import Learner
from noisefilter.learners.defaults import default_learners
from noisefilter.learners.logistic import LogisticRegression
from noisefilter.learners.neighbors.learner import NearestNeighbors
from noisefilter.learners.trees.forest import RandomForest
from noisefilter.pipeline.checking import split_checked
from noisefilter.pipeline.fitting import Method
from noisefilter.pipeline.run import find_noise
from noisefilter.result import Result
from noisefilter.voting import Vote, likely_wrong, majority, parse_vote

MORE_LIKELY_WRONG_THAN_RIGHT = likely_wrong(0.5)


class EnsembleFilter(Method):
    """Learners judge each row without having trained on it, and a vote says whether it is noise.

    Args:
        learners: Any of noisefilter's, scikit-learn's or, on Spark, `pyspark.ml`'s classifiers.
        vote: A function from `Ballots` to one boolean a row, true for noise, or the name
            of a built-in one, such as "consensus" or "likely_wrong(0.9)".
        n_folds: None leaves out one row or group at a time: out of bag for trees and ferns.
        seed: The same seed and rows give the same verdicts, on any engine.
        protect_classes: No class loses more than half of its rows on the vote alone.
        n_jobs: The most threads for work in this process. None or -1 takes every core.
    """

    _given: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *arguments: Any, **settings: Any) -> Self:
        made = super().__new__(cls)
        made._given = arguments, settings
        return made

    def __init__(
        self,
        learners: Iterable[Any],
        *,
        vote: Vote | str = majority,
        n_folds: int | None = 4,
        seed: int = 0,
        protect_classes: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        if not isinstance(learners, Iterable) or hasattr(learners, "fit"):
            raise InputError(f"learners must be a list; got {learners!r:.80}.")
        self.learners = [as_learner(learner) for learner in learners]
        if not self.learners:
            raise InputError("A filter needs at least one learner.")
        unable = [learner.name for learner in self.learners if not learner.leaves_one_out]
        if n_folds is None and unable:
            raise InputError(f"{unable[0]} cannot leave one row out. Set n_folds to a number.")
        self._configure(vote, n_folds, seed, protect_classes, n_jobs)

    def _configure(
        self, vote: Vote | str, n_folds: int | None, seed: int, protect: bool, n_jobs: int | None
    ) -> None:
        vote = parse_vote(vote) if isinstance(vote, str) else vote
        if not callable(vote):
            raise InputError(
                f"vote must be a function, such as noisefilter.majority; got {vote!r}."
            )
        check_count("seed", seed, 0)
        if n_jobs not in (None, -1):
            check_count("n_jobs, unless None or -1,", n_jobs, 1)
        self.n_jobs = None if n_jobs == -1 else n_jobs
        if n_folds is not None:
            check_count("n_folds", n_folds, 2, 100)
        self.vote, self.n_folds, self.seed = vote, n_folds, seed
        self.protect_classes = bool(protect)

    @property
    def name(self) -> str:
        return type(self).__name__

    def with_settings(self, **settings: Any) -> Self:
        """A new filter, made as this one was but for these settings."""
        arguments, given = self._given
        _, *names = inspect.signature(type(self).__init__).parameters
        return type(self)(**dict(zip(names, arguments, strict=False)) | given | settings)

    def learners_for(self, data: TrainingSet) -> list[Learner]:
        return self.learners

    def run(
        self,
        data: Any,
        label: Any = "label",
        features: Sequence[Hashable] | str | None = None,
        *,
        exclude: Sequence[Hashable] | str = (),
        group: Any = None,
        text: Sequence[Hashable] | str | None = None,
        probabilities: Any = None,
        source: Any = None,
        checked: Any = None,
    ) -> Result:
        """Judge every row.

        Args:
            data: A pandas, Polars or Spark DataFrame, an Arrow table, a NumPy or SciPy matrix, or
                an RDD of `LabeledPoint`s or `(label, features)`.
            label: The column of classes or, in memory, an array of them.
            features: The columns to learn from. Left out: the vector column `features` if any,
                or else all but evident ids and the columns that this library writes.
            exclude: Columns not to learn from.
            group: A column, or for an RDD a function of an element. Rows of one group never
                vouch for each other.
            text: The columns to read as free text. Left out, they are told from their cells.
            probabilities: Your own out-of-fold ones, in which case nothing is trained: a column
                for each class in the labels' sorted order, or one column of arrays.
            source: The column that says who or what gave each label. Each source gets a noise
                rate of its own.
            checked: A filled-in sheet from `Result.to_review`, a list of them, or a column that
                holds the right label of the rows that were checked and null elsewhere.
        """
        column, sheets = split_checked(checked)
        with limited_threads(self.n_jobs):
            container, given = open_container(
                data, label, group=group, source=source, checked=column, probabilities=probabilities
            )
        roles = assign_roles(
            container,
            given.label,
            features,
            exclude,
            given.group,
            text,
            given.source,
            given.probabilities,
            given.checked,
        )
        with (
            container.engine.releasing_on_error(),
            limited_threads(self.n_jobs),
            progress.stage(self.name),
        ):
            return Result.of_training_rows(self.name, find_noise(container, roles, self, sheets))

    def __repr__(self) -> str:
        vote = getattr(self.vote, "__name__", self.vote)
        return f"<{self.name}: {self.learners}, vote={vote}, n_folds={self.n_folds}>"


class NoiseFilter(EnsembleFilter):
    """Removes the rows whose label is probably wrong, and keeps those that are merely hard.

    It picks its learners by the table's size and kind. `n_trees` sizes those that have trees.
    """

    finds_markers = True

    def __init__(
        self,
        *,
        n_trees: int = 80,
        n_folds: int = 5,
        vote: Vote | str = MORE_LIKELY_WRONG_THAN_RIGHT,
        seed: int = 0,
        protect_classes: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        check_count("n_trees", n_trees, 1, 100_000)
        if n_folds is None:
            raise InputError("NoiseFilter cannot leave one row out. Set n_folds to a number.")
        self._configure(vote, n_folds, seed, protect_classes, n_jobs)
        self.n_trees = n_trees

    def learners_for(self, data: TrainingSet) -> list[Learner]:
        return default_learners(data, self.n_trees)

    def __repr__(self) -> str:
        return f"<{self.name}: n_trees={self.n_trees}, n_folds={self.n_folds}>"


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
        vote: Vote | str = majority,
        seed: int = 0,
        protect_classes: bool = True,
        n_jobs: int | None = None,
        **forest: Any,
    ) -> None:
        learners = [RandomForest(n_trees, max_depth, **forest)]
        super().__init__(
            learners,
            vote=vote,
            n_folds=n_folds,
            seed=seed,
            protect_classes=protect_classes,
            n_jobs=n_jobs,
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
        vote: Vote | str = majority,
        seed: int = 0,
        protect_classes: bool = True,
        n_jobs: int | None = None,
        **forest: Any,
    ) -> None:
        learners = [
            RandomForest(n_trees, max_depth, **forest),
            LogisticRegression(),
            NearestNeighbors(n_neighbors, standardize, exact),
        ]
        super().__init__(
            learners,
            vote=vote,
            n_folds=n_folds,
            seed=seed,
            protect_classes=protect_classes,
            n_jobs=n_jobs,
        )


class NeighborFilter(EnsembleFilter):
    """ENN-BD: a row is noise when its nearest neighbours, itself left out, give another label."""

    def __init__(
        self,
        *,
        n_neighbors: int = 1,
        standardize: bool = True,
        exact: bool = False,
        vote: Vote | str = majority,
        seed: int = 0,
        protect_classes: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        learners = [NearestNeighbors(n_neighbors, standardize, exact)]
        super().__init__(
            learners,
            vote=vote,
            n_folds=None,
            seed=seed,
            protect_classes=protect_classes,
            n_jobs=n_jobs,
        )


METHODS: dict[str, Callable[..., EnsembleFilter]] = {
    "auto": NoiseFilter,
    "hme": HomogeneousFilter,
    "hte": HeterogeneousFilter,
    "enn": NeighborFilter,
}
"""The presets, by their names on the command line and in ML pipelines."""


def make_filter(method: str, **settings: Any) -> EnsembleFilter:
    """A preset by its name. A setting that is None takes the preset's own default."""
    if unused := unused_settings(method, settings):
        raise InputError(f"The method {method} has no setting {unused[0]}.")
    return METHODS[method](**{name: value for name, value in settings.items() if value is not None})


def unused_settings(method: str, settings: dict[str, Any]) -> list[str]:
    """Those that have a value, and for which the preset has no use."""
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}; got {method!r}.")
    accepted = inspect.signature(METHODS[method]).parameters
    return [name for name, value in settings.items() if value is not None and name not in accepted]
