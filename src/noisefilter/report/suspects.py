"""The most suspect rows as short strings, for the page and for the terminal."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Number
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisefilter.display import shorten

_VERDICT = ("suggested_label", "noise_score", "is_noise")


class Column(NamedTuple):
    name: str
    cells: list[str]
    is_number: bool
    is_verdict: bool


def suspect_table(suspects: pd.DataFrame, label: Hashable, most_columns: int = 30) -> list[Column]:
    """The row, its label and its verdict first; then the first of the other columns."""
    columns = []
    # Rows from Spark have no index of their own, only their rank.
    if not suspects.index.equals(pd.RangeIndex(len(suspects))):
        rows = [shorten(row) for row in suspects.index]
        columns.append(Column(shorten(suspects.index.name or "index"), rows, True, True))
    columns += [
        Column(shorten(label), [shorten(v) for v in suspects[label]], False, True),
        Column("suggested", [shorten(v) for v in suspects["suggested_label"]], False, True),
        Column("score", [f"{score:.3f}" for score in suspects["noise_score"]], True, True),
        Column("verdict", ["noise" if v else "kept" for v in suspects["is_noise"]], False, True),
    ]
    others = [(name, cells) for name, cells in suspects.items() if name not in (label, *_VERDICT)]
    for name, cells in others[:most_columns]:
        values = cells.tolist()
        is_number = any(isinstance(value, Number) for value in values)
        columns.append(Column(shorten(name), [_cell(value) for value in values], is_number, False))
    return columns


def _cell(value: object) -> str:
    if isinstance(value, dict) and list(value) == ["type", "size", "indices", "values"]:
        if value["type"] == 0:
            pairs = zip(value["indices"][:12], value["values"], strict=False)
            return shorten(" ".join(f"[{index}]={number:.6g}" for index, number in pairs))
        value = value["values"]
    if isinstance(value, list | np.ndarray):
        return shorten(", ".join(map(_cell, value[:20])))
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return f"{value:.6g}" if isinstance(value, float) else shorten(value)
