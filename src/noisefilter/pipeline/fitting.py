"""What a filter learns from its training rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.rows import RowEncoder
from noisefilter.data.sampling import Sample
from noisefilter.data.training_set import BASE_SAMPLE_ROWS, TrainingSet
from noisefilter.engines.protocol import Engine, Shared
from noisefilter.learners.base import Learner
from noisefilter.pipeline.ensemble import Ensemble, with_answers
from noisefilter.scoring import NoiseModel, fit_noise_model
from noisefilter.voting import Vote, rehearse, vote_name

EVIDENCE_ROWS = 65_536
EVIDENCE_BYTES = 64 << 20
MAX_BASE_SAMPLE_CLASSES = 16
"""With no more classes, the base sample is evidence enough, which saves a pass over large data."""


class Method(ABC):
    """The settings that tell one filter from another."""

    vote: Vote
    n_folds: int | None
    seed: int
    protect_classes: bool

    @abstractmethod
    def learners_for(self, data: TrainingSet) -> list[Learner]: ...

    def checked_learners(self, data: TrainingSet, engine: Engine) -> list[Learner]:
        """Try the user's own code before any training, on a worker too, however few the rows."""
        learners = self.learners_for(data)
        rehearsal = partial(rehearse, self.vote, len(learners), data.labels)
        rehearsal()
        own = [learner.users_code for learner in learners if learner.users_code is not None]
        if own or not vote_name(self.vote):
            engine.try_on_worker(lambda: (own, rehearsal()))
        return learners


@dataclass(frozen=True)
class OutOfFold:
    """The ensemble on the workers, and what it says of a sample of its own training rows."""

    ensemble: Shared[Ensemble]
    data: TrainingSet
    """Its blocks carry the answers of the remote predictors."""
    sample: Sample
    """Its features are the evidence."""

    @classmethod
    def predict(cls, trained: Ensemble, data: TrainingSet) -> OutOfFold:
        with data.engine.stage("predicting out of fold"):
            ensemble, blocks = data.engine.share(trained.for_training_rows(data)), data.blocks
            for index in range(len(trained.names)):
                if index != ensemble.value.deferred:
                    blocks = with_answers(ensemble, blocks, index)
            if blocks is not data.blocks or any(p.reads_columns for p in trained.predictors):
                data = data.with_blocks(blocks)
            row_bytes = 4 * len(trained.scoring) * data.n_classes
            base = data.n_labelled > EVIDENCE_ROWS and data.n_classes <= MAX_BASE_SAMPLE_CLASSES
            n_rows = min(BASE_SAMPLE_ROWS if base else EVIDENCE_ROWS, EVIDENCE_BYTES // row_bytes)
            sample = data.sample(lambda block: ensemble.value.evidence(block), n_rows, row_bytes)
        return cls(ensemble, data, sample)

    @property
    def beats_guessing(self) -> bool:
        """Whether any learner supports the labels more than it would support shuffled ones.

        Accuracy cannot tell: with a rare class, a good learner hardly beats naming the common one.
        """
        label = self.sample.block.label
        shares = np.bincount(label, minlength=self.data.n_classes) / len(label)
        for proba in self.sample.block.features.transpose(1, 0, 2):
            mean = np.einsum("ij->j", proba, dtype=float) / len(label)
            spread = np.einsum("ij,ij->j", proba, proba, dtype=float) - len(label) * mean**2
            gain = (proba[np.arange(len(label)), label] - mean[label]).sum()
            if gain > 4 * np.sqrt(max(spread @ shares, 0)) + 1e-6 * len(label):
                return True
        return False


@dataclass(frozen=True)
class Fit:
    """All that it takes to judge a row. It knows neither the training rows nor the engine."""

    row_encoder: RowEncoder
    encoder: FeatureEncoder
    ensemble: Ensemble
    noise_model: NoiseModel
    vote: Vote

    @classmethod
    def of(cls, ensemble: Ensemble, out_of_fold: OutOfFold, vote: Vote) -> Fit:
        data, sample = out_of_fold.data, out_of_fold.sample
        evidence, label = sample.block.features, sample.block.label
        with data.engine.stage("estimating the noise"):
            noise_model = fit_noise_model(evidence, label, sample.class_weight[label])
        return cls(data.row_encoder, data.encoder, ensemble, noise_model, vote)
