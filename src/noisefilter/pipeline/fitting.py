"""What a filter learns from its training rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.rows import RowEncoder
from noisefilter.data.sampling import Sample
from noisefilter.data.training_set import BASE_SAMPLE_ROWS, TrainingSet
from noisefilter.engines.protocol import Engine, Shared
from noisefilter.errors import InputError
from noisefilter.learners.base import Learner
from noisefilter.learners.given import GivenProbabilities
from noisefilter.learners.scaling import Scaler
from noisefilter.pipeline.ensemble import Ensemble, with_answers
from noisefilter.pipeline.no_evidence import LoneGroups, is_blank
from noisefilter.scoring import NoiseModel, fit_noise_model
from noisefilter.scoring.checks.calibration import Calibration
from noisefilter.storage import stored
from noisefilter.voting import Vote, name_to_save, parse_vote, rehearse, vote_name

EVIDENCE_ROWS = 65_536
EVIDENCE_BYTES = 64 << 20
MAX_BASE_SAMPLE_CLASSES = 16
"""With no more classes, the base sample is evidence enough, which saves a pass over large data."""
MIN_CLASS_ROWS = 20
MIN_LIFT = 0.2
"""Against that of the average class."""


class Method(ABC):
    """The settings that tell one filter from another."""

    vote: Vote
    n_folds: int | None
    seed: int
    protect_classes: bool
    finds_markers: bool = False
    """Whether it takes out a feature that only marks unreliable labels."""

    @abstractmethod
    def learners_for(self, data: TrainingSet) -> list[Learner]: ...

    def checked_learners(self, data: TrainingSet, engine: Engine) -> list[Learner]:
        """Try the user's own code before any training, on a worker too, however few the rows."""
        given = data.rows.roles.probabilities
        learners: list[Learner] = [GivenProbabilities()] if given else self.learners_for(data)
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
    """Its features are the evidence. Rows without any feature are not in it."""

    @classmethod
    def predict(cls, trained: Ensemble, data: TrainingSet) -> OutOfFold:
        with data.engine.stage("predicting out of fold"):
            ensemble, blocks = data.engine.share(trained.for_training_rows(data)), data.blocks
            for index in range(len(trained.names)):
                if index != ensemble.value.deferred:
                    blocks = with_answers(ensemble, blocks, index)
            reads_columns = any(predictor.reads_columns for predictor in trained.predictors)
            if blocks is not data.blocks or reads_columns or data.row_encoder.sources:
                data = data.with_blocks(blocks)
            row_bytes = 4 * len(trained.scoring) * data.n_classes
            base = data.n_labelled > EVIDENCE_ROWS and data.n_classes <= MAX_BASE_SAMPLE_CLASSES
            n_rows = min(BASE_SAMPLE_ROWS if base else EVIDENCE_ROWS, EVIDENCE_BYTES // row_bytes)
            sample = data.sample(partial(_evidence_or_nan, ensemble), n_rows, row_bytes)
        if (blank := np.isnan(sample.block.features[:, 0, 0])).all():
            raise InputError("Every labelled row lacks all of its features. Name other features.")
        return cls(ensemble, data, replace(sample, block=sample.block[~blank]))

    def as_given(self, lone: LoneGroups) -> tuple[Block, np.ndarray]:
        """The sample for the noise model, and its weights.

        It has the labels that the rows came with: corrections would hide how much is wrong.
        """
        distinct = self.data.distinct(self.sample)
        sample = distinct.block
        given, held = self.data.rows.checks.value.as_given(sample), lone.hold(sample)
        kept = (given.label >= 0) & (held.all() | ~held)
        return given[kept], distinct.class_weight[sample.label[kept]]

    @property
    def unlearnt_classes(self) -> np.ndarray:
        """Those that the learners support hardly more on their own rows than on all rows."""
        block, n_classes = self.sample.block, self.data.n_classes
        proba, sizes = block.features.mean(axis=1), np.bincount(block.label, minlength=n_classes)
        on_own = np.bincount(block.label, proba[np.arange(len(block)), block.label], n_classes)
        on_own, on_all = on_own / sizes.clip(1), proba.mean(axis=0)
        lift = (on_own - on_all) / (1 - on_all).clip(1e-9)
        little = (lift < MIN_LIFT * np.average(lift, weights=sizes)) & (on_own < 1.5 * on_all)
        return np.flatnonzero(little & (sizes >= MIN_CLASS_ROWS))

    @cached_property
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


@stored("Fit")
@dataclass(frozen=True)
class Fit:
    """All that it takes to judge a row. It knows neither the training rows nor the engine."""

    row_encoder: RowEncoder
    encoder: FeatureEncoder
    ensemble: Ensemble
    noise_model: NoiseModel
    lone_groups: LoneGroups
    vote: Vote | str
    calibration: Calibration | None = None
    scaler: Scaler | None = None
    """Gives the points in which the calibration measures likeness."""

    @classmethod
    def of(cls, ensemble: Ensemble, out_of_fold: OutOfFold, vote: Vote) -> Fit:
        data, sample = out_of_fold.data, out_of_fold.sample
        with data.engine.stage("estimating the noise"):
            lone = LoneGroups.find(sample, data.grouped)
            block, weight = out_of_fold.as_given(lone)
            noise_model = fit_noise_model(block.features, block.label, weight, block.source)
        return cls(data.row_encoder, data.encoder, ensemble, noise_model, lone, vote)

    @property
    def rule(self) -> Vote:
        return parse_vote(self.vote) if isinstance(self.vote, str) else self.vote

    def with_named_vote(self) -> Fit:
        return replace(self, vote=name_to_save(self.rule))


def _evidence_or_nan(ensemble: Shared[Ensemble], block: Block) -> np.ndarray:
    evidence = ensemble.value.evidence(block)
    evidence[is_blank(block)] = np.nan
    return evidence
