"""Columns that were made from the label, and so would vouch for every wrong one."""

from __future__ import annotations

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.encoder import FeatureEncoder

MIN_ROWS, MIN_ROWS_IF_COARSER = 20, 200
"""In fewer, an honest column may follow the label by chance."""
SEARCHED_ROWS, MAX_LEVELS, MAX_PREDICTIVE_COLUMNS = 4_096, 64, 9
NEARLY_ALL = 0.06
"""The mistakes of a column that predicts nearly every label, against those of guessing."""


def scalar_columns(sample: Block, encoder: FeatureEncoder) -> dict[str, np.ndarray]:
    """The encoded values of each feature that is one number a row."""
    found = {feature.name: span.start for feature, span in encoder.spans() if len(span) == 1}
    if isinstance(sample.features, np.ndarray):  # views, where selecting them would copy
        return {name: sample.features[:, column] for name, column in found.items()}
    return dict(zip(found, sample.features[:, list(found.values())].toarray().T, strict=True))


def recoded_labels(sample: Block, encoder: FeatureEncoder) -> list[str]:
    """The features that the label settles, and ids that were given class by class."""
    probe = np.arange(0, len(sample), 1 + len(sample) // 256)
    return [
        name
        for name, values in scalar_columns(sample, encoder).items()
        if _follows_label(values[probe], sample.label[probe], strict=False)
        and _follows_label(values, sample.label, strict=True)
    ]


def _follows_label(values: np.ndarray, label: np.ndarray, strict: bool) -> bool:
    """Rows that fail this when it is not `strict` fail it among any others, which is quick."""
    known = values == values
    values, label = values[known], label[known]
    if len(values) < max(MIN_ROWS, len(known) / 2):
        return not strict
    order = np.lexsort((label, values))
    new_value, new_label = np.diff(values[order]) != 0, np.diff(label[order]) != 0
    n_classes = len(np.unique(label))
    if new_label.sum() >= n_classes:  # some class is not one run of values
        return False
    if not strict:
        return True
    if new_value.all():
        return (
            n_classes > 1 and bool((values % 1 == 0).all()) and len(values) >= MIN_ROWS_IF_COARSER
        )
    one_value_each = new_value.any() and not (new_value & ~new_label).any()
    one_to_one = new_value.sum() == n_classes - 1
    return bool(one_value_each and (one_to_one or len(values) >= MIN_ROWS_IF_COARSER))


def predictive_columns(sample: Block, encoder: FeatureEncoder) -> list[str]:
    """One column, or a few discrete ones, from which naive Bayes names nearly every label."""
    some = sample[:: 1 + len(sample) // SEARCHED_ROWS]
    label, n_classes = some.label, sample.label.max() + 1
    counts = np.bincount(label, minlength=n_classes)
    allowed, log_prior = NEARLY_ALL * (len(label) - counts.max()), np.log(counts + 1e-9)
    matrix = some.features if isinstance(some.features, np.ndarray) else None
    columns = scalar_columns(some, encoder)
    if matrix is not None and matrix.shape[1] <= 1_000:
        names = encoder.column_names(np.arange(matrix.shape[1]))
        columns = dict(zip(names, matrix.T, strict=True))

    def mistakes(log_odds: np.ndarray) -> int:
        return int(np.count_nonzero((log_prior + log_odds).argmax(axis=1) != label))

    discrete = []
    for name, values in columns.items():
        level, is_discrete = levels(values, max(MAX_LEVELS, min(4 * n_classes, 1_000)))
        table = _count(level, label, n_classes)
        n_wrong = len(label) - table.max(axis=1).sum()  # the fewest that it could make
        if n_wrong <= allowed and mistakes(_log_likelihood(level, label, counts)) <= allowed:
            return [name]
        if is_discrete and level.max() <= n_classes + 1:
            discrete.append((n_wrong, name, level))
    total, names = 0, []
    for _, name, level in sorted(discrete, key=lambda found: found[0])[:MAX_PREDICTIVE_COLUMNS]:
        total, names = total + _log_likelihood(level, label, counts), [*names, name]
        if mistakes(total) <= allowed:
            return names
    return []


def levels(values: np.ndarray, most: int) -> tuple[np.ndarray, bool]:
    """Each value's rank among the distinct ones (true), or else its quantile (false)."""
    distinct, counts = np.unique(values, return_counts=True)
    level = np.searchsorted(distinct, values)
    if len(distinct) <= most:
        return level, True
    return ((np.cumsum(counts) - counts) * most // len(values))[level], False


def _count(level: np.ndarray, label: np.ndarray, n_classes: int) -> np.ndarray:
    cells = np.bincount(level * n_classes + label, minlength=(level.max() + 1) * n_classes)
    return cells.reshape(-1, n_classes)


def _log_likelihood(level: np.ndarray, label: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Rows × classes, with each row's own label left out of the counts."""
    seen = _count(level, label, len(counts))[level].astype(np.float32)
    seen[np.arange(len(label)), label] -= 1
    return np.log((seen + 0.5 * counts / counts.max() + 1e-9) / (counts + 1))
