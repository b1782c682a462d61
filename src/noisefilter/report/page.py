"""Choose what the page shows. Every list is cut short, so its size is bounded for any data."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from noisefilter.display import listed, shorten
from noisefilter.report.histogram import score_histogram
from noisefilter.report.suspects import suspect_table

if TYPE_CHECKING:
    from noisefilter.summary import Summary

_MOST_CLASSES = 30
_MOST_LEARNERS = 12
_MOST_NAMES = 40


def content(summary: Summary, suspects: pd.DataFrame, label: Hashable, name: str) -> dict[str, Any]:
    removed = np.array([count.removed for count in summary.classes])
    shown = np.sort(np.argsort(-removed, kind="stable")[:_MOST_CLASSES])
    classes = [summary.classes[i] for i in shown]
    matrix = summary.noise_matrix[np.ix_(shown, shown)]
    mistakes = matrix * (1 - np.eye(len(shown)))
    learners = list(summary.accuracy.items())[:_MOST_LEARNERS]
    columns = suspect_table(suspects, label)
    left_out = [f"{shorten(column)} ({why})" for column, why in summary.left_out.items()]
    return {
        "summary": summary,
        "name": name,
        "shorten": shorten,
        "notes": [shorten(note, 600) for note in summary.notes[:10]],
        "classes": classes,
        "top_share": max(count.removed / max(count.rows, 1) for count in classes) or 1,
        "matrix": matrix,
        # Shaded against the worst mistake; against the diagonal, all would look white.
        "shades": mistakes / max(mistakes.max(), 0.05),
        "histogram": score_histogram(summary.score_histogram),
        "learners": learners,
        "columns": columns,
        "n_suspects": len(suspects),
        "features": listed(summary.features, _MOST_NAMES),
        "left_out": listed(left_out, _MOST_NAMES, 100),
    }
