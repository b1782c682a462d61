"""Noise between particular classes, read from the rows that the learners are surest of.

Take the rows predicted to be of one class, and walk from the surest towards the border with
another. Overlap gives the other's label a share that starts near nothing and climbs. Noise gives it
a plateau, whose height is the noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

from .likelihood import Explanation
from .model import batches, evidence_from

CAUTION = 4.0
FLAT = 0.6
PROVEN = 0.7
OWN = 0.5
OWNZ = 1.5
ALPHA = 0.05


@dataclass(frozen=True)
class Mixup:
    """Rows of the class `source` that carry the label `target`."""

    source: int
    target: int
    odds: float  # against the label `source`, beyond what uniform noise accounts for
    proven: bool  # the plateau is beyond doubt, and the reverse mix-up is far rarer


def find_mixups(
    proba: np.ndarray, label: np.ndarray, weight: np.ndarray, uniform: Explanation
) -> list[Mixup]:
    """The mix-ups that the surest rows show, on top of the uniform noise."""
    n_classes = proba.shape[2]
    table = _Predictions(proba, label, weight, uniform)
    stray = uniform.scrambled / n_classes
    uniform_odds = stray / (1 - uniform.scrambled + stray)
    level = min(ALPHA, 0.5 / n_classes)  # so that chance finds under one mix-up a class
    found = []
    for source, target in table.frequent_pairs(uniform_odds, level):
        walk = table.walk(source, target)
        start = walk.surest(CAUTION)
        if not start.exceeds(uniform_odds / (1 + uniform_odds), level) or walk.climbs():
            continue
        # A class without rows of its own looks like noise on its twin.
        reverse = table.walk(target, source).surest(OWNZ)
        if reverse.upper(OWNZ) < OWN:
            odds = min(start.share, 0.5) / max(1 - start.share, 0.5) - uniform_odds
            proven = walk.is_level() and reverse.share < start.share / 2
            found.append(Mixup(source, target, odds, proven))
    return found


def mixup_matrix(mixups: list[Mixup], n_classes: int) -> np.ndarray:
    odds = np.eye(n_classes)
    for mixup in mixups:
        odds[mixup.source, mixup.target] = mixup.odds
    return odds / odds.sum(axis=1, keepdims=True)


def _wilson(share: np.ndarray | float, rows: np.ndarray | float, z: float) -> np.ndarray:
    """A confidence bound on a share, `z` standard errors off, in Agresti and Coull's form."""
    padded = rows + z * z
    centre = (share * rows + z * z / 2) / padded
    return centre + z * np.sqrt(centre * (1 - centre) / padded)


@dataclass(frozen=True)
class _Stretch:
    """Part of a walk: the share of the other label, and the rows that it rests on."""

    share: float
    rows: float

    def upper(self, z: float) -> float:
        return float(_wilson(self.share, self.rows, z))

    def exceeds(self, share: float, level: float) -> bool:
        return bool(_is_surprising(self.share * self.rows, share * self.rows, level))


def _is_surprising(
    seen: np.ndarray | float, expected: np.ndarray | float, level: float
) -> np.ndarray:
    seen = np.rint(seen)
    return (seen >= 2) & (pdtrc(np.maximum(seen, 1) - 1, expected + 0.1) < level)


class _Walk:
    """Rows that carry one of two labels, from the surest to the most doubtful."""

    def __init__(self, is_other: np.ndarray, weight: np.ndarray, sureness: np.ndarray) -> None:
        order = np.argsort(-sureness, kind="stable")
        weight, self.sureness = weight[order], sureness[order]
        self.sums = np.zeros((3, len(order) + 1))
        np.cumsum([weight * is_other[order], weight, weight**2], axis=1, out=self.sums[:, 1:])

    def surest(self, z: float) -> _Stretch:
        """The opening stretch with the lowest upper bound: short where the share climbs."""
        if not len(self.sureness):
            return _Stretch(0, 0)
        other, total, squares = self.sums[:, 1:]
        share, rows = other / total, total**2 / squares
        end = _wilson(share, rows, z).argmin()
        return _Stretch(share[end], rows[end])

    def climbs(self) -> bool:
        """Whether the share clearly rises, or equal opinions hide whether it does."""
        tied = self.sureness[0] == self.sureness[len(self.sureness) // 2]
        return bool(tied or self._flatness(1.5) < FLAT)

    def is_level(self) -> bool:
        return self._flatness(-1.5) > PROVEN

    def _flatness(self, z: float) -> float:
        """A bound on the share among the surest rows over that among the middling ones."""
        first, middle = self._between(0, 0.25), self._between(0.25, 0.65)
        counts = [part.share * part.rows + 0.5 for part in (first, middle)]
        ratio = (counts[0] / (first.rows + 1)) / (counts[1] / (middle.rows + 1))
        variance = (1 - first.share) / counts[0] + (1 - middle.share) / counts[1]
        return float(ratio * np.exp(z * np.sqrt(max(variance, 0))))

    def _between(self, start: float, end: float) -> _Stretch:
        n_rows = len(self.sureness)
        other, total, squares = self.sums[:, int(end * n_rows)] - self.sums[:, int(start * n_rows)]
        return _Stretch(other / total, total**2 / squares) if total else _Stretch(0, 0)


class _Predictions:
    """The rows, grouped by predicted class and given label."""

    def __init__(
        self, proba: np.ndarray, label: np.ndarray, weight: np.ndarray, fit: Explanation
    ) -> None:
        self.label, self.weight, self.n_classes = label, weight, proba.shape[2]
        self.logits = np.hstack(
            [fit.pool.logits(evidence_from(proba[rows])) for rows in batches(proba)]
        )
        cell = self.logits.argmax(axis=0) * self.n_classes + label
        order = np.argsort(cell, kind="stable")
        cells, starts = np.unique(cell[order], return_index=True)
        groups = zip(cells.tolist(), np.split(order, starts[1:]), strict=True)
        self.rows = {divmod(cell, self.n_classes): rows for cell, rows in groups}

    def frequent_pairs(self, uniform_odds: float, level: float) -> list[tuple[int, int]]:
        """The (predicted, given) pairs that uniform noise does not account for."""
        agreeing = [self.weight[self._cell(k, k)].sum() for k in range(self.n_classes)]
        pairs = [(i, j) for (i, j), rows in self.rows.items() if i != j and len(rows) > 1]
        seen = np.array([len(self.rows[pair]) for pair in pairs])
        expected = np.array([agreeing[i] / self.weight[self.rows[i, j][0]] for i, j in pairs])
        return [
            pairs[at] for at in np.flatnonzero(_is_surprising(seen, expected * uniform_odds, level))
        ]

    def walk(self, source: int, target: int) -> _Walk:
        # In row order, so that the label does not settle ties.
        rows = np.sort(np.concatenate([self._cell(source, source), self._cell(source, target)]))
        sureness = self.logits[source, rows] - self.logits[target, rows]
        return _Walk(self.label[rows] == target, self.weight[rows], sureness)

    def _cell(self, predicted: int, given: int) -> np.ndarray:
        return self.rows.get((predicted, given), np.empty(0, np.intp))
