"""Fit the noise score to the checked rows, as far as they are a fair sample of the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from noisefilter.data.block import Block, stack_rows
from noisefilter.data.checks import Checks, Round
from noisefilter.engines.protocol import Shared
from noisefilter.learners.scaling import Scaler
from noisefilter.pipeline.ensemble import Ensemble
from noisefilter.pipeline.fitting import EVIDENCE_BYTES, Fit, OutOfFold
from noisefilter.pipeline.no_evidence import is_blank
from noisefilter.randomness import uniform
from noisefilter.scoring.checks.calibration import Calibration, Scored, best_other
from noisefilter.scoring.checks.sample import Population, residual, sample_weights

MOST_CALIBRATING = 10_000
"""More checks than these still get their verdicts, but would hardly move the other scores."""


class Estimates(NamedTuple):
    residual: float
    """What the calibrated scores fall short of the share of wrong labels, among unchecked rows."""
    margin: float
    matrix: np.ndarray


@dataclass(frozen=True)
class CheckFindings:
    """What the checks show of the data as a whole."""

    n_calibrating: int = 0
    n_unfair: int = 0
    """Checks that are no fair sample."""
    estimates: Estimates | None = None


class _Predicted(NamedTuple):
    block: Block
    evidence: np.ndarray

    def take(self, rows: np.ndarray) -> _Predicted:
        return _Predicted(self.block[rows], self.evidence[rows])

    def scored(self, fit: Fit, scaler: Scaler, label: np.ndarray) -> Scored:
        block = replace(self.block, label=label)
        judged = fit.noise_model.judge(self.evidence, label, block.source)
        return Scored.of(block, self.evidence, judged, scaler(block))


def calibrate(
    fit: Fit, out_of_fold: OutOfFold, rounds: Sequence[Round]
) -> tuple[Fit, CheckFindings]:
    if not rounds:
        return fit, CheckFindings()
    data, checks = out_of_fold.data, out_of_fold.data.rows.checks.value
    with data.engine.stage("calibrating on the checked rows"):
        scaler, sample = Scaler.of(data, "standard"), _base_sample(out_of_fold)
        seen = _checked_rows(out_of_fold, checks, sample)
        seen = seen.take(~(is_blank(seen.block) | fit.lone_groups.hold(seen.block)))
        sample = sample.take(checks.as_given(sample.block).label >= 0)
        row, trained = sample.block.row, sample.block.label
        everyone = Population(
            sample.scored(fit, scaler, checks.as_given(sample.block).label),
            data.class_counts[trained] / np.bincount(trained)[trained],
        )
        fair, n_unfair = [], 0
        for whole in rounds:
            usable = whole.take(np.isin(whole.row, seen.block.row) & (whole.shown >= 0))
            if not len(usable.row):
                continue
            rows = seen.take(seen.block.row.searchsorted(usable.row)).scored(
                fit, scaler, usable.shown
            )
            others = everyone.take(~checks.holds(row) | np.isin(row, whole.row))
            if (weights := sample_weights(rows, usable, others, data.folds.seed)) is None:
                n_unfair += len(whole.row)
            else:
                fair.append((*rows, usable.checked, weights))
        if not fair:
            return fit, CheckFindings(0, n_unfair)
        *parts, checked, weights = map(stack_rows, zip(*fair, strict=True))
        rows = Scored(*parts)
        calibration, left_out = Calibration.fit(rows, checked)

    matrix = _noise_matrix(everyone, calibration, np.where(checks.holds(row), trained, -1))
    estimates = Estimates(*residual(left_out, checked != rows.label, weights), matrix)
    calibrated = replace(fit, calibration=calibration, scaler=scaler)
    return calibrated, CheckFindings(len(checked), n_unfair, estimates)


def _base_sample(out_of_fold: OutOfFold) -> _Predicted:
    """The rows whose features and evidence are both on the driver."""
    base, sample = out_of_fold.data.base_sample, out_of_fold.sample.block
    _, in_base, in_sample = np.intersect1d(base.row, sample.row, True, True)
    return _Predicted(
        replace(sample[in_sample], features=base[in_base].features), sample.features[in_sample]
    )


def _checked_rows(out_of_fold: OutOfFold, checks: Checks, sample: _Predicted) -> _Predicted:
    """In order, whether or not the sample holds them."""
    data = out_of_fold.data
    fitting = EVIDENCE_BYTES // sample.evidence[0].nbytes, max(len(data.base_sample), 500)
    in_turn = uniform(checks.row, data.folds.seed, "calibration").argsort()
    wanted = checks.row[in_turn[: min(MOST_CALIBRATING, *fitting)]]
    if (held := np.isin(sample.block.row, wanted)).sum() == len(wanted):
        return sample.take(held)
    parts = data.blocks.map(partial(_predict, out_of_fold.ensemble, wanted)).collect()
    blocks, evidence = zip(*filter(None, parts), strict=True)
    found = _Predicted(Block.concatenate(blocks), np.concatenate(evidence))
    return found.take(found.block.row.argsort())


def _predict(ensemble: Shared[Ensemble], wanted: np.ndarray, block: Block) -> _Predicted | None:
    if not len(block := block[np.isin(block.row, wanted)]):
        return None
    return _Predicted(block.with_features(block.features), ensemble.value.evidence(block))


def _noise_matrix(data: Population, calibration: Calibration, checked: np.ndarray) -> np.ndarray:
    label, settled = data.rows.label, checked >= 0
    score = np.where(settled, checked != label, calibration.score(data.rows))
    other = np.where(settled, checked, best_other(data.rows, calibration))
    joint = 1e-9 * np.eye(data.rows.proba.shape[1])
    np.add.at(joint, (label, label), data.weight * (1 - score))
    np.add.at(joint, (other, label), data.weight * score)
    return joint / joint.sum(axis=1, keepdims=True)
