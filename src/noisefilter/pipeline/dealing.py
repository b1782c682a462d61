"""Deal the rows into folds so that nothing vouches for a label but other rows' features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.copies.keys import Copies
from noisefilter.data.copies.near_dense import NearCopies, Sketch, copy_radius
from noisefilter.data.copies.near_sparse import SimilarSets, has_similar_sets, signatures
from noisefilter.data.folds import Folds
from noisefilter.data.hashing import MISSING
from noisefilter.data.leaks import recoded_labels
from noisefilter.data.numbering import NumberedRows
from noisefilter.data.sources import Sources
from noisefilter.data.survey import MAX_LISTED_GROUPS
from noisefilter.data.training_set import TrainingSet

MAX_ANCHORS, ANCHOR_BYTES = 500_000, 32 << 20


def deal_folds(rows: NumberedRows, n_folds: int | None, seed: int) -> TrainingSet:
    """A group's rows share a fold. Where the user names no group, a row's copies are its group."""
    data, roles = (
        TrainingSet.of(rows, Folds(n_folds, seed, rows.survey.listed_groups())),
        rows.roles,
    )
    leaks = [] if roles.named else recoded_labels(data.base_sample, data.encoder)
    if 0 < len(leaks) < len(data.encoder.features):
        data = data.without(dict.fromkeys(leaks, "repeats the label"))
    if roles.source is not None:
        data = with_sources(data, str(roles.source))
    return with_copies(data)


def with_sources(data: TrainingSet, column: str) -> TrainingSet:
    sources = Sources.of(data.rows, column)
    return replace(data, row_encoder=replace(data.row_encoder, sources=sources))


def with_copies(data: TrainingSet) -> TrainingSet:
    """Deal the rows anew, by the features that they have now."""
    if data.row_encoder.group is not None or data.rows.roles.probabilities:
        return data
    data = _dealt_by(data, None)
    copies = Copies.find(data.base_sample, data.encoder, data.n_labelled)
    if copies is not None:
        copies = replace(copies, near=_near_copies(data, copies))
    return _dealt_by(data, copies)


def _dealt_by(data: TrainingSet, copies: Copies | None) -> TrainingSet:
    sample, listed = data.base_sample, None
    keys = None if copies is None else copies.keys(sample.features)
    if keys is not None and data.n_labelled == len(sample) <= MAX_LISTED_GROUPS:
        listed = np.unique(keys[keys != MISSING])
        if len(listed) < (data.n_folds or 2):
            return _dealt_by(data, None)
    folds = replace(data.folds, listed_groups=listed)
    unit, fold = folds.deal(sample.row, keys)
    return replace(
        data,
        row_encoder=replace(data.row_encoder, folds=folds, copies=copies),
        base_sample=replace(sample, unit=unit, fold=fold),
    )


def _near_copies(data: TrainingSet, copies: Copies) -> NearCopies | SimilarSets | None:
    """Linking them costs a pass, so the base sample must first show that they exist."""
    sample = data.base_sample
    distinct = sample[np.unique(copies.keys(sample.features), return_index=True)[1]]
    thinning = data.n_labelled / len(sample)
    if data.encoder.sparse:
        if has_similar_sets(distinct.features, distinct.label, thinning):
            return SimilarSets.link(*_anchors(data, copies, signatures))
        return None
    sketch = Sketch.fit(sample.features, copies.ignored_columns)
    radius = copy_radius(sketch(distinct.features), distinct.label, thinning)
    return (
        None if radius is None else NearCopies.link(sketch, radius, *_anchors(data, copies, sketch))
    )


def _anchors(
    data: TrainingSet, copies: Copies, sketch: Callable[[Any], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The sketches and exact keys of about all the rows that any learner will train on."""
    first = sketch(data.base_sample.features[:1])
    record = np.dtype([("sketch", first.dtype, first.shape[1]), ("key", np.uint64)])

    def view(block: Block) -> np.ndarray:
        records = np.empty(len(block), record)
        records["sketch"], records["key"] = sketch(block.features), copies.keys(block.features)
        return records

    with data.engine.stage("linking near copies"):
        n_rows = min(MAX_ANCHORS, ANCHOR_BYTES // record.itemsize)
        records = data.sample(view, n_rows, record.itemsize).block.features
    return records["sketch"], records["key"]
