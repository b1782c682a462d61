"""The algorithm, written once for every filter, engine and container."""

from __future__ import annotations

from typing import NamedTuple

from noisefilter.containers.base import Container
from noisefilter.data.columns import Roles
from noisefilter.data.folds import Folds
from noisefilter.data.training_set import TrainingSet
from noisefilter.pipeline.counts import Counts, count_verdicts
from noisefilter.pipeline.ensemble import Ensemble
from noisefilter.pipeline.fitting import Fit, Method, OutOfFold
from noisefilter.pipeline.judged_rows import JudgedRows
from noisefilter.pipeline.judging import Judge
from noisefilter.pipeline.protection import Protection


class Findings(NamedTuple):
    clean: JudgedRows
    noisy: JudgedRows
    rows: JudgedRows
    fit: Fit
    data: TrainingSet
    out_of_fold: OutOfFold
    counts: Counts
    protection: Protection


def find_noise(container: Container, roles: Roles, method: Method) -> Findings:
    # Number the rows, and deal them into folds.
    rows = container.zipWithIndex(roles)
    folds = Folds(method.n_folds, method.seed, rows.survey.listed_groups())
    data = TrainingSet.of(rows, folds)

    # For each fold, train on the others.
    ensemble = Ensemble.train(method.checked_learners(data, container.engine), data)
    out_of_fold = OutOfFold.predict(ensemble, data)
    fit = Fit.of(ensemble, out_of_fold, method.vote)

    # Predict every row by the models that never saw it, and vote.
    judge, blocks = Judge.of_training_rows(fit, out_of_fold)
    verdicts = blocks.map(judge.predict).map(judge.vote).cache()
    counts = count_verdicts(verdicts, data)
    protection = Protection.of(counts, method.protect_classes)

    # Filter.
    judged = JudgedRows.of(container, rows, verdicts, protection)
    clean = judged.filter(lambda verdict: ~verdict.is_noise)
    noisy = judged.filter(lambda verdict: verdict.is_noise)
    return Findings(clean, noisy, judged, fit, data, out_of_fold, counts, protection)
