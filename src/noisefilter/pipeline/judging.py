"""From a fitted ensemble to ballots, and from ballots to verdicts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.checks import Checks
from noisefilter.data.numbering import NO_CHECKS
from noisefilter.engines.protocol import Dataset, Engine, Shared
from noisefilter.learners.scaling import Scaler
from noisefilter.pipeline.ensemble import Ensemble, with_answers
from noisefilter.pipeline.fitting import Fit, OutOfFold
from noisefilter.pipeline.no_evidence import LoneGroups, is_blank
from noisefilter.randomness import uniform
from noisefilter.scoring import NoiseModel
from noisefilter.scoring.checks.calibration import Calibration, Scored
from noisefilter.voting import Ballots, Vote, cast_vote

AUDITED_ROWS = 2_000
"""About this many random rows are put to a deferred voter anyway, to measure its accuracy."""


class Verdicts(NamedTuple):
    """For the rows of one block. A row without a label is never noise, and its score is NaN."""

    row: np.ndarray
    label: np.ndarray
    is_noise: np.ndarray
    score: np.ndarray
    suggested: np.ndarray
    predicted: np.ndarray
    """Rows × voters, with -1 for a deferred voter outside the audited rows."""
    disputed: np.ndarray
    """The learners that feed the score, taken together, prefer another class."""
    no_evidence: np.ndarray
    unit: np.ndarray
    source: np.ndarray

    def take(self, rows: np.ndarray) -> Verdicts:
        return Verdicts(*(part[rows] for part in self))

    @classmethod
    def concatenate(cls, parts: list[Verdicts]) -> Verdicts:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Predictions(NamedTuple):
    ballots: Ballots
    suggested: np.ndarray
    audited: np.ndarray
    disputed: np.ndarray
    no_evidence: np.ndarray
    block: Block


class Scorer(NamedTuple):
    noise_model: NoiseModel
    lone_groups: LoneGroups
    calibration: Calibration | None
    scaler: Scaler | None
    evidence: np.ndarray | None = None
    """That of every row, where the noise model's sample held them all."""

    @classmethod
    def of(cls, fit: Fit, evidence: np.ndarray | None = None) -> Scorer:
        return cls(fit.noise_model, fit.lone_groups, fit.calibration, fit.scaler, evidence)

    def judge(self, evidence: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
        judged = self.noise_model.judge(evidence, block.label, block.source)
        if self.calibration is None or self.scaler is None:
            return judged
        return self.calibration.judge(Scored.of(block, evidence, judged, self.scaler(block)))


@dataclass(frozen=True)
class Judge:
    """A `Fit` as tasks get it, with its large parts broadcast."""

    ensemble: Shared[Ensemble]
    scorer: Shared[Scorer]
    rule: Vote
    classes: np.ndarray
    audited_share: float
    seed: int
    checks: Shared[Checks]

    @classmethod
    def of_training_rows(cls, fit: Fit, out_of_fold: OutOfFold) -> tuple[Judge, Dataset[Block]]:
        """Also gives the blocks, with the answers of a deferred voter that is remote."""
        data, ensemble = out_of_fold.data, out_of_fold.ensemble
        evidence, deferred = out_of_fold.sample.block.features, ensemble.value.deferred
        known = evidence if len(evidence) == data.n_rows else None
        scorer = data.engine.share(Scorer.of(fit, known))
        audited = 1.0 if deferred is None else AUDITED_ROWS / data.n_labelled
        judge = cls(ensemble, scorer, fit.rule, data.labels, audited, data.seed, data.rows.checks)
        if deferred is None:
            return judge, data.blocks
        with data.engine.stage(f"asking {ensemble.value.names[deferred]}"):
            return judge, with_answers(ensemble, data.blocks, deferred, judge.rows_to_ask)

    @classmethod
    def of_new_rows(cls, fit: Fit, engine: Engine) -> Judge:
        scorer = engine.share(Scorer.of(fit))
        classes = fit.row_encoder.classes.to_numpy(zero_copy_only=False)
        return cls(engine.share(fit.ensemble), scorer, fit.rule, classes, 1.0, 0, NO_CHECKS)

    def predict(self, block: Block) -> Iterator[Predictions]:
        ensemble = self.ensemble.value
        for piece in block.pieces(ensemble.piece_rows):
            found, deferred = self._predict_without_deferred(piece), ensemble.deferred
            if deferred is not None and (asked := self._needs_deferred(found)).any():
                found.ballots.proba[asked, deferred] = ensemble.predict(deferred, piece[asked])
            yield found

    def vote(self, predictions: Iterator[Predictions]) -> Verdicts:
        return Verdicts.concatenate(list(map(self._vote_on_piece, predictions)))

    def rows_to_ask(self, block: Block) -> np.ndarray:
        pieces = map(self._predict_without_deferred, block.pieces(self.ensemble.value.piece_rows))
        return np.concatenate([self._needs_deferred(found) for found in pieces])

    def _predict_without_deferred(self, trained: Block) -> Predictions:
        """Learners need a row's label as they trained on it, but the given one is judged."""
        ensemble, scorer = self.ensemble.value, self.scorer.value
        block, checked = self.checks.value.as_given(trained), self.checks.value.holds(trained.row)
        known = scorer.evidence
        evidence = ensemble.evidence(trained) if known is None else known[block.row]
        score, suggested = scorer.judge(evidence, block)
        no_evidence = (is_blank(block) | scorer.lone_groups.hold(block)) & (block.label >= 0)
        no_evidence &= ~checked
        score[no_evidence] = score[no_evidence].clip(max=min(scorer.noise_model.noise_rate, 0.5))
        suggested[no_evidence] = block.label[no_evidence]
        suggested[checked] = trained.label[checked]
        settled = checked & (block.label >= 0)
        score[settled] = trained.label[settled] != block.label[settled]
        proba = np.empty((len(block), len(ensemble.names), ensemble.n_classes), np.float32)
        for index in range(len(ensemble.names)):
            if index in ensemble.scoring:
                proba[:, index] = evidence[:, ensemble.scoring.index(index)]
            elif index == ensemble.deferred:  # any answer will do where it changes nothing
                proba[:, index] = self._possible_answers()[0]
            else:
                proba[:, index] = ensemble.predict(index, trained)
        audited = uniform(block.row, self.seed, "audit") < self.audited_share
        ballots = Ballots(block.label, proba, score, block.row, self.classes)
        at, pooled = np.arange(len(block)), np.einsum("nlk->nk", evidence)
        disputed = pooled[at, block.label] < pooled[at, pooled.argmax(axis=1)]
        return Predictions(ballots, suggested, audited, disputed, no_evidence, block)

    def _needs_deferred(self, found: Predictions) -> np.ndarray:
        """Try the vote with each answer that the deferred voter could give."""
        trial, outcomes = found.ballots.proba.copy(), []
        for answer in self._possible_answers():
            trial[:, self.ensemble.value.deferred] = answer
            outcomes.append(self._apply_rule(replace(found.ballots, proba=trial)))
        return (np.any(outcomes, axis=0) != np.all(outcomes, axis=0)) | found.audited

    def _possible_answers(self) -> np.ndarray:
        ensemble = self.ensemble.value
        assert ensemble.deferred is not None
        return np.asarray(ensemble.predictors[ensemble.deferred].limited_answers())

    def _apply_rule(self, ballots: Ballots) -> np.ndarray:
        labelled = ballots.label >= 0
        if labelled.all():
            return cast_vote(self.rule, ballots)
        is_noise = np.zeros(len(labelled), bool)
        if labelled.any():
            parts = ballots.label, ballots.proba, ballots.noise_score, ballots.row
            label, proba, score, row = (part[labelled] for part in parts)
            is_noise[labelled] = cast_vote(
                self.rule, Ballots(label, proba, score, row, self.classes)
            )
        return is_noise

    def _vote_on_piece(self, found: Predictions) -> Verdicts:
        ballots, block = found.ballots, found.block
        predicted = ballots.proba.argmax(axis=2).astype(np.int16)
        if (deferred := self.ensemble.value.deferred) is not None:
            predicted[~found.audited, deferred] = -1
        voted_out = self._apply_rule(ballots) & ~found.no_evidence
        return Verdicts(
            row=block.row,
            label=block.label,
            is_noise=np.where(
                self.checks.value.holds(block.row), ballots.noise_score == 1, voted_out
            ),
            score=ballots.noise_score,
            suggested=found.suggested,
            predicted=predicted,
            disputed=found.disputed,
            no_evidence=found.no_evidence,
            unit=block.unit,
            source=np.full(len(block), -1, np.int32) if block.source is None else block.source,
        )
