"""The numbered rows as learners get them: numeric blocks, and bounded samples of those."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.encoding.block import Block
from noisefilter.encoding.features import FeatureEncoder
from noisefilter.encoding.rows import RowEncoder
from noisefilter.engines.chunk import Chunk, from_bytes, to_bytes
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Dataset, Engine, Shared
from noisefilter.errors import InputError
from noisefilter.numbering import NumberedRows
from noisefilter.randomness import uniform

PILOT_ROWS = 32_768
PILOT_BYTES = 32 << 20
SAMPLE_BYTES = 128 << 20
"""The most that one sample brings to the driver."""
BYTES_BESIDE_FEATURES = 24


@dataclass(frozen=True)
class Sample:
    block: Block
    class_weight: np.ndarray
    """How many rows of each class one sampled row stands for."""


@dataclass(frozen=True)
class TrainingSet:
    engine: Engine
    blocks: Dataset[Block]
    encoder: FeatureEncoder
    classes: pa.Array
    class_counts: np.ndarray
    n_rows: int
    n_folds: int | None
    """None: learners train on all rows, and leave out the unit that they judge if they can."""
    grouped: bool
    seed: int
    pilot: Block
    """A small sample, from which bins and scales are taken."""
    pilot_rates: np.ndarray
    """The share of each class that it holds. It holds every smaller sample too."""

    @classmethod
    def of(cls, rows: NumberedRows, n_folds: int | None, seed: int) -> TrainingSet:
        engine, roles = rows.engine, rows.roles
        classes, counts = rows.survey.classes(roles)
        row_encoder = RowEncoder(roles, classes, rows.survey.listed_groups(), n_folds or 1, seed)
        planned = FeatureEncoder.planned(roles, rows.survey, rows.n_rows)
        _check_enough(rows, n_folds)
        rates = quotas(counts, _pilot_rows(planned, rows)) / counts
        with engine.stage("sampling the features"):
            drawn = rows.chunks.aggregate(partial(_draw_pilot, row_encoder, planned, rates), add)
        pilot = Block.concatenate([block for block, _ in drawn])
        in_order = np.argsort(pilot.row)
        condensed = pa.concat_batches([from_bytes(packed) for _, packed in drawn]).take(in_order)
        encoder = planned.fitted(condensed, drop_ids=not roles.named)
        _check_features(rows, encoder)
        pilot = pilot[in_order].with_features(encoder.encode(condensed))
        return cls(
            engine=engine,
            blocks=rows.chunks.map(partial(_encode, engine.share((row_encoder, encoder)))),
            encoder=encoder,
            classes=classes,
            class_counts=counts,
            n_rows=rows.n_rows,
            n_folds=n_folds,
            grouped=roles.group is not None,
            seed=seed,
            pilot=pilot,
            pilot_rates=rates,
        )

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
        draw = partial(_draw_sample, view, rates, self.seed)
        blocks = self.blocks_holding(rates).map(draw).collect()
        found = sorted((block for block in blocks if block), key=lambda block: block.row[0])
        return Sample(Block.concatenate(found), 1 / rates)

    def blocks_holding(self, rates: np.ndarray | float = 1) -> Dataset[Block]:
        """Blocks with at least that sample of the labelled rows. The pilot's need no job."""
        if (rates > self.pilot_rates).any():
            return self.blocks
        local = LocalEngine()
        return local.spread(list(self.pilot.pieces(max(-(-len(self.pilot) // local.cores), 512))))

    def with_blocks(self, blocks: Dataset[Block]) -> TrainingSet:
        return replace(self, blocks=blocks, pilot_rates=np.zeros(self.n_classes))


def rows_that_fit(row_bytes: float) -> int:
    return int(SAMPLE_BYTES // (row_bytes + BYTES_BESIDE_FEATURES))


def quotas(counts: np.ndarray, n_rows: float) -> np.ndarray:
    """Share about `n_rows` among classes by their size, but leave none with too few to learn."""
    if n_rows >= counts.sum():
        return counts.astype(float)
    floor = np.minimum(counts, max(0.1 * n_rows / len(counts), 1))
    proportional = np.maximum(counts * (n_rows / counts.sum()), floor)
    spare = proportional - floor
    return floor + spare * max(n_rows - floor.sum(), 0) / max(spare.sum(), 1)


def _is_drawn(block: Block, rates: np.ndarray, seed: int) -> np.ndarray:
    return uniform(block.row, seed, "sample") < np.append(rates, 0)[block.label]


def _draw_sample(
    view: Callable[[Block], Any], rates: np.ndarray, seed: int, block: Block
) -> Block | None:
    drawn = block[_is_drawn(block, rates, seed)]
    return drawn.with_features(view(drawn)) if len(drawn) else None


def _draw_pilot(
    row_encoder: RowEncoder, planned: FeatureEncoder, rates: np.ndarray, chunks: Iterator[Chunk]
) -> list[tuple[Block, bytes]]:
    """One piece for a whole run of chunks, since each carries the columns' names and types."""
    blocks: list[Block] = []
    batches = []
    for chunk in chunks:
        batch = chunk.batch
        block = row_encoder.encode(batch, chunk.position)
        drawn = np.flatnonzero(_is_drawn(block, rates, row_encoder.seed))
        if len(drawn) or not blocks:
            features = batch.select([feature.name for feature in planned.features])
            blocks.append(block[drawn])
            batches.append(planned.condense(features.take(drawn)))
    return [(Block.concatenate(blocks), to_bytes(pa.concat_batches(batches)))]


def _encode(encoders: Shared[tuple[RowEncoder, FeatureEncoder]], chunk: Chunk) -> Block:
    rows, features = encoders.value
    batch = chunk.batch
    block = rows.encode(batch, chunk.position)
    return block.with_features(features.encode(features.condense(batch)))


def _pilot_rows(planned: FeatureEncoder, rows: NumberedRows) -> int:
    stored = len(planned.features) + rows.survey.n_nonzero / rows.n_rows
    row_bytes = 12 * stored if planned.sparse else 8 * planned.width
    # A power of two, so that one column more or less seldom changes the sample.
    return min(PILOT_ROWS, 2 ** int(np.log2(max(PILOT_BYTES / max(row_bytes, 1), 64))))


def _check_enough(rows: NumberedRows, n_folds: int | None) -> None:
    if not rows.roles.features:
        _check_features(rows, FeatureEncoder([], sparse=False))
    groups = rows.survey.listed_groups()
    for count, what in (
        (rows.survey.labels.total(), "labelled rows"),
        (None if groups is None else len(groups), f"groups in {rows.roles.group!r}"),
    ):
        if count is not None and count < (n_folds or 2):
            needs = f"{n_folds} folds need {n_folds}" if n_folds else "holding one out needs 2"
            raise InputError(f"There are only {count} {what}, and {needs}.")


def _check_features(rows: NumberedRows, encoder: FeatureEncoder) -> None:
    if not encoder.width:
        reasons = "".join(f" {name!r}: {why}." for name, why in left_out(rows, encoder).items())
        raise InputError(f"No column is left to use as a feature.{reasons} Name the features.")


def left_out(rows: NumberedRows, encoder: FeatureEncoder) -> dict[str, str]:
    """The columns that were not used as features, each with the reason."""
    used = {feature.name for feature in encoder.features}
    ids = {str(name): "looks like an id" for name in rows.roles.features if str(name) not in used}
    return rows.roles.left_out | ids
