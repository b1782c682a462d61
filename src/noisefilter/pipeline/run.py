"""The algorithm, written once for every filter, engine and container."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from noisefilter.containers.base import Container
from noisefilter.data.block import Block
from noisefilter.data.checks import Checks
from noisefilter.data.columns import Roles
from noisefilter.data.numbering import NO_CHECKS
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import Dataset, Shared
from noisefilter.pipeline.calibrating import CheckFindings, calibrate
from noisefilter.pipeline.checking import read_rounds
from noisefilter.pipeline.counts import Counts, count_verdicts
from noisefilter.pipeline.dealing import deal_folds, with_copies, with_sources
from noisefilter.pipeline.ensemble import Ensemble
from noisefilter.pipeline.fitting import Fit, Method, OutOfFold
from noisefilter.pipeline.judged_rows import JudgedRows
from noisefilter.pipeline.judging import Judge
from noisefilter.pipeline.markers import Markers, find_markers
from noisefilter.pipeline.protection import Protection


class Filtered(NamedTuple):
    rows: JudgedRows
    clean: JudgedRows
    noisy: JudgedRows


class ReviewInputs(NamedTuple):
    """What it takes to say of single rows why they were judged so."""

    rows: JudgedRows
    roles: Roles
    fit: Fit
    ensemble: Shared[Ensemble]
    blocks: Dataset[Block]
    checks: Shared[Checks] = NO_CHECKS
    n_calibrating: int = 0
    data: TrainingSet | None = None
    """None for rows that the filter was not trained on."""


class Findings(NamedTuple):
    filtered: Filtered
    fit: Fit
    out_of_fold: OutOfFold
    markers: Markers
    counts: Counts
    protection: Protection
    checked: CheckFindings

    @property
    def review_inputs(self) -> ReviewInputs:
        data = self.out_of_fold.data
        return ReviewInputs(
            self.filtered.rows, data.rows.roles, self.fit, self.out_of_fold.ensemble, data.blocks,
            data.rows.checks, self.checked.n_calibrating, data,
        )  # fmt: skip


def find_noise(
    container: Container, roles: Roles, method: Method, sheets: Sequence[Any] = ()
) -> Findings:
    # Number the rows, give the checked ones their right label, and deal them into folds.
    rows = container.zipWithIndex(roles)
    rounds = read_rounds(container, rows, sheets)
    rows = rows.with_checks(Checks.of(rounds))
    data = deal_folds(rows, method.n_folds, method.seed)

    # For each fold, train on the others.
    ensemble, out_of_fold, markers = _train(method, data, container)
    fit, checked = calibrate(Fit.of(ensemble, out_of_fold, method.vote), out_of_fold, rounds)

    # Predict every row by the models that never saw it, and vote.
    judge, blocks = Judge.of_training_rows(fit, out_of_fold)
    votes = blocks.map(judge.predict).map(judge.vote).cache()

    # Let no class vanish, and filter.
    counts = count_verdicts(votes, out_of_fold.data)
    protection = Protection.of(counts, method.protect_classes, rows.checks.value)
    verdicts = votes.map(protection.apply)
    if protection.guarded.any():
        counts = count_verdicts(verdicts, out_of_fold.data)
    pairs = rows.join(votes).map(lambda pair: (pair[0], protection.apply(pair[1])))
    filtered = filter_rows(JudgedRows(container, roles.label, data.classes, verdicts, pairs))
    return Findings(filtered, fit, out_of_fold, markers, counts, protection, checked)


def filter_rows(rows: JudgedRows) -> Filtered:
    clean = rows.filter(lambda verdict: ~verdict.is_noise)
    noisy = rows.filter(lambda verdict: verdict.is_noise)
    return Filtered(rows, clean, noisy)


def _train(
    method: Method, data: TrainingSet, container: Container
) -> tuple[Ensemble, OutOfFold, Markers]:
    """A second time, if a feature turns out to mark bad labels. That one becomes the source."""
    ensemble = Ensemble.train(method.checked_learners(data, container.engine), data)
    out_of_fold = OutOfFold.predict(ensemble, data)
    markers = find_markers(out_of_fold) if method.finds_markers else Markers([], [])
    if markers.found:
        data = with_copies(data.without(dict.fromkeys(markers.found, "marks unreliable labels")))
        if data.row_encoder.sources is None:
            data = with_sources(data, markers.found[0])
        ensemble = Ensemble.train(method.learners_for(data), data)
        out_of_fold = OutOfFold.predict(ensemble, data)
    return ensemble, out_of_fold, markers
