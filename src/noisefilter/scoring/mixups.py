"""Noise between particular classes, read from the rows that the learners are surest of.

Take the rows predicted to be of one class, and walk from the surest towards the border with
another. Overlap gives the other's label a share that starts near nothing and climbs. Noise gives it
a plateau, whose height is the noise.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import pdtrc

from noisefilter.scoring.likelihood import Account
from noisefilter.scoring.model import Pool, batches, evidence_from
from noisefilter.scoring.sample import Opinions

ArrayOrFloat = np.ndarray | float

# In standard errors. The more caution, the more rows it takes to measure a plateau.
PLATEAU_CAUTION, CAUTION = 4.0, 2.0
HIGHEST_PLATEAU = 0.45
# Two classes whose surest rows hold more of each other's label may simply overlap.
TWINS = 0.6
# The most of the source's label among the target's surest rows, if the mix-up runs one way.
ONE_WAY = 0.1
# The share among the surest rows over that among the middling ones.
LEVEL = 0.55


@dataclass(frozen=True)
class Mixup:
    """Rows of the class `source` that carry the label `target`."""

    source: int
    target: int
    odds: float  # against the label `source`, beyond what uniform noise accounts for
    proven: bool  # it is surely level and runs one way, as overlap seldom does


def find_mixups(opinions: Opinions, uniform: Account) -> list[Mixup]:
    """The mix-ups that the surest rows show on top of the uniform noise."""
    table = _Predictions(opinions, uniform.pool)
    stray = uniform.scrambled / opinions.n_classes
    uniform_odds = stray / (1 - uniform.scrambled + stray)
    candidates = (_examine(table, *pair, uniform_odds) for pair in table.frequent(uniform_odds))
    return [mixup for mixup in candidates if mixup]


def mixup_matrix(mixups: list[Mixup], n_classes: int) -> np.ndarray:
    odds = np.eye(n_classes)
    for mixup in mixups:
        odds[mixup.source, mixup.target] = mixup.odds
    return odds / odds.sum(axis=1, keepdims=True)


def _examine(table: "_Predictions", source: int, target: int, uniform_odds: float) -> Mixup | None:
    walk = table.walk(source, target)
    plateau = walk.opening(PLATEAU_CAUTION)
    expected = plateau.rows * uniform_odds / (1 + uniform_odds)
    if not table.is_surprising(plateau.share * plateau.rows, expected):
        return None
    if plateau.share > HIGHEST_PLATEAU or walk.is_tied() or walk.levelness(1.5) < LEVEL:
        return None
    reverse = table.walk(target, source).opening(CAUTION).upper_bound(CAUTION)
    if plateau.share + reverse > TWINS:
        return None
    proven = walk.levelness(-1.5) > LEVEL and reverse < min(ONE_WAY, plateau.share)
    return Mixup(source, target, plateau.share / (1 - plateau.share) - uniform_odds, proven)


def _upper_bound(share: ArrayOrFloat, rows: ArrayOrFloat, z: float) -> np.ndarray:
    """Agresti and Coull's bound on a share, `z` standard errors above it."""
    padded = rows + z * z
    centre = (share * rows + z * z / 2) / padded
    return centre + z * np.sqrt(centre * (1 - centre) / padded)


@dataclass(frozen=True)
class _Stretch:
    """Part of a walk: the share of the other label, and the rows that it rests on."""

    share: float = 0
    rows: float = 0

    def upper_bound(self, z: float) -> float:
        return float(_upper_bound(self.share, self.rows, z))


