"""What a learner is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import Dataset
from noisefilter.errors import InputError

MAX_PROBABILITIES = 1 << 22
"""The most that are held for one piece of a block, however many classes there are."""
MAX_WEIGHTS = 1 << 22
"""In one fold's model."""
MAX_MODEL_BYTES = 1 << 30


class Predictor(ABC):
    """A trained learner that is small enough to go to every task."""

    @property
    def reads_columns(self) -> bool:
        """Whether it calls `Block.columns`, which the base sample cannot answer."""
        return False

    @abstractmethod
    def predict(self, block: Block) -> np.ndarray:
        """Float32 probabilities, rows × classes, from models that did not train on the row."""

    def limited_answers(self) -> np.ndarray | None:
        """Every prediction that it could make, where those are few and predicting is costly."""
        return None

    def for_training_rows(self, data: TrainingSet) -> Predictor:
        """One that gives the same answers sooner, but only for the rows that it was trained on."""
        return self


class RemotePredictor(Predictor):
    """A trained learner that stays spread over the cluster, so that rows must go to it."""

    @abstractmethod
    def answer(self, questions: Dataset[Block]) -> Dataset[Any]:
        """Send back `(key, reply)` messages, under the keys of the blocks that asked."""

    @abstractmethod
    def combine(self, block: Block, replies: list[Any]) -> np.ndarray:
        """An answer for each row of the block. Rows that were not asked about may get any."""

    @abstractmethod
    def probabilities(self, answers: np.ndarray) -> np.ndarray:
        """What `combine`'s answers stand for. Rows × classes may be too large for a whole block."""

    def predict(self, block: Block) -> np.ndarray:
        raise InputError(f"{type(self).__name__} votes in a filter, but makes no model of its own.")


class Learner(ABC):
    leaves_one_out: ClassVar[bool] = False
    """It can judge a row that it trained on as if it had not, and so needs no folds."""

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def informs_score(self) -> bool:
        """Whether its probabilities are graded finely enough for the noise score."""
        return True

    @property
    def users_code(self) -> object:
        """Whatever it holds that the workers might be unable to import."""
        return None if type(self).__module__.startswith("noisefilter.") else self

    @abstractmethod
    def fit(self, data: TrainingSet) -> Predictor:
        """Train for all folds at once."""

    def fit_standalone(self, data: TrainingSet) -> Predictor:
        """Train a classifier that holds all it needs."""
        return self.fit(data)


def normalized(scores: np.ndarray) -> np.ndarray:
    """Rows that sum to one. A row without any score has no favourite."""
    total = np.einsum("ij->i", scores)
    if not total.all():
        scores[total == 0], total[total == 0] = 1, scores.shape[1]
    return (scores / total[:, None]).astype(np.float32, copy=False)


def softmax(scores: np.ndarray) -> np.ndarray:
    return normalized(np.exp(scores - scores.max(axis=1, keepdims=True)))
