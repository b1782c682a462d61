"""What `run` returns: the verdicts, and the filter as it was fitted."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from noisefilter import storage
from noisefilter.engines.protocol import Engine
from noisefilter.errors import InputError, check_count
from noisefilter.pipeline.fitting import Fit
from noisefilter.pipeline.new_rows import NewRows
from noisefilter.pipeline.run import Filtered, Findings, ReviewInputs, filter_rows
from noisefilter.report import N_SUSPECTS, check_installed, render
from noisefilter.summarize import summarize, summarize_new_rows
from noisefilter.summary import Summary

if TYPE_CHECKING:
    import pandas as pd


class _Held(NamedTuple):
    """What a result lets go of when it is released."""

    filtered: Filtered
    review_inputs: Callable[[], ReviewInputs]
    summarize: Callable[[], Summary]


class Result:
    """The verdicts on some data. Rows come back in the kind of container that went in.

    On Spark it holds cached rows and broadcasts, until `unpersist()` or the end of a `with` block.
    """

    def __init__(self, held: _Held, fitted: FittedFilter | str) -> None:
        self.label: Hashable = held.filtered.rows.label
        self._held: _Held | None = held
        self._fitted = fitted
        self._views: dict[str, Any] = {}

    @classmethod
    def of_training_rows(cls, method: str, findings: Findings) -> Result:
        summary, fit, filtered = summarize(method, findings), findings.fit, findings.filtered
        fitted = fit.ensemble.unkept or FittedFilter(
            method,
            fit,
            findings.protection.guarded,
            summary.disputed_share,
            summary.no_rate_because,
        )
        result = cls(_Held(filtered, lambda: findings.review_inputs, lambda: summary), fitted)
        result.summary = summary
        return result

    @cached_property
    def summary(self) -> Summary:
        """Counts, estimates and warnings. For a fitted filter on Spark, they cost a pass."""
        return self._rows.summarize()

    @property
    def clean(self) -> Any:
        """The rows to keep, untouched."""
        return self._view("clean", self._rows.filtered.clean.untouched)

    @property
    def noisy(self) -> Any:
        """The rest, untouched."""
        return self._view("noisy", self._rows.filtered.noisy.untouched)

    @property
    def scored(self) -> Any:
        """Every row with its `Verdict`: three more columns, or `(element, verdict)` in an RDD."""
        return self._view("scored", self._rows.filtered.rows.scored)

    @property
    def relabeled(self) -> Any:
        """Every row, the noisy ones under their suggested label."""
        return self._view("relabeled", self._rows.filtered.rows.relabeled)

    @property
    def fitted(self) -> FittedFilter:
        """The trained filter, which judges new rows. It stays usable after `unpersist()`."""
        if isinstance(self._fitted, str):
            raise InputError(
                f"{self._fitted} stays spread over the training rows, and cannot be kept for new "
                "ones. Use NoiseFilter, or give NearestNeighbors a max_samples."
            )
        return self._fitted

    def most_suspect(self, n: int = 20) -> pd.DataFrame:
        """The `n` unchecked rows of `scored` with the highest noise scores, as a pandas DataFrame.

        Further columns give the best other label, what each learner thinks, and similar rows.
        """
        from noisefilter.review.tables import most_suspect

        check_count("n", n, 1)
        with self._engine.stage("finding the most suspect rows"):
            return most_suspect(self._rows.review_inputs(), n)

    def to_review(self, n: int = 100) -> pd.DataFrame:
        """A sheet of the `n` rows that would teach the filter most, as a pandas DataFrame.

        Put the right label of each into `checked_label`, also where the given one is right, and
        pass the sheet to `run` as `checked`.
        """
        from noisefilter.review.tables import review_sheet

        check_count("n", n, 1)
        with self._engine.stage("drawing rows to review"):
            return review_sheet(self._rows.review_inputs(), n)

    def count_against(self, truth: Hashable) -> tuple[int, int, int]:
        """How many rows are flagged, have a label other than `truth`, and both."""
        with self._engine.stage("comparing with the true labels"):
            return self._rows.filtered.rows.count_against(truth)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page. It needs the `report` extra."""
        check_installed()
        page = render(self.summary, self.most_suspect(N_SUSPECTS), self.label)
        Path(path).write_text(page, encoding="utf-8")

    def unpersist(self) -> None:
        """Free what Spark holds for this result. Only `summary` and `fitted` stay usable."""
        if self._held:
            self._engine.release()
        self._held, self._views = None, {}

    def evict(self) -> None:
        """Free the executors' memory but stay usable, at the price of judging the rows again."""
        self._engine.evict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.unpersist()

    def __repr__(self) -> str:
        return f"<Result: {self.summary.headline}>" if "summary" in vars(self) else "<Result>"

    @property
    def _rows(self) -> _Held:
        if self._held is None:
            raise RuntimeError("This result was released. Use its rows before that, or run again.")
        return self._held

    @property
    def _engine(self) -> Engine:
        return self._rows.filtered.rows.container.engine

    def _view(self, name: str, build: Callable[[], Any]) -> Any:
        if name not in self._views:
            self._views[name] = build()
        return self._views[name]


@storage.stored("FittedFilter")
@dataclass(frozen=True, repr=False, eq=False)
class FittedFilter:
    """A filter with its trained learners and its noise model, from `Result.fitted` or `load`."""

    method: str
    fit: Fit
    guarded: np.ndarray
    """The classes that were protected in training, and so are in new rows."""
    disputed_share: float
    no_rate_because: str | None
    read_options: list[list[Any]] = field(default_factory=list)
    """Names and values that the command settled for its input, such as the decimal mark."""

    @property
    def label(self) -> str:
        """The name of the label column."""
        return self.fit.row_encoder.label

    @property
    def features(self) -> list[str]:
        """The names of the columns that it learnt from."""
        return self.fit.encoder.names

    def run(self, data: Any, label: Any = None, *, group: Any = None, source: Any = None) -> Result:
        """Judge new rows, with no training. They need the features that the training rows had.

        `label`, `group` and `source` are as in `EnsembleFilter.run`. Left out, they are the
        columns that had those parts in training.
        """
        new = NewRows.open(data, self.fit, self.guarded, label=label, group=group, source=source)
        summary = partial(
            summarize_new_rows, self.method, new, self.disputed_share, self.no_rate_because
        )
        return Result(_Held(filter_rows(new.rows), new.review_inputs, summary), self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, whole or not at all, for `load`."""
        storage.write(path, replace(self, fit=self.fit.with_named_vote()))

    def __repr__(self) -> str:
        return f"<Fitted {self.method}: {', '.join(self.fit.ensemble.names)}>"
