"""Judge rows by a filter that was fitted on others: one lazy pass, and no training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.containers import open_container
from noisefilter.containers.base import Container
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import Roles, fitted_columns, is_bookkeeping, own_names
from noisefilter.data.copies.keys import Copies
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.features import kind_of
from noisefilter.data.features.number import NumberFeature
from noisefilter.data.features.vector import VectorFeature
from noisefilter.data.labels import known_labels
from noisefilter.data.rows import RowEncoder, encode_block
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Dataset, Shared
from noisefilter.errors import InputError
from noisefilter.names import OUR_COLUMNS
from noisefilter.pipeline.counts import Counts, VerdictCounter
from noisefilter.pipeline.fitting import Fit
from noisefilter.pipeline.judged_rows import JudgedRows
from noisefilter.pipeline.judging import Judge, Verdicts
from noisefilter.pipeline.protection import Protection
from noisefilter.pipeline.run import ReviewInputs

MAX_LISTED_LABELS = 100


@dataclass(frozen=True)
class ChunkJudge:
    encoders: Shared[tuple[RowEncoder, FeatureEncoder]]
    judge: Judge
    protection: Protection

    def __call__(self, chunk: Chunk) -> tuple[Chunk, Verdicts]:
        """A label that the filter has never seen is noise for certain."""
        block = encode_block(*self.encoders.value, chunk)
        verdicts = self.protection.apply(self.judge.vote(self.judge.predict(block)))
        given = known_labels(chunk.batch[self.encoders.value[0].label])
        unknown = (block.label < 0) & given.is_valid().to_numpy(False)
        score = np.where(unknown, 1.0, verdicts.score)
        return chunk, verdicts._replace(is_noise=verdicts.is_noise | unknown, score=score)


class NewRows:
    @classmethod
    def open(cls, data: Any, fit: Fit, guarded: np.ndarray, **named: Any) -> NewRows:
        """`named` holds the label, group and source, each None where it is as in training."""
        rows = fit.row_encoder
        trained = {"label": rows.label, "group": rows.group}
        trained["source"] = rows.sources.column if rows.sources else None
        wanted = {
            role: own if named[role] is None else named[role] for role, own in trained.items()
        }
        container, given = open_container(data, **wanted)
        label = "label" if container.names == ["label", "features"] else given.label
        group = rows.group and str(container.group_column(given.group))
        sources = rows.sources and replace(rows.sources, column=str(given.source))
        rows = replace(rows, label=str(label), group=group, sources=sources)
        encoder = _in_form_of(container, fit.encoder, rows.label)
        return cls(container, replace(fit, row_encoder=rows, encoder=encoder), guarded)

    def __init__(self, container: Container, fit: Fit, guarded: np.ndarray) -> None:
        rows = fit.row_encoder
        special = [rows.label, rows.group, rows.sources.column if rows.sources else None]
        label, *others = own_names(container, [name for name in special if name is not None])
        _check_label_type(label, container.label_type(label), rows.classes.type)
        columns = [*fitted_columns(container, fit.encoder.features), *others]
        self._roles = Roles(label, None, None, {}, True, {}, carried=columns)
        self._container, self.fit, self.guarded = container, fit, guarded

        # A new row has no number, so each is dealt by its features, as most training rows were.
        copies = replace(rows.copies or Copies(), common=Copies().common)
        self._judge = ChunkJudge(
            container.engine.share((replace(rows, copies=copies), fit.encoder)),
            Judge.of_new_rows(fit, container.engine),
            Protection(guarded, np.empty(0, np.int64)),
        )

    @cached_property
    def rows(self) -> JudgedRows:
        """In memory they are judged once. On Spark each action judges them, and keeps nothing."""
        if isinstance(self._container.engine, LocalEngine):
            return self.numbered
        return self._judged(self._container.chunks(self._roles.columns).map(self._judge))

    @cached_property
    def numbered(self) -> JudgedRows:
        """The same, for questions about single rows."""
        with self._container.engine.stage("judging the rows"):
            rows = self._container.zipWithIndex(self._roles)
            verdicts = rows.chunks.map(self._judge).map(itemgetter(1)).cache()
            return self._judged(rows.join(verdicts), verdicts)

    def review_inputs(self) -> ReviewInputs:
        rows, encoders = self.numbered, self._judge.encoders
        blocks = rows.pairs.map(lambda pair: encode_block(*encoders.value, pair[0]))
        return ReviewInputs(rows, self._roles, self.fit, self._judge.judge.ensemble, blocks)

    def count(self) -> tuple[Counts, Counter[Any]]:
        """Also gives the rows under each of the first unknown labels."""
        encoder = self.fit.row_encoder
        n_sources = 0 if encoder.sources is None else encoder.sources.count
        count = partial(_count, VerdictCounter(len(encoder.classes), n_sources, 0), encoder.label)
        with self._container.engine.stage("judging the rows"):
            counted = self.rows.pairs.map(count).reduce(_merge)
        if counted is None:
            raise InputError("The data has no rows.")
        return counted

    def _judged(
        self, pairs: Dataset[tuple[Chunk, Verdicts]], verdicts: Dataset[Verdicts] | None = None
    ) -> JudgedRows:
        classes, verdicts = self.fit.row_encoder.classes, verdicts or pairs.map(itemgetter(1))
        return JudgedRows(self._container, self._roles.label, classes, verdicts, pairs, False)


def _in_form_of(container: Container, encoder: FeatureEncoder, label: str) -> FeatureEncoder:
    """A matrix or an RDD has in one vector the numbers that a table has in columns, in order."""
    names = [str(name) for name in container.names if str(name) != label]
    names = [name for name in names if name not in OUR_COLUMNS and not is_bookkeeping(name)]
    if set(encoder.names) <= set(names):
        return encoder
    if names == ["features"] and all(feature.is_plain for feature in encoder.features):
        return replace(encoder, features=[VectorFeature("features", encoder.width)])
    if encoder.names == ["features"] and len(names) == encoder.width:
        return replace(encoder, features=[NumberFeature(name) for name in names])
    return encoder


def _check_label_type(name: Hashable, found: pa.DataType | None, trained: pa.DataType) -> None:
    found = getattr(found, "value_type", found)
    if found is not None and found != pa.null() and kind_of(found) is not kind_of(trained):
        raise InputError(
            f"The labels in {name!r} were of the type {trained} in training, but here they are "
            f"{found}. Convert them."
        )


def _count(
    counter: VerdictCounter, label: str, pair: tuple[Chunk, Verdicts]
) -> tuple[Counts, Counter[Any]]:
    chunk, verdicts = pair
    unknown = chunk.batch[label].filter(verdicts.is_noise & (verdicts.label < 0))
    return counter.count(verdicts), Counter(unknown.to_pylist())


def _merge(
    left: tuple[Counts, Counter[Any]], right: tuple[Counts, Counter[Any]]
) -> tuple[Counts, Counter[Any]]:
    unknown = Counter(dict((left[1] + right[1]).most_common(MAX_LISTED_LABELS)))
    return left[0].merge(right[0]), unknown
