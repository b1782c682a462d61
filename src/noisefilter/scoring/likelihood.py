"""Maximum likelihood for the pool and a uniform noise rate."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from .model import Pool, evidence_from

# The least share of labels ever taken to be drawn at random, so that scores always rank rows.
LEAST_SCRAMBLED = 1e-4
MOST_SCRAMBLED = 0.9
TRUST_RIDGE = 0.04
BIAS_RIDGE = 0.1
CELLS = 200_000
# Not a small number: noise planted from the same seed would fall on the very rows drawn here.
SEED = 0x5C04E_5A3B1E


@dataclass(frozen=True)
class Sample:
    """Few enough rows to go over some dozens of times."""

    evidence: np.ndarray
    label: np.ndarray
    weight: np.ndarray  # adds up to the number of unweighted rows that would tell as much

    @classmethod
    def draw(cls, proba: np.ndarray, label: np.ndarray, weight: np.ndarray) -> "Sample":
        """Thin the large classes and keep the rare ones whole."""
        size = np.clip(CELLS // proba.shape[2], 2_000, 25_000)
        counts = np.bincount(label)
        chance = np.minimum(1, _cap_for_total(counts, size) / counts[label])
        rows = np.flatnonzero(np.random.default_rng(SEED).random(len(label)) < chance)
        weight = weight[rows] / chance[rows]
        weight *= weight.sum() / np.square(weight).sum()
        return cls(evidence_from(proba[rows]), label[rows], weight.astype(np.float32))


def _cap_for_total(counts: np.ndarray, total: int) -> float:
    """The cap on each count under which they add up to `total`, or to all there is."""
    ordered = np.sort(counts)
    smaller = np.cumsum(ordered) - ordered
    return float(np.max((total - smaller) / np.arange(len(counts), 0, -1)))


@dataclass(frozen=True)
class Explanation:
    """One account of the labels: classes are confused by `mixups`, then a share is scrambled."""

    pool: Pool
    mixups: np.ndarray | None  # P(given | true) before the scrambling; None for no mix-ups
    scrambled: float
    log_likelihood: float
    separation: float  # the share of the true classes' variance that the pool explains

    @property
    def matrix(self) -> np.ndarray:
        n_classes = len(self.pool.bias)
        mixups = np.eye(n_classes) if self.mixups is None else self.mixups
        return (1 - self.scrambled) * mixups + self.scrambled / n_classes


def explain(
    sample: Sample, mixups: np.ndarray | None = None, *, scrambled: float | None
) -> Explanation:
    """Fit the pool, and the scrambled share from the given start. None holds it at no noise."""
    n_learners, n_classes, _ = sample.evidence.shape
    loss = _Loss(sample, mixups)
    # Noise flattens the learners' probabilities, so with noise the pool must sharpen them.
    trust = np.full(n_learners, (1 if scrambled is None else 2 / (1 - scrambled)) / n_learners)
    start = np.r_[trust, np.zeros(n_classes), scrambled or LEAST_SCRAMBLED]
    most = LEAST_SCRAMBLED if scrambled is None else MOST_SCRAMBLED
    bounds = [(0, np.inf)] * n_learners + [(-np.inf, np.inf)] * n_classes
    bounds.append((LEAST_SCRAMBLED, most))
    # In these units the loss curves about equally in all directions, which saves steps.
    unit = np.r_[np.full(n_learners, 3), np.full(n_classes, 2 * n_classes**0.5), 0.5]
    total = float(sample.weight.sum())

    def scaled_loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(point * unit)
        return value / total, gradient * unit / total

    best = minimize(
        scaled_loss,
        start / unit,
        jac=True,
        method="L-BFGS-B",
        bounds=np.array(bounds) / unit[:, None],
        options={"maxfun": 40, "ftol": 1e-6},
    )
    pool, scrambled = loss.unpack(best.x * unit)
    return Explanation(pool, mixups, scrambled, -best.fun * total, _separation(sample, pool))


class _Loss:
    """The negative log likelihood of the given labels, with a weak prior, and its gradient."""

    def __init__(self, sample: Sample, mixups: np.ndarray | None) -> None:
        self.sample = sample
        self.n_learners, self.n_classes, _ = sample.evidence.shape
        if mixups is None:
            chance_of_label = np.arange(self.n_classes)[:, None] == sample.label
        else:
            chance_of_label = mixups.take(sample.label, axis=1)
        self.chance_of_label = chance_of_label.astype(np.float32)
        # Many classes leave few rows for each one's bias.
        ridges = [TRUST_RIDGE, BIAS_RIDGE * self.n_classes, 0]
        self.ridge = np.repeat(ridges, [self.n_learners, self.n_classes, 1])

    def unpack(self, point: np.ndarray) -> tuple[Pool, float]:
        return Pool(point[: self.n_learners], point[self.n_learners : -1]), float(point[-1])

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        # `einsum`, because the sums of a matrix product depend on the number of threads.
        pool, scrambled = self.unpack(point)
        truth = _true_class_probabilities(self.sample, pool)
        unscrambled = np.einsum("kn,kn->n", truth, self.chance_of_label)
        likelihood = (1 - scrambled) * unscrambled + scrambled / self.n_classes
        value = -(self.sample.weight * np.log(likelihood)).sum(dtype=np.float64)

        pull = self.sample.weight / likelihood
        by_logit = unscrambled - self.chance_of_label
        by_logit *= truth
        by_logit *= (1 - scrambled) * pull
        gradient = np.r_[
            np.einsum("lkn,kn->l", self.sample.evidence, by_logit),
            by_logit.sum(axis=1),
            (pull * (unscrambled - 1 / self.n_classes)).sum(),
        ]
        return value + (self.ridge * point**2).sum() / 2, gradient + self.ridge * point


def _true_class_probabilities(sample: Sample, pool: Pool) -> np.ndarray:
    odds = pool.odds(sample.evidence)
    odds /= odds.sum(axis=0)
    return odds


def _separation(sample: Sample, pool: Pool) -> float:
    truth = _true_class_probabilities(sample, pool).astype(np.float64)
    share = sample.weight / sample.weight.sum(dtype=np.float64)
    prior = np.einsum("kn,n->k", truth, share)
    explained = np.einsum("kn,kn,n->", truth, truth, share) - np.square(prior).sum()
    return float(explained / max(1 - np.square(prior).sum(), 1e-6))


def surest_rows_scrambled(sample: Sample, pool: Pool) -> float:
    """The scrambled share if every error among the surest third of the rows were noise."""
    truth = _true_class_probabilities(sample, pool)
    sureness = truth.max(axis=0)
    sure = sureness >= np.quantile(sureness, 2 / 3)
    missed = truth[sample.label, np.arange(len(sure))] < sureness
    error = np.average(missed[sure], weights=sample.weight[sure])
    return float(np.clip(error / (1 - 1 / len(truth)), 0.01, 0.8))
