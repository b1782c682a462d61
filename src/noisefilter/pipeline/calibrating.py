"""Fit the noise score to the checked rows, as far as they are a fair sample of the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.checks import Checks, Round
from noisefilter.engines.protocol import Shared
from noisefilter.pipeline.ensemble import Ensemble
from noisefilter.pipeline.fitting import EVIDENCE_BYTES, Fit, OutOfFold, evidence_or_nan
from noisefilter.randomness import uniform
from noisefilter.scoring.calibration import Calibration, Scored, best_other
from noisefilter.scoring.check_sample import Population, residual, sample_weights

MOST_CALIBRATING = 20_000
"""More checks than these still get their verdicts, but would hardly move the other scores."""


class Estimates(NamedTuple):
    residual: float
    """What the calibrated scores fall short of the share of wrong labels, among unchecked rows."""
    margin: float
    matrix: np.ndarray
    source_rates: np.ndarray


@dataclass(frozen=True)
class Checked:
    """What the checks show of the data as a whole."""

    n_calibrating: int = 0
    n_unfair: int = 0
    """Checks that are no fair sample."""
    estimates: Estimates | None = None


def calibrate(fit: Fit, out_of_fold: OutOfFold, rounds: Sequence[Round]) -> tuple[Fit, Checked]:
    if not rounds:
        return fit, Checked()
    data, checks = out_of_fold.data, out_of_fold.data.rows.checks.value
    sample, weight = out_of_fold.as_given(fit.lone_groups)
    everyone = Population(_scored(fit, sample), weight)
    with data.engine.stage("calibrating on the checked rows"):
        evidence = _evidence_of_checks(out_of_fold, checks)
        evidence = evidence[~fit.lone_groups.hold(evidence)]
        fair, n_unfair = [], 0
        for whole in rounds:
            usable = whole.take(np.isin(whole.row, evidence.row) & (whole.shown >= 0))
            if not len(usable.row):
                continue
            block = evidence[np.searchsorted(evidence.row, usable.row)]
            rows = _scored(fit, replace(block, label=usable.shown))
            was_open = ~checks.holds(sample.row) | np.isin(sample.row, whole.row)
            weights = sample_weights(rows, usable, everyone.take(was_open), data.folds.seed)
            if weights is None:
                n_unfair += len(whole.row)
            else:
                fair.append((*rows, usable.checked, weights))
        if not fair:
            return fit, Checked(0, n_unfair)
        *parts, checked, weights = map(np.concatenate, zip(*fair, strict=True))
        rows = Scored(*parts)
        calibration = Calibration.fit(rows, checked)

    score, other = calibration.score(everyone.rows), best_other(everyone.rows, calibration)
    settled, known = checks.holds(sample.row), checks.as_checked(sample).label
    score = np.where(settled, known != sample.label, score)
    estimates = Estimates(
        *residual(calibration.score(rows), checked != rows.label, weights),
        _noise_matrix(everyone, score, np.where(settled, known, other)),
        _source_rates(everyone, score),
    )
    return replace(fit, calibration=calibration), Checked(len(checked), n_unfair, estimates)


def _scored(fit: Fit, block: Block) -> Scored:
    judged = fit.noise_model.judge(block.features, block.label, block.source)
    return Scored.of(block.features, block.label, judged, block.source)


def _evidence_of_checks(out_of_fold: OutOfFold, checks: Checks) -> Block:
    """In order, whether or not the noise model's sample holds them."""
    data, sample = out_of_fold.data, out_of_fold.sample.block
    most = min(MOST_CALIBRATING, EVIDENCE_BYTES // sample.features[0].nbytes)
    wanted = checks.row[uniform(checks.row, data.folds.seed, "calibration").argsort()[:most]]
    if (held := np.isin(sample.row, wanted)).sum() == len(wanted):
        return sample[held]
    parts = data.blocks.map(partial(_evidence_of, out_of_fold.ensemble, wanted)).collect()
    found = Block.concatenate([part for part in parts if part])
    found = found[found.row.argsort()]
    return found[~np.isnan(found.features[:, 0, 0])]


def _evidence_of(ensemble: Shared[Ensemble], wanted: np.ndarray, block: Block) -> Block | None:
    block = block[np.isin(block.row, wanted)]
    return block.with_features(evidence_or_nan(ensemble, block)) if len(block) else None


def _noise_matrix(data: Population, score: np.ndarray, other: np.ndarray) -> np.ndarray:
    label = data.rows.label
    joint = 1e-9 * np.eye(data.rows.proba.shape[1])
    np.add.at(joint, (label, label), data.weight * (1 - score))
    np.add.at(joint, (other, label), data.weight * score)
    return joint / joint.sum(axis=1, keepdims=True)


def _source_rates(data: Population, score: np.ndarray) -> np.ndarray:
    """NaN for a source that has no row in the sample."""
    source = data.rows.source + 1
    rows = np.bincount(source, data.weight)[1:]
    return np.bincount(source, data.weight * score)[1:] / np.where(rows > 0, rows, np.nan)
