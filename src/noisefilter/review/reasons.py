"""Why rows are doubted: what each learner thinks, and how similar rows are labelled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from noisefilter.data.block import Block
from noisefilter.data.training_set import LOOKS_LIKE_AN_ID, TrainingSet
from noisefilter.display import shorten
from noisefilter.engines.protocol import Dataset, Shared
from noisefilter.learners.base import RemotePredictor
from noisefilter.pipeline.ensemble import Ensemble
from noisefilter.review.cells import cell_text

MOST_SHOWN_COLUMNS = 4
TEXT_LENGTH = 120


@dataclass(frozen=True)
class Opinions:
    block: Block
    proba: dict[int, np.ndarray]
    """By the learner's index in the ensemble."""

    @classmethod
    def of(cls, rows: np.ndarray, blocks: Dataset[Block], ensemble: Shared[Ensemble]) -> Opinions:
        """In the order of `rows`."""
        parts = list(filter(None, blocks.map(partial(_ask, ensemble, rows)).collect()))
        block = Block.concatenate([part.block for part in parts])
        order = block.row.argsort()[rows.argsort().argsort()]
        proba = {at: np.concatenate([p.proba[at] for p in parts])[order] for at in parts[0].proba}
        return cls(block[order], proba)

    def in_words(self, names: Sequence[str], label: np.ndarray, classes: list[Any]) -> list[str]:
        """Such as "RandomForest: sport 81% (label 6%)"."""
        names = [*names, "forest of the noise score"]

        def words(name: str, proba: np.ndarray, own: int) -> str:
            best = int(proba.argmax())
            against = f" (label {proba[own]:.0%})" if own not in (best, -1) else ""
            return f"{name}: {shorten(classes[best], 40)} {proba[best]:.0%}{against}"

        return [
            "\n".join(words(names[index], said[at], own) for index, said in self.proba.items())
            for at, own in enumerate(label)
        ]


def _ask(shared: Shared[Ensemble], rows: np.ndarray, block: Block) -> Opinions | None:
    ensemble, block = shared.value, block[np.isin(block.row, rows)]
    if not len(block):
        return None
    at_hand = (
        index
        for index, predictor in enumerate(ensemble.predictors)
        if index in block.answers or not isinstance(predictor, RemotePredictor)
    )
    proba = {index: ensemble.predict(index, block) for index in at_hand}
    return Opinions(block.with_features(block.features), proba)


def describe_rows(rows: pd.DataFrame, data: TrainingSet) -> list[str]:
    """Each by its text if it has any, or else by its id and its first features."""
    columns = {str(name): values.tolist() for name, values in rows.items()}
    if text := data.encoder.text_names[:2]:
        cells = [[cell_text(v, TEXT_LENGTH // len(text)) for v in columns[name]] for name in text]
    else:
        ids = [name for name, why in data.left_out.items() if why == LOOKS_LIKE_AN_ID]
        cells = [
            [f"{shorten(name, 20)}={cell_text(value, 30)}" for value in columns[name]]
            for name in [*ids[:1], *data.encoder.names][:MOST_SHOWN_COLUMNS]
        ]
    return [", ".join(row) for row in zip(*cells, strict=True)]
