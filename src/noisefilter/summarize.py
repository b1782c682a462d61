"""From a run's findings to its summary, with every warning that they call for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from noisefilter.data.copies.keys import Copies
from noisefilter.data.hashing import MISSING
from noisefilter.data.leaks import predictive_columns
from noisefilter.data.training_set import TrainingSet
from noisefilter.display import listed, shorten
from noisefilter.pipeline.counts import SCORE_STEPS, Counts
from noisefilter.pipeline.fitting import Fit
from noisefilter.pipeline.new_rows import NewRows
from noisefilter.pipeline.run import Findings
from noisefilter.summary import MAX_SHOWN, ClassCount, Confusion, SourceCount, Summary
from noisefilter.voting import vote_name

HARD_HIT = 0.2
MANY_OPEN = 0.05
SUSPICIOUSLY_FEW_MISTAKES = 0.15
"""Against those of guessing. Below it, the features are searched for the label's own makings."""


def summarize(method: str, findings: Findings) -> Summary:
    data, fit, counts = findings.out_of_fold.data, findings.fit, findings.counts
    summary = _count_summary(method, fit, counts, findings.protection.guarded)
    n_copies, n_conflicting = counts.copies() if data.row_encoder.copies else (None, None)
    recalls = [getattr(predictor, "recall", None) for predictor in fit.ensemble.predictors]
    recall = min((found for found in recalls if found is not None), default=None)

    reason, notes = None, []
    mistakes, guessing = 1 - max(summary.accuracy.values()), 1 - summary.guessing_accuracy
    suspicious = (
        mistakes < SUSPICIOUSLY_FEW_MISTAKES * guessing and not data.rows.roles.probabilities
    )
    if not findings.out_of_fold.beats_guessing:
        reason = "the learners did no better than guessing"
        notes.append("The learners did no better than guessing, so the vote means little.")
    elif suspicious and (columns := predictive_columns(data.base_sample, data.encoder)):
        reason = f"nearly every label follows from {listed(columns)}"
        notes.append(
            f"If the labels were made from {listed(columns)}, or the other way round, wrong ones "
            "cannot show. Leave those columns out with exclude, and run again."
        )
    notes += [*summary.notes, *_training_notes(findings)]
    if recall is not None:
        notes.append(f"Neighbours were searched by cells, with a recall of {recall:.3f}.")
    summary = replace(
        summary,
        noise_rate=float(fit.noise_model.noise_rate),
        no_rate_because=reason,
        left_out=data.left_out,
        n_copies=n_copies,
        n_conflicting=n_conflicting,
        neighbor_recall=recall,
        notes=notes,
    )
    return _with_checks(summary, findings)


def summarize_new_rows(
    method: str, new: NewRows, usual_disputed: float, no_rate_because: str | None
) -> Summary:
    counts, unknown = new.count()
    summary, notes = _count_summary(method, new.fit, counts, new.guarded), []
    if unknown:
        notes.append(
            f"{counts.n_unknown:,} rows have a label that the filter has never seen, and are "
            f"flagged: {listed(list(unknown))}."
        )
    chance = 3 * np.sqrt(max(usual_disputed, 0.01) / max(counts.rows.sum(), 1))
    if summary.disputed_share > usual_disputed + max(0.25 * usual_disputed + 0.02, chance):
        no_rate_because = "these rows are unlike the training rows"
        notes.append(
            f"These labels are disputed much more often than the training rows' "
            f"({summary.disputed_share:.1%} against {usual_disputed:.1%}). They are worse, or the "
            "data has changed. The scores assume neither and miss wrong labels, so run a new "
            "filter on these rows, with the training rows if they are few."
        )
    notes += summary.notes
    return replace(
        summary, no_rate_because=no_rate_because, unknown_labels=dict(unknown), notes=notes
    )


def _with_checks(summary: Summary, findings: Findings) -> Summary:
    checks, checked = findings.out_of_fold.data.rows.checks.value, findings.checked
    n_labelled = summary.n_rows - summary.n_unlabeled
    known_wrong = checks.n_wrong / n_labelled
    summary = replace(
        summary, n_checked=len(checks), noise_rate=max(summary.noise_rate, known_wrong)
    )
    if checked.n_unfair:
        summary.notes.append(
            f"{checked.n_unfair:,} checked rows have their verdicts, but say nothing of the other "
            "rows: they are too few or no fair sample, as with corrections only or the top "
            "suspects only. Fill in a review sheet from the top, right labels included, and pass "
            "the sheet itself."
        )
    if (found := checked.estimates) is None:
        if _checks_would_help(summary, findings):
            summary.notes.append(
                "Checking 100 rows could change many verdicts: result.to_review(100), or "
                "noisefilter review FILE --rows 100 --output review.xlsx"
            )
        return summary

    unchecked = 1 - np.count_nonzero(checks.given >= 0) / n_labelled
    estimate = findings.counts.score_sum / SCORE_STEPS / n_labelled + found.residual * unchecked
    possible, margin = (known_wrong, known_wrong + unchecked), found.margin * unchecked**0.5
    rate = float(np.clip(estimate, *possible))
    low, high = np.clip([rate - margin, rate + margin], *possible).tolist()
    return replace(
        summary,
        noise_rate=rate,
        noise_range=(low, high),
        no_rate_because=None,
        noise_matrix=found.matrix,
    )


