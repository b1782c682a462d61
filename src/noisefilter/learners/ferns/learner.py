"""Random ferns: counts that add up, so that one pass over the data trains every fold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import iadd

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.folds import Folds
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.protocol import Shared
from noisefilter.errors import InputError, check_count
from noisefilter.learners.bagging import BaggedEnsemble, Bags, batches, with_bag_units
from noisefilter.learners.base import Learner, softmax
from noisefilter.learners.binning import MAX_BINS, Binner, single_columns
from noisefilter.learners.ferns.kernels import Questions, add_counts, add_leaf_scores
from noisefilter.progress import log
from noisefilter.storage import stored

MAX_DEPTH = 16
MAX_FERN_BYTES = 256 << 20
SMOOTHING = 0.1
"""Made-up rows in a leaf, for each class."""
N_INDEPENDENT = 3.0
"""Gave the best held-out log loss over fifteen public tables."""


@stored("Ferns")
@dataclass(frozen=True)
class Ferns(BaggedEnsemble):
    questions: Questions
    leaf_scores: np.ndarray
    """Folds × ferns × leaves × classes: the log of how much likelier the leaf makes the class."""
    log_prior: np.ndarray
    n_independent: float
    """Ferns share features, so all of them together count as only this many independent ones."""

    def add_scores(
        self, bins: np.ndarray, fold: int, members: np.ndarray, seen: np.ndarray, scores: np.ndarray
    ) -> None:
        leaves = self.questions.leaves(bins, members)
        add_leaf_scores(leaves, members, (seen == 0).view(np.uint8), self.leaf_scores[fold], scores)

    def probabilities(self, scores: np.ndarray, n_judges: np.ndarray) -> np.ndarray:
        weight = np.minimum(self.n_independent / np.maximum(n_judges, 1), 1).astype(np.float32)
        return softmax(self.log_prior + scores * weight[:, None])


@dataclass(frozen=True)
class RandomFerns(Learner):
    """Each fern asks every row the same random yes/no questions, whose answers spell a leaf.

    Args:
        n_ferns: Out of bag, about a third of them judge a row.
        depth: Questions in a fern. Each one doubles the model: see `model_bytes`.
        categorical_features: `{feature index: number of values}` for categories that are coded as
            0, 1, 2... String columns are categorical anyway.
    """

    n_ferns: int = 200
    depth: int = 10
    categorical_features: Mapping[int, int] | None = None

    leaves_one_out = True

    def __post_init__(self) -> None:
        check_count("n_ferns", self.n_ferns, 1, 100_000)
        check_count("depth", self.depth, 1, MAX_DEPTH)
        for index, n_values in (self.categorical_features or {}).items():
            check_count("A categorical feature's index", index, 0)
            check_count(f"The number of values of feature {index}", n_values, 1, MAX_BINS)
        self._check_size(n_classes=2, n_folds=None)

    def model_bytes(self, n_classes: int, n_folds: int | None = None) -> int:
        """Four bytes for each fern, leaf and class; in a filter, that much for each fold."""
        return 4 * self.n_ferns * 2**self.depth * n_classes * (n_folds or 1)

    def fit(self, data: TrainingSet) -> Ferns:
        self._check_size(data.n_classes, data.n_folds)
        log.info(
            "the ferns will take %.1f MiB", self.model_bytes(data.n_classes, data.n_folds) / 2**20
        )
        categorical = self._categorical_columns(data)
        binner = Binner.fit(
            data.base_sample.features,
            MAX_BINS,
            categorical,
            few_codes=MAX_BINS,
            always=single_columns(data),
        )
        # The two bytes of a code are asked about as two more categories.
        is_categorical = np.ones(binner.row_bytes, bool)
        is_categorical[: len(binner.columns)] = np.isin(binner.columns, list(categorical))
        questions = Questions.draw(
            binner(data.base_sample), is_categorical, self.n_ferns, self.depth, data.seed
        )
        bags = Bags.of(self.n_ferns, np.ones(data.n_classes), data.seed, "RandomFerns")

        shape = data.n_folds or 1, self.n_ferns, 2**self.depth, data.n_classes
        shared = data.engine.share((binner, questions, bags))
        counts = data.blocks_holding().aggregate(partial(_count, shared, data.folds, shape), iadd)
        data.engine.release(shared)

        prior = (data.class_counts / data.n_labelled).astype(np.float32)
        return Ferns(
            binner=binner,
            bags=bags,
            judges=np.full(shape[:2], data.n_folds is not None),
            grouped=data.grouped,
            questions=questions,
            leaf_scores=_smoothed_scores(data.folds.training_sums(counts), prior),
            log_prior=np.log(prior),
            n_independent=N_INDEPENDENT,
        )

    def _check_size(self, n_classes: int, n_folds: int | None) -> None:
        if (size := self.model_bytes(n_classes, n_folds)) > MAX_FERN_BYTES:
            folds = f" in {n_folds} folds" if n_folds else ""
            raise InputError(
                f"{self.n_ferns:,} ferns of depth {self.depth} for {n_classes:,} classes{folds} "
                f"would take {size >> 20:,} MiB; the limit is {MAX_FERN_BYTES >> 20}. "
                "Lower depth or n_ferns."
            )

    def _categorical_columns(self, data: TrainingSet) -> dict[int, int]:
        declared = self.categorical_features or {}
        for index, n_values in declared.items():
            check_count("A categorical feature's index", index, 0, data.encoder.width - 1)
            column = data.base_sample.features[:, [index]]
            values = np.unique(column if isinstance(column, np.ndarray) else column.data)
            if len(odd := np.setdiff1d(values[values == values], np.arange(n_values))):
                raise InputError(
                    f"categorical_features gives feature {index} the values 0 to {n_values - 1}, "
                    f"but it holds {odd[0]:g}."
                )
        return {**declared, **data.encoder.category_counts()}


def _count(
    shared: Shared[tuple[Binner, Questions, Bags]],
    folds: Folds,
    shape: tuple[int, ...],
    blocks: Iterator[Block],
) -> np.ndarray:
    binner, questions, bags = shared.value
    counts = np.zeros(shape, np.uint32)
    for block in blocks:
        bins, unit = binner(block), with_bag_units(block, folds).unit
        for members in batches(np.arange(shape[1]), len(block)):
            drawn = bags.counts(members, unit, block.label)  # 0 for a row without a label
            add_counts(
                questions.leaves(bins, members), members, drawn, block.fold, block.label, counts
            )
    return counts


def _smoothed_scores(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The made-up rows are in the prior's proportions, so an empty leaf says nothing."""
    scores = counts.astype(np.float32)
    made_up = np.float32(SMOOTHING * len(prior))
    in_leaf = np.einsum("...c->...", scores)[..., None]
    scores /= prior
    scores += made_up
    scores /= in_leaf + made_up
    return np.log(scores, out=scores)
