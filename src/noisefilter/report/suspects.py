"""The most suspect rows as short strings, for the page and for the terminal."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from numbers import Number
from typing import NamedTuple

import pandas as pd

from noisefilter.data.columns import is_bookkeeping
from noisefilter.display import shorten
from noisefilter.names import BEST_OTHER, OPINIONS, ROW_KEY, SIMILAR, Verdict
from noisefilter.review.cells import cell_text

TEXT_LENGTH = 320


class Column(NamedTuple):
    name: str
    cells: list[str]
    is_number: bool
    is_verdict: bool
    is_text: bool = False


def suspect_table(
    suspects: pd.DataFrame, label: Hashable, most_columns: int = 30, text: Collection[str] = ()
) -> list[Column]:
    """The row, its label and its verdict first; then the `text`, at length, and other columns."""
    columns = []
    # Rows from Spark have no index of their own, only their rank.
    if not suspects.index.equals(pd.RangeIndex(len(suspects))):
        rows = [shorten(row) for row in suspects.index]
        columns.append(Column(shorten(suspects.index.name or "index"), rows, True, True))
    columns += [
        Column(shorten(label), [shorten(v) for v in suspects[label]], False, True),
        Column("best other", [shorten(v) for v in suspects[BEST_OTHER]], False, True),
        Column("score", [f"{score:.3f}" for score in suspects["noise_score"]], True, True),
        Column("verdict", ["noise" if v else "kept" for v in suspects["is_noise"]], False, True),
    ]
    ours = label, *Verdict._fields, BEST_OTHER, OPINIONS, SIMILAR, ROW_KEY
    others = [name for name in suspects if not (name in ours or is_bookkeeping(name))]
    for name in sorted(others, key=lambda name: str(name) not in text)[:most_columns]:
        values, is_text = suspects[name].tolist(), str(name) in text
        cells = [cell_text(value, TEXT_LENGTH if is_text else 60) for value in values]
        is_number = any(isinstance(value, Number) for value in values)
        columns.append(Column(shorten(name), cells, is_number, False, is_text))
    return columns


def reason_lines(suspects: pd.DataFrame, most: int) -> list[list[list[str]]]:
    """For each row, the first lines of the learners' opinions and of the similar rows."""
    return [
        [[shorten(line, 200) for line in str(cell).split("\n")[:most] if line] for cell in row]
        for row in zip(suspects[OPINIONS], suspects[SIMILAR], strict=True)
    ]
