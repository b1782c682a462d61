"""What a run found, in numbers that do not grow with the rows."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import numpy as np

from noisefilter.display import listed, shorten
from noisefilter.pipeline.run import Findings

MAX_SHOWN = 30


class ClassCount(NamedTuple):
    label: Any
    rows: int
    removed: int
    protected: bool


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    method: str
    n_rows: int
    n_clean: int
    n_noisy: int
    n_unlabeled: int
    classes: list[ClassCount]
    noise_rate: float
    """The estimated share of wrong labels, whatever the vote removed."""
    noise_matrix: np.ndarray
    """True class × given label: the estimated probability of the label."""
    accuracy: dict[str, float]
    """How often each learner, out of fold, names the given label."""
    guessing_accuracy: float
    """That of always naming the commonest label."""
    agreement: np.ndarray
    """Learners × learners: the share of rows on which the two predict alike."""
    score_histogram: np.ndarray
    features: list[str]
    left_out: dict[str, str]
    neighbor_recall: float | None
    """The share of true neighbours found, where the search was by cells."""
    notes: list[str]

    @property
    def headline(self) -> str:
        return (
            f"{self.method} flagged {self.n_noisy:,} of {self.n_rows:,} rows "
            f"({self.n_noisy / self.n_rows:.1%}); an estimated {self.noise_rate:.1%} of the labels "
            "are wrong."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        plain = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}
        classes = [count._replace(label=_jsonable(count.label))._asdict() for count in self.classes]
        return plain | {"classes": classes}

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in table
        ]
        return "\n".join([self.headline, "", *lines, "", *self._details()])

    def _repr_html_(self) -> str:
        head, *body = self._table()
        rows = [_tags("th", head), *(_tags("td", row) for row in body)]
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        page = f"{_tags('p', [self.headline])}<table>{table}</table>{_tags('p', self._details())}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{page}</div>'

    def _table(self) -> list[list[str]]:
        shown = self.classes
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
        lines = [
            f"Out-of-fold accuracy: {accuracy} (guessing {self.guessing_accuracy:.1%}).",
            f"Features: {listed(self.features)}.",
        ]
        if len(self.classes) > MAX_SHOWN:
            lines.insert(
                0, f"These are the {MAX_SHOWN} hardest hit of {len(self.classes):,} classes."
            )
        if self.left_out:
            lines.append(f"Left out: {listed([f'{k} ({v})' for k, v in self.left_out.items()])}.")
        return lines + self.notes


def summarize(method: str, findings: Findings) -> Summary:
    data, counts, protection = findings.data, findings.counts, findings.protection
    noise_model, ensemble = findings.fit.noise_model, findings.fit.ensemble
    columns = data.classes, counts.rows, protection.removed, protection.guarded
    classes = [ClassCount(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]
    agreement = counts.agreed / np.maximum(counts.compared, 1)
    recalls = [getattr(predictor, "recall", None) for predictor in ensemble.predictors]
    recall = min((found for found in recalls if found is not None), default=None)
    n_noisy, n_unlabeled = int(protection.removed.sum()), data.n_rows - data.n_labelled

    notes = []
    if n_unlabeled:
        notes.append(f"Rows without a label: {n_unlabeled:,}. They trained nothing and were kept.")
    if guarded := [str(count.label) for count in classes if count.protected]:
        notes.append(
            "The vote wanted over half of these classes, so the noise score decided: "
            f"{listed(guarded)}."
        )
    if not findings.out_of_fold.beats_guessing:
        notes.append("The learners did no better than guessing, so the vote means little.")
    if noise_model.overlap:
        notes.append("Noise cannot be told from class overlap here, so the noise score stays low.")
    if recall is not None:
        notes.append(f"Neighbours were searched by cells, with a recall of {recall:.3f}.")

    return Summary(
        method=method,
        n_rows=data.n_rows,
        n_clean=data.n_rows - n_noisy,
        n_noisy=n_noisy,
        n_unlabeled=n_unlabeled,
        classes=classes,
        noise_rate=float(noise_model.noise_rate),
        noise_matrix=noise_model.matrix,
        accuracy=dict(zip(ensemble.names, agreement[-1, :-1].tolist(), strict=True)),
        guessing_accuracy=float(counts.rows.max() / data.n_labelled),
        agreement=agreement[:-1, :-1],
        score_histogram=counts.score_histogram,
        features=data.encoder.names,
        left_out=data.left_out,
        neighbor_recall=recall,
        notes=notes,
    )


def _jsonable(label: Any) -> Any:
    return label if isinstance(label, str | int | float) else str(label)


def _tags(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
