"""What a run found, in numbers that do not grow with the rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

import numpy as np

from noisefilter.display import listed, shorten

MAX_SHOWN = 30
MAX_SHOWN_SOURCES = 5


class ClassCount(NamedTuple):
    label: Any
    rows: int
    removed: int
    protected: bool


class Confusion(NamedTuple):
    label: Any
    suggested_label: Any
    rows: int


class SourceCount(NamedTuple):
    source: Any
    rows: int
    flagged: int
    noise_rate: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Summary:
    """Counts, estimates and warnings. It prints, renders in a notebook, and has `to_dict`."""

    method: str
    n_rows: int
    n_clean: int
    n_noisy: int
    n_unlabeled: int
    classes: list[ClassCount]
    noise_rate: float
    """The share of the labels for which there is evidence of noise. More may be wrong.

    With a `noise_range`, it is an estimate of all that are wrong.
    """
    noise_range: tuple[float, float] | None = None
    """A 95% interval for the share of wrong labels, where a fair sample of rows was checked."""
    n_checked: int = 0
    disputed_share: float
    """The share of the labels to which the learners prefer another class."""
    no_rate_because: str | None = None
    """Why `noise_rate` says nothing about this table, where that is so."""
    noise_matrix: np.ndarray
    """True class × given label: the estimated probability of the label."""
    confusions: list[Confusion] = field(default_factory=list)
    """The flagged rows by their label and the suggested one, for the commonest pairs."""
    accuracy: dict[str, float]
    """How often each learner, out of fold, names the given label."""
    guessing_accuracy: float
    """That of always naming the commonest label."""
    agreement: np.ndarray
    """Learners × learners: the share of rows on which the two predict alike."""
    score_histogram: np.ndarray
    features: list[str]
    text: list[str] = field(default_factory=list)
    """The features that were read as free text."""
    left_out: dict[str, str] = field(default_factory=dict)
    n_copies: int | None = None
    """Rows that repeat another row. None where copies were not looked for."""
    n_conflicting: int | None = None
    """Rows that have a copy under another label."""
    sources: list[SourceCount] = field(default_factory=list)
    """The noisiest first."""
    unknown_labels: dict[Any, int] = field(default_factory=dict)
    """From a fitted filter: the rows under each label that it had never seen, for up to 100."""
    neighbor_recall: float | None = None
    """The share of true neighbours found, where the search was by cells."""
    notes: list[str]
    """Warnings and remarks, the gravest first."""

    @property
    def headline(self) -> str:
        """The first line of the printed summary."""
        flagged = (
            f"{self.method} flagged {self.n_noisy:,} of {self.n_rows:,} rows "
            f"({self.n_noisy / self.n_rows:.1%}). The learners dispute {self.disputed_share:.1%} "
            "of the labels"
        )
        if self.noise_range:
            low, high = self.noise_range
            return (
                f"{flagged}. By {self.n_checked:,} checked rows, {self.noise_rate:.1%} are wrong "
                f"(95% range: {low:.1%} to {high:.1%})."
            )
        if self.no_rate_because:
            return f"{flagged}. How many are wrong cannot be told: {self.no_rate_because}."
        return f"{flagged}, and there is evidence of noise in {self.noise_rate:.1%}."

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        plain = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}
        return plain | {
            "classes": [c._replace(label=_jsonable(c.label))._asdict() for c in self.classes],
            "sources": [s._replace(source=_jsonable(s.source))._asdict() for s in self.sources],
            "confusions": [Confusion._make(map(_jsonable, c))._asdict() for c in self.confusions],
            "noise_range": self.noise_range and list(self.noise_range),
            "unknown_labels": {str(label): n for label, n in self.unknown_labels.items()},
        }

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in table
        ]
        return "\n".join([self.headline, *self.notes, "", *lines, "", *self._details()])

    def _repr_html_(self) -> str:
        head, *body = self._table()
        rows = [_tags("th", head), *(_tags("td", row) for row in body)]
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        above, below = _tags("p", [self.headline, *self.notes]), _tags("p", self._details())
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{above}<table>{table}</table>{below}</div>'
        )

    def _table(self) -> list[list[str]]:
        shown = [count for count in self.classes if count.rows]
        if len(shown) > MAX_SHOWN:
            shown = sorted(shown, key=lambda count: -count.removed / count.rows)[:MAX_SHOWN]
        return [["label", "rows", "removed", "share", ""]] + [
            [
                shorten(label),
                f"{rows:,}",
                f"{removed:,}",
                f"{removed / rows:.1%}",
                "protected" * guard,
            ]
            for label, rows, removed, guard in shown
        ]

    def _details(self) -> list[str]:
        accuracy = ", ".join(f"{name} {share:.1%}" for name, share in self.accuracy.items())
        lines = []
        if len(self.classes) > MAX_SHOWN:
            lines.append(f"These are the {MAX_SHOWN} hardest hit of {len(self.classes):,} classes.")
        if self.sources:
            rates = [f"{shorten(s.source, 40)} {s.noise_rate:.1%}" for s in self.sources]
            lines.append(f"Noise by source: {listed(rates, MAX_SHOWN_SOURCES)}.")
        if self.n_copies:
            lines.append(
                f"Rows that repeat another, and did not vouch for it: {self.n_copies:,}. "
                f"Rows with a copy under another label: {self.n_conflicting:,}."
            )
        lines.append(f"Out-of-fold accuracy: {accuracy} (guessing {self.guessing_accuracy:.1%}).")
        lines.append(f"Features: {listed(self.features)}.")
        if self.text:
            lines.append(f"Read as free text: {listed(self.text)}.")
        if self.left_out:
            reasons = [f"{shorten(name)} ({why})" for name, why in self.left_out.items()]
            lines.append(f"Left out: {listed(reasons, length=100)}.")
        return lines


def _jsonable(label: Any) -> Any:
    return label if isinstance(label, str | int | float) else str(label)


def _tags(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
