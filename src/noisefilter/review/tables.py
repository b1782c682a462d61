"""The review sheet and the list of suspects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from noisefilter.data.checks import Checks
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import check_absent, is_bookkeeping
from noisefilter.data.row_keys import RowHasher, RowKey
from noisefilter.display import shorten
from noisefilter.engines.protocol import Shared
from noisefilter.errors import InputError
from noisefilter.names import (
    BEST_OTHER,
    CHANCE,
    CHECKED_LABEL,
    OPINIONS,
    ROW_KEY,
    SIMILAR,
    Verdict,
)
from noisefilter.pipeline.checking import row_hasher
from noisefilter.pipeline.judging import Verdicts
from noisefilter.pipeline.run import ReviewInputs
from noisefilter.review.reasons import Opinions, describe_rows
from noisefilter.review.similar import similar_rows
from noisefilter.scoring.checks.calibration import Scored, best_other
from noisefilter.scoring.checks.sample import chance_of_pick, priority

REASONS = BEST_OTHER, OPINIONS, SIMILAR, ROW_KEY


def most_suspect(inputs: ReviewInputs, n: int) -> pd.DataFrame:
    check_absent(Verdict._fields, inputs.rows.container.names)
    chosen = _highest_unchecked(inputs, n, lambda verdicts: verdicts.score)
    table = _Table.of(inputs, chosen)
    # A column of the user's own keeps its name.
    reasons = {name: cells for name, cells in table.reasons.items() if name not in table.own}
    suggested = _labels(inputs, table.own, chosen.suggested)
    verdict = Verdict(chosen.is_noise, chosen.score, suggested)  # type: ignore[arg-type]
    return table.own.assign(**verdict._asdict(), **reasons)


def review_sheet(inputs: ReviewInputs, n: int) -> pd.DataFrame:
    check_absent([*REASONS, CHANCE], inputs.rows.container.names)
    rank = partial(_priority, inputs.fit.row_encoder.folds.seed, inputs.n_calibrating)
    drawn = _highest_unchecked(inputs, n + 1, rank)
    chosen = drawn.take(np.arange(min(n, len(drawn.row))))
    if not len(chosen.row):
        raise InputError("No row is left to review: every one with a label has been checked.")
    chance = chance_of_pick(chosen.score, rank(drawn)[n]) if len(drawn.row) > n else 1.0
    table, label = _Table.of(inputs, chosen), inputs.rows.label
    stale = {inputs.roles.checked, CHECKED_LABEL, *Verdict._fields}
    own = [name for name in table.own if not (name in stale or is_bookkeeping(name))]
    added = {
        CHECKED_LABEL: pd.Series([None] * len(chosen.row), table.own.index, object),
        "noise_score": chosen.score,
        CHANCE: chance,
    }
    order = [ROW_KEY, label, BEST_OTHER, CHECKED_LABEL, *own, "noise_score", OPINIONS, SIMILAR]
    sheet = table.own.assign(**added, **table.reasons)
    return sheet[list(dict.fromkeys([*order, CHANCE]))].copy()


@dataclass(frozen=True)
class _Table:
    own: pd.DataFrame
    reasons: dict[str, Any]

    @classmethod
    def of(cls, inputs: ReviewInputs, chosen: Verdicts) -> _Table:
        rows, data, ensemble = inputs.rows, inputs.data, inputs.ensemble.value
        if not len(chosen.row):
            return cls(rows.to_pandas(chosen.row), {name: [] for name in REASONS})
        opinions = Opinions.of(chosen.row, inputs.blocks, inputs.ensemble)
        evidence = np.stack([opinions.proba[index] for index in ensemble.scoring], axis=1)
        scored = Scored.of(opinions.block, evidence, (chosen.score, chosen.suggested), None)
        classes, n = rows.classes.to_pylist(), len(chosen.row)
        if data is None or inputs.roles.probabilities:
            own, similar = rows.to_pandas(chosen.row), [""] * n
        else:
            near, labels = similar_rows(data, opinions.block)
            both = rows.to_pandas(np.concatenate([chosen.row, near.ravel()]))
            own, described = both.iloc[:n].copy(), iter(describe_rows(both.iloc[n:], data))
            similar = [
                "\n".join(f"{shorten(classes[label], 40)}: {next(described)}" for label in row)
                for row in labels
            ]
        reasons = (
            _labels(inputs, own, best_other(scored, inputs.fit.calibration)),
            opinions.in_words(ensemble.names, chosen.label, classes),
            similar,
            _row_keys(inputs, chosen.row),
        )
        return cls(own, dict(zip(REASONS, reasons, strict=True)))


def _labels(inputs: ReviewInputs, own: pd.DataFrame, numbers: np.ndarray) -> pd.Series:
    labels = pd.Series(inputs.rows.classes.take(numbers).to_pylist(), own.index, object)
    return labels.astype(own[inputs.rows.label].dtype) if inputs.rows.trained_on else labels


def _highest_unchecked(
    inputs: ReviewInputs, n: int, rank: Callable[[Verdicts], np.ndarray]
) -> Verdicts:
    return inputs.rows.highest(n, partial(_unless_checked, inputs.checks, rank))


def _unless_checked(
    checks: Shared[Checks], rank: Callable[[Verdicts], np.ndarray], verdicts: Verdicts
) -> np.ndarray:
    return np.where(checks.value.holds(verdicts.row), np.nan, rank(verdicts))


def _priority(seed: int, n_calibrating: int, verdicts: Verdicts) -> np.ndarray:
    return priority(verdicts.score, verdicts.row, seed, n_calibrating)


def _row_keys(inputs: ReviewInputs, rows: np.ndarray) -> list[str]:
    hasher = row_hasher(inputs.rows.container, inputs.roles)
    digest_of = dict(inputs.rows.pairs.map(partial(_digests, hasher, rows)).reduce(add))
    digests = np.array(list(digest_of.values()), np.uint64)
    n_equal = inputs.rows.pairs.map(partial(_count_equal, hasher, digests)).reduce(add)
    keys = (RowKey(digest_of[row], row) for row in rows.tolist())
    return [str(key if n_equal[key.digest] > 1 else RowKey(key.digest)) for key in keys]


def _digests(
    hasher: RowHasher, rows: np.ndarray, pair: tuple[Chunk, Verdicts]
) -> list[tuple[int, int]]:
    chunk, verdicts = pair
    if not (wanted := np.isin(verdicts.row, rows)).any():
        return []
    return list(zip(verdicts.row[wanted].tolist(), hasher(chunk)[wanted].tolist(), strict=True))


def _count_equal(
    hasher: RowHasher, digests: np.ndarray, pair: tuple[Chunk, Verdicts]
) -> Counter[int]:
    own = hasher(pair[0])
    return Counter(own[np.isin(own, digests)].tolist())
