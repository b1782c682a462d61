"""The numbered rows as learners get them: numeric blocks, and bounded samples of those."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.arrow_bytes import from_bytes, to_bytes
from noisefilter.data.block import Block
from noisefilter.data.chunk import Chunk
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.folds import Folds
from noisefilter.data.numbering import NumberedRows
from noisefilter.data.rows import RowEncoder, encode_block
from noisefilter.data.sampling import Sample, is_drawn, quotas, rows_that_fit
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Dataset, Engine
from noisefilter.errors import InputError

BASE_SAMPLE_ROWS = 32_768
BASE_SAMPLE_BYTES = 32 << 20


@dataclass(frozen=True)
class TrainingSet:
    rows: NumberedRows
    row_encoder: RowEncoder
    encoder: FeatureEncoder
    left_out: dict[str, str]
    """The columns that are not features, each with the reason."""
    class_counts: np.ndarray
    seed: int
    """For a learner's own draws. Samples follow the seed of the folds."""
    base_sample: Block
    """A small sample on the driver, from which bins and scales are taken."""
    base_rates: np.ndarray
    """The share of each class that it holds."""
    base_columns: pa.RecordBatch
    """Its features, condensed but not yet encoded."""
    own_blocks: Dataset[Block] | None = None

    @classmethod
    def of(cls, rows: NumberedRows, folds: Folds) -> TrainingSet:
        engine, roles = rows.engine, rows.roles
        classes, counts = rows.survey.classes(roles)
        row_encoder = RowEncoder.of(roles, classes, folds)
        planned = FeatureEncoder.planned(roles, rows.survey, rows.n_rows)
        _check_features(planned, roles.left_out)
        folds.check_enough(rows)
        rates = quotas(counts, _base_sample_rows(planned, rows)) / counts
        with engine.stage("sampling the features"):
            drawn = rows.chunks.aggregate(partial(_draw_base, row_encoder, planned, rates), add)
        sample = Block.concatenate([block for block, _ in drawn])
        in_order = np.argsort(sample.row)
        condensed = pa.concat_batches([from_bytes(packed) for _, packed in drawn]).take(in_order)
        ids = [] if roles.named else planned.ids(condensed)
        encoder = planned.without(ids).fitted(condensed)
        left_out = roles.left_out | dict.fromkeys(ids, "looks like an id")
        _check_features(encoder, left_out)
        return cls(
            rows=rows,
            row_encoder=row_encoder,
            encoder=encoder,
            left_out=left_out,
            class_counts=counts,
            seed=folds.seed,
            base_sample=sample[in_order].with_features(encoder.encode(condensed)),
            base_rates=rates,
            base_columns=condensed,
        )

    def without(self, reasons: dict[str, str]) -> TrainingSet:
        """The same rows, with these columns no longer among the features."""
        encoder = self.encoder.without(reasons)
        sample = self.base_sample.with_features(encoder.encode(self.base_columns))
        return replace(self, encoder=encoder, left_out=self.left_out | reasons, base_sample=sample)

    @cached_property
    def blocks(self) -> Dataset[Block]:
        if self.own_blocks is not None:
            return self.own_blocks
        encoders = self.engine.share((self.row_encoder, self.encoder))
        return self.rows.chunks.map(lambda chunk: encode_block(*encoders.value, chunk))

    @property
    def engine(self) -> Engine:
        return self.rows.engine

    @property
    def n_rows(self) -> int:
        return self.rows.n_rows

    @property
    def folds(self) -> Folds:
        return self.row_encoder.folds

    @property
    def n_folds(self) -> int | None:
        return self.folds.n_folds

    @property
    def grouped(self) -> bool:
        return self.row_encoder.group is not None

    @property
    def classes(self) -> pa.Array:
        return self.row_encoder.classes

    @property
    def n_classes(self) -> int:
        return len(self.class_counts)

    @property
    def labels(self) -> np.ndarray:
        return self.classes.to_numpy(zero_copy_only=False)

    @property
    def n_labelled(self) -> int:
        return int(self.class_counts.sum())

    def sample(self, view: Callable[[Block], Any], max_rows: int, row_bytes: float) -> Sample:
        """Labelled rows from all over the input, in order, with `view` as their features."""
        n_rows = min(max_rows, rows_that_fit(row_bytes))
        rates = quotas(self.class_counts, n_rows) / self.class_counts
        draw = partial(_draw_sample, view, rates, self.folds.seed)
        blocks = self.blocks_holding(rates).map(draw).collect()
        found = sorted((block for block in blocks if block), key=lambda block: block.row[0])
        return Sample(Block.concatenate(found), 1 / rates)

    def blocks_holding(self, rates: np.ndarray | float = 1) -> Dataset[Block]:
        """Blocks with at least that sample of the labelled rows. The base sample needs no job."""
        if (rates > self.base_rates).any():
            return self.blocks
        local, sample = LocalEngine(), self.base_sample
        return local.spread(list(sample.pieces(local.rows_a_core(len(sample)))))

    def with_blocks(self, blocks: Dataset[Block]) -> TrainingSet:
        """Every sample is then drawn from these, and none from the base sample."""
        return replace(self, own_blocks=blocks, base_rates=np.zeros(self.n_classes))


def _draw_sample(
    view: Callable[[Block], Any], rates: np.ndarray, seed: int, block: Block
) -> Block | None:
    drawn = block[is_drawn(block, rates, seed)]
    return drawn.with_features(view(drawn)) if len(drawn) else None


def _draw_base(
    row_encoder: RowEncoder, planned: FeatureEncoder, rates: np.ndarray, chunks: Iterator[Chunk]
) -> list[tuple[Block, bytes]]:
    """One piece for a whole run of chunks, since each carries the columns' names and types."""
    blocks: list[Block] = []
    batches = []
    for chunk in chunks:
        batch = chunk.batch
        block = row_encoder.encode(batch, chunk.first_row)
        drawn = np.flatnonzero(is_drawn(block, rates, row_encoder.folds.seed))
        if len(drawn) or not blocks:
            blocks.append(block[drawn])
            batches.append(planned.condense(batch.select(planned.names).take(drawn)))
    return [(Block.concatenate(blocks), to_bytes(pa.concat_batches(batches)))]


def _base_sample_rows(planned: FeatureEncoder, rows: NumberedRows) -> int:
    n_ngrams = sum(rows.survey.strings[name].n_ngrams for name in planned.text_names)
    stored = len(planned.features) + (rows.survey.n_nonzero + n_ngrams) / rows.n_rows
    row_bytes = 12 * stored if planned.sparse else 8 * planned.width
    # A power of two, so that one column more or less seldom changes the sample.
    return min(BASE_SAMPLE_ROWS, 2 ** int(np.log2(max(BASE_SAMPLE_BYTES / max(row_bytes, 1), 64))))


def _check_features(encoder: FeatureEncoder, left_out: dict[str, str]) -> None:
    if not encoder.width:
        reasons = "".join(f" {name!r}: {why}." for name, why in left_out.items())
        raise InputError(f"No column is left to use as a feature.{reasons} Name the features.")