class _Walk:
    """Rows that carry one of two labels, from the surest to the most doubtful."""

    def __init__(self, is_other: np.ndarray, weight: np.ndarray, sureness: np.ndarray) -> None:
        order = np.argsort(-sureness, kind="stable")
        weight, self.sureness = weight[order], sureness[order]
        self.sums = np.zeros((3, len(order) + 1))
        np.cumsum([weight * is_other[order], weight, weight**2], axis=1, out=self.sums[:, 1:])

    def opening(self, z: float) -> _Stretch:
        """The first rows, as many as give the lowest upper bound: few where the share climbs."""
        if not len(self.sureness):
            return _Stretch()
        other, total, squares = self.sums[:, 1:]
        share, rows = other / total, total**2 / squares
        end = _upper_bound(share, rows, z).argmin()
        return _Stretch(share[end], rows[end])

    def is_tied(self) -> bool:
        """Equal opinions, as from a single tree, look level whatever lies beneath them."""
        return bool(self.sureness[0] == self.sureness[len(self.sureness) // 2])

    def levelness(self, z: float) -> float:
        """The surest rows' share over the middling ones', moved by `z` standard errors."""
        first, middle = self._between(0, 0.25), self._between(0.25, 0.65)
        first_count, middle_count = (part.share * part.rows + 0.5 for part in (first, middle))
        ratio = (first_count / (first.rows + 1)) / (middle_count / (middle.rows + 1))
        variance = (1 - first.share) / first_count + (1 - middle.share) / middle_count
        return float(ratio * np.exp(z * np.sqrt(max(variance, 0))))

    def _between(self, start: float, end: float) -> _Stretch:
        n_rows = len(self.sureness)
        other, total, squares = self.sums[:, int(end * n_rows)] - self.sums[:, int(start * n_rows)]
        return _Stretch(other / total, total**2 / squares) if total else _Stretch()


class _Predictions:
    """The rows, grouped by predicted class and given label."""

    def __init__(self, opinions: Opinions, pool: Pool) -> None:
        proba, n_classes = opinions.proba, opinions.n_classes
        self.label, self.weight = opinions.label, opinions.weight
        self.proba, self.pool, self.n_classes = proba, pool, n_classes
        predicted = [pool.logits(evidence_from(proba[at])).argmax(axis=0) for at in batches(proba)]
        cell = np.concatenate(predicted) * n_classes + self.label
        self.order = np.argsort(cell, kind="stable")
        self.cells = cell[self.order]

    def is_surprising(self, seen: ArrayOrFloat, expected: ArrayOrFloat) -> np.ndarray:
        """A Poisson test of a pair's count, which chance passes less than once for each class."""
        level = min(0.05, 0.5 / self.n_classes)
        count = np.rint(seen)
        return (count > 1) & (pdtrc(np.maximum(count - 1, 0), expected + 0.1) < level)

    def frequent(self, uniform_odds: float) -> list[tuple[int, int]]:
        """The commonest (predicted, given) pairs that uniform noise does not account for."""
        cells, first, seen = np.unique(self.cells, return_index=True, return_counts=True)
        (predicted, given), weight = divmod(cells, self.n_classes), self.weight[self.order[first]]
        agreeing = np.bincount(predicted, seen * weight * (predicted == given))
        expected = agreeing[predicted] / weight * uniform_odds
        surprising = np.flatnonzero(self.is_surprising(seen, expected) & (predicted != given))
        commonest = surprising[np.argsort(-seen[surprising], kind="stable")]
        return [(predicted[at], given[at]) for at in commonest[: max(100, 2 * self.n_classes)]]

    def walk(self, source: int, target: int) -> _Walk:
        # In row order, so that the label does not settle ties.
        rows = np.sort(np.concatenate([self._cell(source, source), self._cell(source, target)]))
        pair = [source, target]
        pool = replace(self.pool, bias=self.pool.bias[pair])
        logits = pool.logits(evidence_from(self.proba[rows[:, None], :, pair].transpose(0, 2, 1)))
        return _Walk(self.label[rows] == target, self.weight[rows], logits[0] - logits[1])

    def _cell(self, predicted: int, given: int) -> np.ndarray:
        cell = predicted * self.n_classes + given
        return self.order[slice(*self.cells.searchsorted([cell, cell + 1]))]
