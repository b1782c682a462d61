"""The trained learners of one filter."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from noisefilter.encoding.block import Block
from noisefilter.engines.protocol import Dataset, Shared
from noisefilter.learners.base import Learner, Predictor, RemotePredictor
from noisefilter.learners.forest import RandomForest
from noisefilter.training_set import TrainingSet

MAX_PROBABILITIES = 1 << 22
"""The most that are held for one piece of a block, however many classes there are."""

WITNESS = RandomForest(n_trees=30, max_depth=16, min_samples_leaf=5, max_samples=30_000)
"""Informs the noise score, and casts no vote, where no voter can: a lone neighbour, for one."""


@dataclass(frozen=True)
class Panel:
    names: list[str]
    """Of the voters, who come first among the predictors."""
    predictors: Shared[list[Predictor]]
    informing: list[int]
    """The places of those that the noise score listens to."""
    deferred: int | None
    """The place of a costly voter, to be asked only about rows whose verdict it can change."""
    n_classes: int

    @classmethod
    def train(cls, voters: Sequence[Learner], data: TrainingSet) -> Panel:
        learners = list(voters)
        if not any(learner.informs_score for learner in learners):
            learners.append(WITNESS)
        predictors = []
        for learner in learners:
            with data.engine.stage(f"training {learner.name}"):
                predictors.append(learner.fit(data))
        informing = [place for place, learner in enumerate(learners) if learner.informs_score]
        deferrable = (
            place
            for place, predictor in enumerate(predictors)
            if place not in informing and predictor.limited_answers() is not None
        )
        shared = data.engine.share(predictors)
        return cls(
            _distinct_names(voters), shared, informing, next(deferrable, None), data.n_classes
        )

    @property
    def piece_rows(self) -> int:
        return MAX_PROBABILITIES // (self.n_classes * (len(self.names) + 1))

    def ask(self, place: int, block: Block) -> np.ndarray:
        predictor = self.predictors.value[place]
        if isinstance(predictor, RemotePredictor):
            return predictor.probabilities(block.answers[place])
        return predictor.predict(block)

    def evidence(self, block: Block) -> np.ndarray:
        """Rows × informing learners × classes."""
        return np.stack([self.ask(place, block) for place in self.informing], axis=1)

    def with_answers(
        self,
        blocks: Dataset[Block],
        place: int,
        wanted: Callable[[Block], np.ndarray] | None = None,
    ) -> Dataset[Block]:
        """Blocks that carry a remote predictor's answers. Other predictors need no such trip."""
        predictor = self.predictors.value[place]
        if not isinstance(predictor, RemotePredictor):
            return blocks
        questions = blocks.map(
            lambda block: (_address(block), block[wanted(block)] if wanted else block)
        )
        replies = blocks.join(_address, predictor.answer(questions))
        return replies.map(partial(_attach, self.predictors, place))


def _address(block: Block) -> int:
    return int(block.row[0])


def _attach(predictors: Shared[Any], place: int, delivery: tuple[Block, list[Any]]) -> Block:
    block, replies = delivery
    answers = predictors.value[place].combine(block, replies)
    return replace(block, answers=block.answers | {place: answers})


def _distinct_names(learners: Sequence[Learner]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for name in (learner.name for learner in learners):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return names
