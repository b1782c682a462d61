"""The numbered rows as learners get them: numeric blocks, and bounded samples of those."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from noisefilter.arrow_bytes import from_bytes, to_bytes
from noisefilter.data.block import Block
from noisefilter.data.checks import Checks
from noisefilter.data.chunk import Chunk
from noisefilter.data.encoder import FeatureEncoder
from noisefilter.data.features.category import CategoryFeature, ValueCounts
from noisefilter.data.folds import Folds
from noisefilter.data.numbering import NumberedRows
from noisefilter.data.row_hashes import n_repeated
from noisefilter.data.rows import RowEncoder, encode_block
from noisefilter.data.sampling import (
    RARE_SHARE,
    CategorySizes,
    RareFlags,
    Rates,
    Sample,
    rows_that_fit,
)
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Dataset, Engine, Shared
from noisefilter.errors import InputError

LOOKS_LIKE_AN_ID = "looks like an id"
SMALL_CLASS_ROWS = 50
BASE_SAMPLE_ROWS = 32_768
BASE_SAMPLE_BYTES = 32 << 20
MAX_COUNTED_VALUES, MAX_COUNTED_IN_ALL = 1 << 17, 1 << 21
"""Of categories: in one column, and in all of them."""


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
    base_rates: Rates
    base_columns: pa.RecordBatch
    """Its features, condensed but not yet encoded."""
    category_sizes: dict[str, np.ndarray]
    """The rows under each code, by column. Empty where the base sample holds all rows."""
    own_blocks: Dataset[Block] | None = None
    reused: dict[Any, Any] = field(default_factory=dict)
    """What one learner worked out and the next may want. It is cleared after training."""

    @classmethod
    def of(cls, rows: NumberedRows, folds: Folds) -> TrainingSet:
        engine, roles = rows.engine, rows.roles
        classes, counts = rows.survey.classes(roles)
        counts = rows.checks.value.recount(counts)
        row_encoder = RowEncoder.of(roles, classes, folds)
        planned = FeatureEncoder.planned(roles, rows.survey, rows.n_rows)
        _check_features(planned, roles.left_out)
        folds.check_enough(rows)
        rates = Rates.of(counts, _base_sample_rows(planned, rows))
        with engine.stage("sampling the features"):
            draw = partial(_draw_base, row_encoder, rows.checks, planned, rates)
            drawn, counted = rows.chunks.aggregate(draw, _Drawn.merge)
        sample = Block.concatenate([block for block, _ in drawn])
        in_order = np.argsort(sample.row)
        condensed = pa.concat_batches([from_bytes(packed) for _, packed in drawn]).take(in_order)
        ids = [] if roles.named else planned.ids(condensed)
        encoder, sizes = _with_all_categories(planned.without(ids).fitted(condensed), counted)
        left_out = roles.left_out | dict.fromkeys(ids, LOOKS_LIKE_AN_ID)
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
            category_sizes=sizes,
        )

    def without(self, reasons: dict[str, str]) -> TrainingSet:
        """The same rows, with these columns no longer among the features."""
        encoder = self.encoder.without(reasons)
        sample = self.base_sample.with_features(encoder.encode(self.base_columns))
        left_out = self.left_out | reasons
        reused = self.reused.setdefault(("without", *reasons), {})
        return replace(self, encoder=encoder, left_out=left_out, base_sample=sample, reused=reused)

    @cached_property
    def blocks(self) -> Dataset[Block]:
        if self.own_blocks is not None:
            return self.own_blocks
        encoders, checks = self.engine.share((self.row_encoder, self.encoder)), self.rows.checks
        blocks = self.rows.chunks.map(lambda chunk: encode_block(*encoders.value, chunk))
        return blocks.map(lambda block: checks.value.as_checked(block))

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

    @cached_property
    def grouped(self) -> bool:
        """Whether rows share units, as a group or as copies."""
        return self.row_encoder.group is not None or n_repeated(self.base_sample.unit) > 0

    @property
    def needs_all_folds(self) -> bool:
        """Whether a model that passed over a fold might miss all rows of some kind."""
        return self.row_encoder.group is not None or self.class_counts.min() < SMALL_CLASS_ROWS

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
        rates = Rates.of(self.class_counts, min(max_rows, rows_that_fit(row_bytes)))
        return Sample(self._draw(view, rates, CategorySizes({}))[0], 1 / rates.by_class)

    def training_sample(
        self, view: Callable[[Block], Any], max_rows: int, row_bytes: float, keep: bool = False
    ) -> Sample:
        """As `sample`, but with more rows of rare categories, which the weights do not undo.

        If it is kept, a later one of the same view that it holds is taken from it, with no pass.
        """
        sizes = self._sizes()
        room = rows_that_fit(row_bytes) / (1 + RARE_SHARE * bool(len(sizes.sizes)))
        rates = Rates.of(self.class_counts, min(max_rows, int(room)), sizes)
        kept_view, kept_rates, block, rarest = self.reused.get("sample", [None] * 4)
        if kept_view is view and rates.within(kept_rates):
            block = block[rates.draws(block, self.folds.seed, rarest)]
        else:
            block, rarest = self._draw(view, rates, sizes)
            if keep:
                self.reused["sample"] = view, rates, block, rarest
        return self.distinct(Sample(block, 1 / rates.by_class))

    def distinct(self, sample: Sample) -> Sample:
        return sample.without_copies() if self.row_encoder.copies else sample

    def blocks_holding(self, rates: Rates | None = None) -> Dataset[Block]:
        """Blocks with that sample of the labelled rows, or all. The base sample needs no job."""
        if not (rates or Rates(np.ones(self.n_classes))).within(self.base_rates):
            return self.blocks
        local, sample = LocalEngine(), self.base_sample
        return local.spread(list(sample.pieces(local.rows_a_core(len(sample)))))

    def with_seed(self, seed: int) -> TrainingSet:
        return self if seed == self.seed else replace(self, seed=seed, own_blocks=self.blocks)

    def with_blocks(self, blocks: Dataset[Block]) -> TrainingSet:
        """Every sample is then drawn from these, and none from the base sample."""
        return replace(self, own_blocks=blocks, base_rates=Rates(np.zeros(self.n_classes)))

    def _sizes(self) -> CategorySizes:
        encoder, known = self.encoder, self.category_sizes
        by_column = {span.start: known[f.name] for f, span in encoder.spans() if f.name in known}
        if encoder.sparse or len(self.base_sample) == self.n_labelled:
            return CategorySizes(by_column)
        rates = Rates.of(self.class_counts, len(self.base_sample))
        flags = RareFlags.among(self.base_sample, rates, encoder.category_counts())
        return CategorySizes(by_column, flags)

    def _draw(
        self, view: Callable[[Block], Any], rates: Rates, sizes: CategorySizes
    ) -> tuple[Block, np.ndarray]:
        """The rows, and the size of each one's smallest category."""
        needs_job = not rates.within(self.base_rates)
        engine = self.engine if needs_job and sizes.by_column else LocalEngine()
        shared = engine.share(sizes)
        draw = partial(_draw_sample, view, rates, shared, self.folds.seed)
        parts = filter(None, self.blocks_holding(rates).map(draw).collect())
        engine.release(shared)
        blocks, rarest = zip(*sorted(parts, key=lambda part: part[0].row[0]), strict=True)
        return Block.concatenate(blocks), np.concatenate(rarest)


