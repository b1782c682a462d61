"""Choose what the page shows. Every list is cut short, so its size is bounded for any data."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from noisefilter.display import listed, shorten
from noisefilter.report.histogram import score_histogram
from noisefilter.report.suspects import reason_lines, suspect_table

if TYPE_CHECKING:
    from noisefilter.summary import Summary

_MOST_LINES = 12
"""In a table of classes, confusions, sources or learners."""
_LARGEST_MATRIX = 8
_MOST_NAMES = 40


def content(summary: Summary, suspects: pd.DataFrame, label: Hashable, name: str) -> dict[str, Any]:
    classes = summary.classes
    if len(classes) > _MOST_LINES:
        classes = sorted(classes, key=lambda count: -count.removed)[:_MOST_LINES]
    left_out = [f"{shorten(column)} ({why})" for column, why in summary.left_out.items()]
    return {
        "summary": summary,
        "name": name,
        "shorten": shorten,
        "notes": [shorten(note, 600) for note in summary.notes[:10]],
        "classes": classes,
        "top_share": max(count.removed / max(count.rows, 1) for count in classes) or 1,
        "shades": _shades(summary.noise_matrix) if len(classes) <= _LARGEST_MATRIX else None,
        "confusions": summary.confusions[:_MOST_LINES],
        "sources": summary.sources[:_MOST_LINES],
        "histogram": score_histogram(summary.score_histogram),
        "learners": list(summary.accuracy.items())[:_MOST_LINES],
        "columns": suspect_table(suspects, label, text=summary.text[:2]),
        "reasons": reason_lines(suspects, 4),
        "features": listed(summary.features, _MOST_NAMES),
        "text": listed(summary.text, _MOST_NAMES),
        "left_out": listed(left_out, _MOST_NAMES, 100),
    }


def _shades(matrix: np.ndarray) -> np.ndarray:
    """Against the worst mistake; against the diagonal, all would look white."""
    mistakes = matrix * (1 - np.eye(len(matrix)))
    return mistakes / max(mistakes.max(), 0.05)
