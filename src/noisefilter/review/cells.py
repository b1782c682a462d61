"""Any value of a row as one short line."""

import numpy as np
import pandas as pd

from noisefilter.display import shorten


def cell_text(value: object, length: int = 60) -> str:
    if isinstance(value, dict) and list(value) == ["type", "size", "indices", "values"]:
        if value["type"] == 0:
            return _sparse_text(value["indices"], value["values"], length)
        value = value["values"]
    if hasattr(value, "tocsr"):
        row = value.reshape(1, -1).tocsr()  # type: ignore[attr-defined]
        return _sparse_text(row.indices, row.data, length)
    if isinstance(value, list | np.ndarray):
        return shorten(", ".join(map(cell_text, value[:20])), length)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return f"{value:.6g}" if isinstance(value, float | np.floating) else shorten(value, length)


def _sparse_text(indices: np.ndarray, values: np.ndarray, length: int) -> str:
    pairs = zip(indices[:12], values, strict=False)
    return shorten(" ".join(f"[{index}]={number:.6g}" for index, number in pairs), length)
