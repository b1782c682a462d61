"""What `run` returns."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from noisefilter.engines.protocol import Engine
from noisefilter.errors import check_count
from noisefilter.pipeline.run import Findings
from noisefilter.report import N_SUSPECTS, check_installed, render
from noisefilter.summary import Summary

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """The verdicts on some data. Rows come back in the kind of container that went in.

    On Spark it holds cached rows and broadcasts, until `unpersist()` or the end of a `with` block.
    """

    def __init__(self, findings: Findings, summary: Summary) -> None:
        self.summary = summary
        self.label: Hashable = findings.rows.label
        self._held: Findings | None = findings
        self._views: dict[str, Any] = {}

    @property
    def clean(self) -> Any:
        """The rows to keep, untouched."""
        return self._view("clean", self._findings.clean.untouched)

    @property
    def noisy(self) -> Any:
        """The rest, untouched."""
        return self._view("noisy", self._findings.noisy.untouched)

    @property
    def scored(self) -> Any:
        """Every row with its `Verdict`: three more columns, or `(element, verdict)` in an RDD."""
        return self._view("scored", self._findings.rows.scored)

    @property
    def relabeled(self) -> Any:
        """Every row, the noisy ones under their suggested label."""
        return self._view("relabeled", self._findings.rows.relabeled)

    def most_suspect(self, n: int = 20) -> pd.DataFrame:
        """The `n` rows of `scored` with the highest noise scores, as a pandas DataFrame."""
        check_count("n", n, 1)
        rows = self._findings.rows
        with self._engine.stage("finding the most suspect rows"):
            return rows.to_pandas(rows.highest(n, attrgetter("score")))

    def count_against(self, truth: Hashable) -> tuple[int, int, int]:
        """How many rows are flagged, have a label other than `truth`, and both."""
        with self._engine.stage("comparing with the true labels"):
            return self._findings.rows.count_against(truth)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page. It needs the `report` extra."""
        check_installed()
        page = render(self.summary, self.most_suspect(N_SUSPECTS), self.label)
        Path(path).write_text(page, encoding="utf-8")

    def unpersist(self) -> None:
        """Free what Spark holds for this result. Only `summary` can be used afterwards."""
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
        return f"<Result: {self.summary.headline}>"

    @property
    def _findings(self) -> Findings:
        if self._held is None:
            raise RuntimeError("This result was released. Use its rows before that, or run again.")
        return self._held

    @property
    def _engine(self) -> Engine:
        return self._findings.rows.container.engine

    def _view(self, name: str, build: Callable[[], Any]) -> Any:
        if name not in self._views:
            self._views[name] = build()
        return self._views[name]
