"""Random forests and bagged trees: which rows each tree draws, and which fold it judges."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import ceil, isqrt
from typing import Any, ClassVar, Literal

import numpy as np

from noisefilter.data.sampling import quotas, rows_that_fit
from noisefilter.data.training_set import TrainingSet
from noisefilter.errors import InputError, check_count
from noisefilter.learners.bagging import BaggedEnsemble, Bags, with_bag_units
from noisefilter.learners.base import Learner, normalized
from noisefilter.learners.binning import MAX_BINS, Binner, binner_for
from noisefilter.learners.trees.builder import TreeSettings
from noisefilter.learners.trees.category_orders import CategoryOrders
from noisefilter.learners.trees.costs import class_shares
from noisefilter.learners.trees.grower import ForestGrower, order_of_member
from noisefilter.learners.trees.nodes import Trees
from noisefilter.storage import stored

MIN_POOL_ROWS = 600_000
"""The trees draw from one sample of at least this many rows, where they exist and fit."""


@stored("Forest")
@dataclass(frozen=True)
class Forest(BaggedEnsemble):
    trees: Trees
    orders: CategoryOrders = field(default_factory=lambda: CategoryOrders([], []))

    def add_scores(
        self, bins: np.ndarray, fold: int, members: np.ndarray, seen: np.ndarray, scores: np.ndarray
    ) -> None:
        if not self.orders.columns:
            return self.trees.add_shares(bins, members, seen, scores)
        bins, order = bins.copy(), order_of_member(self.judges)[members]
        for one in np.unique(order):
            ordered, alike = self.orders.apply(one, bins), order == one
            self.trees.add_shares(ordered, members[alike], seen[alike], scores)

    def probabilities(self, scores: np.ndarray, n_judges: np.ndarray) -> np.ndarray:
        return normalized(scores)


@dataclass(frozen=True)
class RandomForest(Learner):
    """Gini trees on binned features, each from its own bootstrap sample.

    Args:
        n_trees: How many trees judge a row. Out of bag, about a third of them do.
        max_depth: None for no limit.
        max_features: Tried at each split: "sqrt", a count, or None for all.
        max_samples: The most draws for a tree, or None for a full bootstrap.
        max_bins: For a continuous feature; a category always has a bin of its own.
        min_samples_leaf: Counted in draws.
        aggregation: Average the trees' "probability", or let each cast one "vote".
        cost: `{truth: {predicted: cost}}`, by label. A mistake that is not listed costs 1.
        prior: `{label: probability}`, in place of the classes' shares of the data.
    """

    n_trees: int = 100
    max_depth: int | None = 10
    max_features: Literal["sqrt"] | int | None = "sqrt"
    max_samples: int | None = 100_000
    max_bins: int = 32
    min_samples_leaf: int = 1
    aggregation: Literal["probability", "vote"] = "probability"
    cost: Mapping[Any, Any] | None = None
    prior: Mapping[Any, float] | None = None

    leaves_one_out = True
    bag_tag: ClassVar[str] = "RandomForest"
    """Seeds the bags, so that a change of the class's name changes no verdict."""

    def __post_init__(self) -> None:
        check_count("n_trees", self.n_trees, 1, 100_000)
        check_count("max_bins", self.max_bins, 2, MAX_BINS + 1)
        check_count("min_samples_leaf", self.min_samples_leaf, 1)
        for name in ("max_depth", "max_samples"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        if self.max_features not in ("sqrt", None):
            check_count('max_features, unless "sqrt" or None,', self.max_features, 1)
        if self.aggregation not in ("probability", "vote"):
            raise InputError(
                f'aggregation must be "probability" or "vote"; got {self.aggregation!r}.'
            )

    def fit(self, data: TrainingSet) -> Forest:
        shares = class_shares(data.classes.to_pylist(), data.class_counts, self.prior, self.cost)
        binner = binner_for(data, min(self.max_bins, MAX_BINS))
        n_features = len(binner.columns)
        pool = data.training_sample(binner, self._pool_rows(data, binner), binner.row_bytes)
        pool = replace(pool, block=with_bag_units(pool.block, data.folds))

        n_needed = np.inf if data.needs_all_folds else self.max_samples or np.inf
        judges = data.folds.held_out_by_member(self.n_trees, min(n_needed / len(pool.block), 1))
        share_seen = 1 - judges[:, 0].mean()
        available = share_seen * data.class_counts / pool.class_weight
        n_draws = min(self.max_samples or np.inf, available.sum())
        if shares is None:
            drawn = np.minimum(quotas(share_seen * data.class_counts, n_draws), available)
            class_weight = data.class_counts / drawn
        else:
            drawn, class_weight = shares * n_draws, np.ones(data.n_classes)
        bags = Bags.of(judges.shape[1], drawn / available, data.seed, self.bag_tag)

        n_tried = isqrt(n_features) if self.max_features == "sqrt" else self.max_features
        settings = TreeSettings(
            n_bins=binner.n_bins,
            n_tried=min(n_tried or n_features, n_features),
            max_depth=min(self.max_depth or 2**31, 2**31),
            min_leaf=int(self.min_samples_leaf),
            class_weight=class_weight,
        )
        grower = ForestGrower.of(binner, pool, bags, judges, settings)
        del pool  # up to a sample's bytes, which the broadcast is about to need
        trees = grower.grow_all(data.engine, ceil(n_draws))
        if self.aggregation == "vote":
            trees = trees.as_votes()
        return Forest(binner, bags, judges, data.grouped, trees, grower.orders)

    def _pool_rows(self, data: TrainingSet, binner: Binner) -> int:
        if self.max_samples is not None:
            return max(MIN_POOL_ROWS, 6 * self.max_samples)
        if data.n_labelled > (limit := rows_that_fit(binner.row_bytes)):
            raise InputError(
                f"A full bootstrap of {data.n_labelled:,} rows does not fit a task, which holds "
                f"{limit:,} rows of {len(binner.columns):,} features. Set max_samples to a number."
            )
        return data.n_labelled


@dataclass(frozen=True)
class BaggedTrees(RandomForest):
    """A forest of deep trees that try every feature at each split. See `RandomForest`."""

    max_depth: int | None = None
    max_features: Literal["sqrt"] | int | None = None
    max_bins: int = 128

    bag_tag = "BaggedTrees"
