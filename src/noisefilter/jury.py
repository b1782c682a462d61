"""From trained learners to ballots, and from ballots to verdicts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from noisefilter.encoding.block import Block
from noisefilter.engines.protocol import Dataset, Shared
from noisefilter.panel import Panel
from noisefilter.randomness import uniform
from noisefilter.scoring import NoiseModel, fit_noise_model
from noisefilter.training_set import PILOT_ROWS, Sample, TrainingSet
from noisefilter.voting import Ballots, Vote, cast_vote

EVIDENCE_ROWS = 65_536
FEW_CLASSES = 16
EVIDENCE_BYTES = 64 << 20
AUDITED_ROWS = 2_000
"""About this many random rows are put to a deferred voter anyway, to measure its accuracy."""


class Verdicts(NamedTuple):
    """For the rows of one block. A row without a label is never voted out, and its score is NaN."""

    row: np.ndarray
    label: np.ndarray
    voted_out: np.ndarray
    score: np.ndarray
    suggested: np.ndarray
    predicted: np.ndarray
    """Rows × voters, with -1 for a deferred voter outside the audited rows."""


class Hearing(NamedTuple):
    ballots: Ballots
    suggested: np.ndarray
    audited: np.ndarray


class Findings(NamedTuple):
    noise_model: NoiseModel
    evidence: np.ndarray | None
    """That of every row, where the noise model's sample held them all."""


@dataclass(frozen=True)
class Jury:
    panel: Panel
    rule: Vote
    findings: Shared[Findings]
    classes: np.ndarray
    audited_share: float
    seed: int
    beats_guessing: bool

    @classmethod
    def convene(cls, panel: Panel, rule: Vote, data: TrainingSet) -> tuple[Jury, Dataset[Block]]:
        """Fit the noise model. Gives the jury, and the blocks with all that it will need."""
        engine, blocks = data.engine, data.blocks
        with engine.stage("estimating the noise"):
            for place in range(len(panel.names)):
                if place != panel.deferred:
                    blocks = panel.with_answers(blocks, place)
            if blocks is not data.blocks:
                data = data.with_blocks(blocks)
            row_bytes = 4 * len(panel.informing) * data.n_classes
            n_rows = min(_evidence_rows(data), EVIDENCE_BYTES // row_bytes)
            sample = data.sample(panel.evidence, n_rows, row_bytes)
            evidence, label = sample.block.features, sample.block.label
            noise_model = fit_noise_model(evidence, label, sample.class_weight[label])

        findings = Findings(noise_model, evidence if len(evidence) == data.n_rows else None)
        audited_share = 1.0 if panel.deferred is None else AUDITED_ROWS / data.n_labelled
        jury = cls(
            panel, rule, engine.share(findings), data.labels, audited_share, data.seed,
            _beats_guessing(sample),
        )  # fmt: skip
        if panel.deferred is not None:
            with engine.stage(f"asking {panel.names[panel.deferred]}"):
                blocks = panel.with_answers(blocks, panel.deferred, jury.rows_to_ask)
        return jury, blocks

    def ballots(self, block: Block) -> Iterator[Hearing]:
        for piece in block.pieces(self.panel.piece_rows):
            hearing = self._hear_all_but_deferred(piece)
            place = self.panel.deferred
            if place is not None and (asked := self._needs_deferred(hearing)).any():
                hearing.ballots.proba[asked, place] = self.panel.ask(place, piece[asked])
            yield hearing

    def vote(self, hearings: Iterator[Hearing]) -> Verdicts:
        pieces = zip(*map(self._vote_on_piece, hearings), strict=True)
        return Verdicts(*map(np.concatenate, pieces))

    def rows_to_ask(self, block: Block) -> np.ndarray:
        hearings = map(self._hear_all_but_deferred, block.pieces(self.panel.piece_rows))
        return np.concatenate([self._needs_deferred(hearing) for hearing in hearings])

    def _hear_all_but_deferred(self, block: Block) -> Hearing:
        panel, (noise_model, known) = self.panel, self.findings.value
        evidence = panel.evidence(block) if known is None else known[block.row]
        score, suggested = noise_model.judge(evidence, block.label)
        proba = np.empty((len(block), len(panel.names), panel.n_classes), np.float32)
        for place in range(len(panel.names)):
            if place in panel.informing:
                proba[:, place] = evidence[:, panel.informing.index(place)]
            elif place == panel.deferred:  # any answer will do where it changes nothing
                proba[:, place] = self._possible_answers()[0]
            else:
                proba[:, place] = panel.ask(place, block)
        audited = uniform(block.row, self.seed, "audit") < self.audited_share
        return Hearing(
            Ballots(block.label, proba, score, block.row, self.classes), suggested, audited
        )

    def _needs_deferred(self, hearing: Hearing) -> np.ndarray:
        """Try the vote with each answer that the deferred voter could give."""
        ballots = hearing.ballots
        trial, outcomes = ballots.proba.copy(), []
        for answer in self._possible_answers():
            trial[:, self.panel.deferred] = answer
            outcomes.append(self._apply_rule(replace(ballots, proba=trial)))
        return (np.any(outcomes, axis=0) != np.all(outcomes, axis=0)) | hearing.audited

    def _possible_answers(self) -> np.ndarray:
        assert self.panel.deferred is not None
        return np.asarray(self.panel.predictors.value[self.panel.deferred].limited_answers())

    def _apply_rule(self, ballots: Ballots) -> np.ndarray:
        labelled = ballots.label >= 0
        if labelled.all():
            return cast_vote(self.rule, ballots)
        voted_out = np.zeros(len(labelled), bool)
        if labelled.any():
            parts = ballots.label, ballots.proba, ballots.noise_score, ballots.row
            label, proba, score, row = (part[labelled] for part in parts)
            voted_out[labelled] = cast_vote(
                self.rule, Ballots(label, proba, score, row, self.classes)
            )
        return voted_out

    def _vote_on_piece(self, hearing: Hearing) -> Verdicts:
        ballots = hearing.ballots
        predicted = ballots.proba.argmax(axis=2).astype(np.int16)
        if self.panel.deferred is not None:
            predicted[~hearing.audited, self.panel.deferred] = -1
        voted_out = self._apply_rule(ballots)
        return Verdicts(
            ballots.row, ballots.label, voted_out, ballots.noise_score, hearing.suggested, predicted
        )


def _evidence_rows(data: TrainingSet) -> int:
    """For a few classes the pilot is enough, which saves a pass over large data."""
    large = data.n_labelled > EVIDENCE_ROWS
    return PILOT_ROWS if large and data.n_classes <= FEW_CLASSES else EVIDENCE_ROWS


def _beats_guessing(sample: Sample) -> bool:
    """Whether any learner supports the labels more than it would support shuffled ones.

    Accuracy cannot tell: with a rare class, a good learner hardly beats naming the common one.
    """
    label = sample.block.label
    shares = np.bincount(label, minlength=len(sample.class_weight)) / len(label)
    for proba in sample.block.features.transpose(1, 0, 2):
        mean = np.einsum("ij->j", proba, dtype=float) / len(label)
        spread = np.einsum("ij,ij->j", proba, proba, dtype=float) - len(label) * mean**2
        gain = (proba[np.arange(len(label)), label] - mean[label]).sum()
        if gain > 4 * np.sqrt(max(spread @ shares, 0)) + 1e-6 * len(label):
            return True
    return False
