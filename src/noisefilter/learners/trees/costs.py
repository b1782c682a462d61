"""How misclassification costs and priors shape a bootstrap."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from noisefilter.errors import InputError


def class_shares(
    classes: list[Any],
    counts: np.ndarray,
    prior: Mapping[Any, float] | None,
    cost: Mapping[Any, Any] | None,
) -> np.ndarray | None:
    """Each class's share of the draws: its prior times the sum of its row of costs."""
    if prior is None and cost is None:
        return None
    number = {label: at for at, label in enumerate(classes)}
    shares = counts.astype(float)
    if prior is not None:
        given = dict(_entries("prior", prior, number))
        if absent := [label for label in classes if number[label] not in given]:
            raise InputError(f"prior must name every label; it lacks {absent[0]!r}.")
        shares = np.array([_amount("prior", given[at]) for at in range(len(classes))])
    row_sums = np.full(len(classes), len(classes) - 1.0)
    for truth, row in _entries("cost", _nested(cost or {}), number):
        for predicted, amount in _entries("cost", row, number):
            row_sums[truth] += _amount("cost", amount) - (predicted != truth)
    shares = shares * row_sums
    if not shares.any():
        raise InputError("prior and cost leave no class with any weight.")
    return shares / shares.sum()


def _nested(cost: Any) -> Any:
    """`{(truth, predicted): cost}` says the same as `{truth: {predicted: cost}}`."""
    if not isinstance(cost, Mapping) or not all(isinstance(key, tuple) for key in cost):
        return cost
    rows: dict[Any, dict[Any, float]] = {}
    for (truth, predicted), amount in cost.items():
        rows.setdefault(truth, {})[predicted] = amount
    return rows


def _entries(name: str, by_label: Any, number: dict[Any, int]) -> list[tuple[int, Any]]:
    if not isinstance(by_label, Mapping):
        form = "{truth: {predicted: cost}}" if name == "cost" else "{label: probability}"
        raise InputError(f"{name} must have the form {form}; got {by_label!r:.80}.")
    for label in by_label:
        if label not in number:
            raise InputError(f"{name} names {label!r}, but the labels are {list(number)!r:.200}.")
    return [(number[label], value) for label, value in by_label.items()]


def _amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"Each {name} must be a finite number of at least 0; got {value!r}.")
    return float(value)
