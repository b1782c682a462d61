"""What `run` returns."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TypeVar

import pyarrow as pa

from noisefilter.encoding.columns import check_absent
from noisefilter.engines.chunk import Chunk
from noisefilter.engines.protocol import Container, Dataset
from noisefilter.errors import check_count
from noisefilter.names import Verdict

if TYPE_CHECKING:
    import pandas as pd

    from noisefilter.jury import Verdicts
    from noisefilter.numbering import Rows
    from noisefilter.summary import Summary

    Judged = Dataset[tuple[Chunk, Verdicts]]

T = TypeVar("T")


class Result:
    """The verdicts on some data. Rows come back in the kind of container that went in.

    On Spark it holds cached rows and broadcasts, until `unpersist()` or the end of a `with` block.
    """

    def __init__(
        self,
        rows: Rows,
        judged: Judged,
        classes: pa.Array,
        summary: Summary,
    ) -> None:
        self.summary = summary
        self.label: Hashable = rows.roles.label
        self._held: tuple[Container, Judged] | None = rows.container, judged
        self._classes = classes
        self._views: dict[str, Any] = {}

    @property
    def clean(self) -> Any:
        """The rows to keep, untouched."""
        return self._view("clean", self._container.filter, lambda v: ~v.voted_out)

    @property
    def noisy(self) -> Any:
        """The rest, untouched."""
        return self._view("noisy", self._container.filter, lambda v: v.voted_out)

    @property
    def scored(self) -> Any:
        """Every row with its `Verdict`: three more columns, or `(element, verdict)` in an RDD."""
        container, classes = self._container, self._classes
        check_absent(Verdict._fields, container.names)
        types = pa.bool_(), pa.float64(), self.label
        return self._view(
            "scored",
            lambda values: container.annotate(values, Verdict, types),
            lambda v: [
                pa.array(v.voted_out),
                pa.array(v.score, mask=v.label < 0),
                classes.take(v.suggested),
            ],
        )

    @property
    def relabeled(self) -> Any:
        """Every row, the noisy ones under their suggested label."""
        container, classes = self._container, self._classes
        return self._view(
            "relabeled",
            lambda labels: container.relabel(labels, self.label, keep_true_label=False),
            lambda v: classes.take(pa.array(v.suggested, mask=~v.voted_out)),
        )

    def most_suspect(self, n: int = 20) -> pd.DataFrame:
        """The `n` rows of `scored` with the highest noise scores, as a pandas DataFrame."""
        check_count("n", n, 1)
        with self._container.engine.stage("finding the most suspect rows"):
            return self._container.most_suspect(self.scored, n)

    def count_against(self, truth: Hashable) -> tuple[int, int, int]:
        """How many rows are flagged, have a label other than `truth`, and both."""
        with self._container.engine.stage("comparing with the true labels"):
            return self._container.count_outcomes(self.scored, self.label, truth)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page. It needs the `report` extra."""
        from noisefilter.report import write_report

        write_report(self, path)

    def unpersist(self) -> None:
        """Free what Spark holds for this result. Only `summary` can be used afterwards."""
        if self._held:
            self._container.engine.release()
        self._held, self._views = None, {}

    def evict(self) -> None:
        """Free the executors' memory but stay usable, at the price of judging the rows again."""
        self._container.engine.evict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.unpersist()

    def __repr__(self) -> str:
        return f"<Result: {self.summary.headline}>"

    @property
    def _container(self) -> Container:
        if self._held is None:
            raise RuntimeError("This result was released. Use its rows before that, or run again.")
        return self._held[0]

    def _view(
        self,
        name: str,
        build: Callable[[Dataset[tuple[Chunk, T]]], Any],
        values: Callable[[Verdicts], T],
    ) -> Any:
        if self._held and name not in self._views:
            self._views[name] = build(self._held[1].map(lambda pair: (pair[0], values(pair[1]))))
        return self._views[name]
