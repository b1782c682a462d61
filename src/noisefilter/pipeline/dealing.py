"""Deal the rows into folds so that nothing vouches for a label but other rows' features."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.copies import Copies
from noisefilter.data.folds import Folds
from noisefilter.data.hashing import MISSING
from noisefilter.data.leaks import recoded_labels
from noisefilter.data.near_copies import MAX_ANCHORS, NearCopies, Sketch, copy_radius
from noisefilter.data.numbering import NumberedRows
from noisefilter.data.sources import Sources
from noisefilter.data.survey import MAX_LISTED_GROUPS
from noisefilter.data.training_set import TrainingSet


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
    if copies is not None and not data.encoder.sparse:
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


def _near_copies(data: TrainingSet, copies: Copies) -> NearCopies | None:
    features = data.base_sample.features
    sketch = Sketch.fit(features, copies.ignored_columns)
    distinct = np.unique(copies.keys(features), return_index=True)[1]
    label = data.base_sample.label[distinct]
    radius = copy_radius(sketch(features)[distinct], label, data.n_labelled / len(features))
    if radius is None:
        return None

    def sketch_and_key(block: Block) -> np.ndarray:
        key = copies.keys(block.features)[:, None].view(np.float32)
        return np.hstack([sketch(block.features), key])

    with data.engine.stage("linking near copies"):
        both = data.sample(sketch_and_key, MAX_ANCHORS, 40).block.features
        return NearCopies.link(
            sketch, radius, both[:, :-2], both[:, -2:].copy().view(np.uint64)[:, 0]
        )
