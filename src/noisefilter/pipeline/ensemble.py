"""The trained learners of one filter."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import Dataset, Shared
from noisefilter.learners.base import MAX_PROBABILITIES, Learner, Predictor, RemotePredictor
from noisefilter.learners.trees.forest import RandomForest
from noisefilter.storage import stored

SCORING_FOREST = RandomForest(n_trees=30, max_depth=16, min_samples_leaf=10, max_samples=30_000)
"""Feeds the noise score, and casts no vote, where no voter can: a lone neighbour, for one."""
SEED_STRIDE = 1_000_003
"""Between the seeds of learners of one kind, which would otherwise draw alike."""


@stored("Ensemble")
@dataclass(frozen=True)
class Ensemble:
    names: list[str]
    """Of the voters, who come first among the predictors."""
    predictors: list[Predictor]
    scoring: list[int]
    """The predictors that feed the noise score."""
    deferred: int | None
    """A costly voter, to be asked only about the rows whose verdict it can change."""
    n_classes: int

    @classmethod
    def train(cls, voters: Sequence[Learner], data: TrainingSet) -> Ensemble:
        learners = list(voters)
        if not any(learner.informs_score for learner in learners):
            learners.append(SCORING_FOREST)
        predictors = []
        for index, learner in enumerate(learners):
            n_alike = [earlier.name for earlier in learners[:index]].count(learner.name)
            with data.engine.stage(f"training {learner.name}"):
                predictors.append(learner.fit(data.with_seed(data.seed + n_alike * SEED_STRIDE)))
        data.reused.clear()
        scoring = [index for index, learner in enumerate(learners) if learner.informs_score]
        return cls(
            _distinct_names(voters),
            predictors,
            scoring,
            _costly(predictors, scoring),
            data.n_classes,
        )

    def for_training_rows(self, data: TrainingSet) -> Ensemble:
        predictors = [predictor.for_training_rows(data) for predictor in self.predictors]
        return replace(self, predictors=predictors, deferred=_costly(predictors, self.scoring))

    @property
    def unkept(self) -> str | None:
        """The name of a voter that cannot judge rows once its training rows are gone."""
        voters = zip(self.names, self.predictors, strict=False)
        return next((name for name, voter in voters if isinstance(voter, RemotePredictor)), None)

    @property
    def piece_rows(self) -> int:
        return MAX_PROBABILITIES // (self.n_classes * (len(self.names) + 1))

    def predict(self, index: int, block: Block) -> np.ndarray:
        predictor = self.predictors[index]
        if isinstance(predictor, RemotePredictor):
            return predictor.probabilities(block.answers[index])
        return predictor.predict(block)

    def evidence(self, block: Block) -> np.ndarray:
        """Rows × scoring learners × classes."""
        return np.stack([self.predict(index, block) for index in self.scoring], axis=1)


def with_answers(
    ensemble: Shared[Ensemble],
    blocks: Dataset[Block],
    index: int,
    wanted: Callable[[Block], np.ndarray] | None = None,
) -> Dataset[Block]:
    """Blocks that carry a remote predictor's answers. Other predictors need no such trip."""
    predictor = ensemble.value.predictors[index]
    if not isinstance(predictor, RemotePredictor):
        return blocks
    questions = blocks.map(lambda block: block[wanted(block)] if wanted else block)
    return blocks.receive(predictor.answer(questions)).map(partial(_attach, ensemble, index))


def _attach(ensemble: Shared[Any], index: int, delivery: tuple[Block, list[Any]]) -> Block:
    block, replies = delivery
    answers = ensemble.value.predictors[index].combine(block, replies)
    return replace(block, answers=block.answers | {index: answers})


def _costly(predictors: list[Predictor], scoring: list[int]) -> int | None:
    deferrable = (
        index
        for index, predictor in enumerate(predictors)
        if index not in scoring and predictor.limited_answers() is not None
    )
    return next(deferrable, None)


def _distinct_names(learners: Sequence[Learner]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for name in (learner.name for learner in learners):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return names