class _Drawn(NamedTuple):
    pieces: list[tuple[Block, bytes]]
    counted: dict[str, ValueCounts]

    def merge(self, other: _Drawn) -> _Drawn:
        counted = {name: own.merge(other.counted[name]) for name, own in self.counted.items()}
        return _Drawn(self.pieces + other.pieces, counted or other.counted)


def _draw_sample(
    view: Callable[[Block], Any], rates: Rates, sizes: Shared[Any], seed: int, block: Block
) -> tuple[Block, np.ndarray] | None:
    rarest = sizes.value.rarest(block)
    drawn = block[is_drawn := rates.draws(block, seed, rarest)]
    return (drawn.with_features(view(drawn)), rarest[is_drawn]) if len(drawn) else None


def _draw_base(
    row_encoder: RowEncoder,
    checks: Shared[Checks],
    planned: FeatureEncoder,
    rates: Rates,
    chunks: Iterator[Chunk],
) -> _Drawn:
    """One piece for a whole run of chunks, since each carries the columns' names and types."""
    blocks: list[Block] = []
    batches, found = [], _Drawn([], {})
    for chunk in chunks:
        batch = chunk.batch
        block = checks.value.as_checked(row_encoder.encode(batch, chunk.first_row))
        drawn = np.flatnonzero(rates.draws(block, row_encoder.folds.seed))
        if len(drawn) or not blocks:
            blocks.append(block[drawn])
            batches.append(planned.condense(batch.select(planned.names).take(drawn)))
        if (rates.by_class < 1).any():
            found = found.merge(_Drawn([], _count_categories(planned, batch)))
    piece = Block.concatenate(blocks), to_bytes(pa.concat_batches(batches))
    return _Drawn([piece], found.counted)


def _count_categories(planned: FeatureEncoder, batch: pa.RecordBatch) -> dict[str, ValueCounts]:
    features = [feature for feature in planned.features if isinstance(feature, CategoryFeature)]
    limit = min(MAX_COUNTED_VALUES, MAX_COUNTED_IN_ALL // max(len(features), 1))
    return {f.name: ValueCounts.of(f.condense(batch[f.name], False), limit) for f in features}


def _with_all_categories(
    encoder: FeatureEncoder, counted: dict[str, ValueCounts]
) -> tuple[FeatureEncoder, dict[str, np.ndarray]]:
    """Where the base sample holds all rows nothing was counted, and nothing is missing."""
    features, sizes = [], {}
    for feature in encoder.features:
        if isinstance(feature, CategoryFeature) and feature.name in counted:
            feature = feature.completed(counted[feature.name])
            known = counted[feature.name].count_of(feature.categories)
            sizes[feature.name] = np.append(known, np.inf).astype(np.float32)
        features.append(feature)
    return replace(encoder, features=features), sizes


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