def _checks_would_help(summary: Summary, findings: Findings) -> bool:
    """Many labels are disputed but kept, or many scores are near 0.5, and the score decides."""
    histogram, fifth = summary.score_histogram, len(summary.score_histogram) // 5
    unsure = histogram[fifth:-fifth].sum() / histogram.sum()
    kept = summary.disputed_share - summary.n_noisy / histogram.sum()
    by_score = (vote_name(findings.fit.rule) or "").startswith("likely_wrong")
    is_open = max(unsure, kept) > MANY_OPEN or summary.no_rate_because is not None
    return by_score and is_open and summary.n_rows > 100


def _count_summary(method: str, fit: Fit, counts: Counts, guarded: np.ndarray) -> Summary:
    columns = fit.row_encoder.classes, counts.rows, counts.flagged, guarded
    classes = [ClassCount(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]
    agreement = counts.agreed / np.maximum(counts.compared, 1)
    n_known, n_noisy = int(counts.rows.sum()), int(counts.flagged.sum()) + counts.n_unknown
    n_labelled = n_known + counts.n_unknown
    return Summary(
        method=method,
        n_rows=counts.n_rows,
        n_clean=counts.n_rows - n_noisy,
        n_noisy=n_noisy,
        n_unlabeled=counts.n_rows - n_labelled,
        classes=classes,
        noise_rate=(counts.score_sum / SCORE_STEPS + counts.n_unknown) / max(n_labelled, 1),
        disputed_share=(counts.n_disputed + counts.n_unknown) / max(n_labelled, 1),
        noise_matrix=fit.noise_model.matrix,
        accuracy=dict(zip(fit.ensemble.names, agreement[-1, :-1].tolist(), strict=True)),
        guessing_accuracy=float(counts.rows.max() / max(n_known, 1)),
        agreement=agreement[:-1, :-1],
        score_histogram=counts.score_histogram,
        features=fit.encoder.names,
        text=fit.encoder.text_names,
        confusions=_commonest_confusions(classes, counts),
        sources=_ranked_sources(fit, counts),
        notes=list(_count_notes(classes, counts, counts.n_rows - n_labelled)),
    )


def _commonest_confusions(classes: list[ClassCount], counts: Counts) -> list[Confusion]:
    pairs = sorted((-rows, *divmod(pair, len(classes))) for pair, rows in counts.confusions.items())
    found = (
        Confusion(classes[own].label, classes[to].label, -n) for n, to, own in pairs if to != own
    )
    return list(islice(found, MAX_SHOWN))


def _ranked_sources(fit: Fit, counts: Counts) -> list[SourceCount]:
    if (sources := fit.row_encoder.sources) is None:
        return []
    rates = np.full(len(counts.source_rows), fit.noise_model.noise_rate)
    rates[: len(fit.noise_model.source_rates)] = fit.noise_model.source_rates
    if fit.calibration is not None:
        rates = counts.source_score_sum / SCORE_STEPS / counts.source_rows.clip(1)
    columns = counts.source_rows.tolist(), counts.source_flagged.tolist(), rates.tolist()
    found = (SourceCount(*row) for row in zip(sources.names, *columns, strict=True))
    return sorted((source for source in found if source.rows), key=lambda s: -s.noise_rate)


def _count_notes(classes: list[ClassCount], counts: Counts, n_unlabeled: int) -> Iterator[str]:
    hard_hit = sorted(
        (count for count in classes if count.removed > HARD_HIT * count.rows),
        key=lambda count: -count.removed / count.rows,
    )
    if hard_hit:
        shares = [f"{shorten(c.label, 40)} ({c.removed / c.rows:.0%})" for c in hard_hit]
        yield f"These classes lose over a fifth of their rows: {listed(shares, 10)}."
    if guarded := [count.label for count in classes if count.protected and count.rows]:
        yield (
            "The vote wanted over half of these classes, so the noise score decided: "
            f"{listed(guarded)}."
        )
    if counts.n_no_evidence:
        yield (
            f"Rows that could not be judged, and were kept: {counts.n_no_evidence:,}. They have "
            "no feature at all, or are of a class that only their own group has."
        )
    if n_unlabeled:
        yield f"Rows without a label: {n_unlabeled:,}. They trained nothing and were kept."


def _training_notes(findings: Findings) -> Iterator[str]:
    out_of_fold, markers = findings.out_of_fold, findings.markers
    if findings.fit.noise_model.overlap and findings.fit.calibration is None:
        yield (
            "Noise cannot be told from class overlap or chance here, so the noise score stays low "
            "and more labels may be wrong than it shows."
        )
    if out_of_fold.beats_guessing and len(lost := out_of_fold.unlearnt_classes):
        yield (
            "The learners cannot tell these classes from the rest, as when odd rows are dumped "
            f"under one label: {listed(out_of_fold.data.classes.take(lost).to_pylist())}."
        )
    if markers.found:
        yield f"The labels are much less reliable for some values of {listed(markers.found)}."
    for name in markers.possible:
        yield (
            f"The labels depend on {shorten(name)}. That may be real, as with drift. If it only "
            f"says who or what gave them, pass source={shorten(repr(name))}."
        )
    if out_of_fold.data.row_encoder.group and _has_copies_across_groups(out_of_fold.data):
        yield (
            "Many rows have a copy in another group, and can vouch for it. Give copies one "
            "group, or leave group out."
        )


def _has_copies_across_groups(data: TrainingSet) -> bool:
    sample = data.base_sample
    if (copies := Copies.find(sample, data.encoder, data.n_labelled)) is None:
        return False
    keys = copies.keys(sample.features)
    keys, unit = keys[keys != MISSING], sample.unit[keys != MISSING]
    n_across = len(np.unique(keys ^ unit)) - len(np.unique(keys))
    return n_across > max(0.05 * len(sample) ** 2 / data.n_labelled, 5)
