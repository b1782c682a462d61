"""Maximum likelihood for the pool and a uniform noise rate.

Sums go through `einsum`, because those of a matrix product depend on the number of threads.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from noisefilter.scoring.model import Pool
from noisefilter.scoring.sample import Sample

# Some labels are always taken to be scrambled, so that the scores rank rows on clean data too.
LEAST_SCRAMBLED = 1e-4
MOST_SCRAMBLED = 0.9
SUREST = 0.25
# Weak priors, which keep the pool finite where a few rows can be told apart without error.
TRUST_RIDGE = 0.04
BIAS_RIDGE = 0.004


@dataclass(frozen=True)
class Account:
    """How the labels came about: some classes were mixed up, then a share was drawn at random."""

    pool: Pool
    mixups: np.ndarray | None  # P(given | true) before the scrambling
    scrambled: float
    log_likelihood: float
    separation: float  # the share of the true classes' variance that the pool explains
    noise_rate: float
    precision: float  # the mean score of the rows that score above a half
    reciprocity: float  # over the wrong labels, the mean chance of the opposite mistake

    @property
    def matrix(self) -> np.ndarray:
        n_classes = len(self.pool.bias)
        mixups = np.eye(n_classes) if self.mixups is None else self.mixups
        return (1 - self.scrambled) * mixups + self.scrambled / n_classes

    def gain_over(self, rival: "Account") -> float:
        return self.log_likelihood - rival.log_likelihood


def fit_pool(
    sample: Sample, scrambled: float = LEAST_SCRAMBLED, mixups: np.ndarray | None = None
) -> Account:
    """Fit the pool to noise that is taken as known: by default, none."""
    return _Likelihood(sample, mixups).maximise(scrambled, (scrambled, scrambled))


def fit_pool_and_rate(sample: Sample, start: float, mixups: np.ndarray | None = None) -> Account:
    """Fit the scrambled share too. The likelihood can have several peaks, so the start matters."""
    return _Likelihood(sample, mixups).maximise(max(start, 0.01), (LEAST_SCRAMBLED, MOST_SCRAMBLED))


def scrambled_among_surest(sample: Sample, pool: Pool) -> float:
    """The scrambled share if every error among the surest quarter of the rows were noise."""
    # The biases were fitted to these labels, and would rank first the classes that were lucky.
    truth = replace(pool, bias=np.zeros_like(pool.bias)).probabilities(sample.evidence)
    sureness = truth.max(axis=0)
    sure = sureness >= np.quantile(sureness, 1 - SUREST)
    missed = sample.at_label(truth) < sureness
    error = np.average(missed[sure], weights=sample.weight[sure])
    return float(np.clip(error / (1 - 1 / len(truth)), LEAST_SCRAMBLED, 0.8))


class _Likelihood:
    """The likelihood of the given labels at a point: trusts, then biases, then scrambled share."""

    def __init__(self, sample: Sample, mixups: np.ndarray | None) -> None:
        self.sample, self.mixups = sample, mixups
        self.n_learners, self.n_classes, _ = sample.evidence.shape
        if mixups is None:
            chance_of_label = np.arange(self.n_classes)[:, None] == sample.label
        else:
            chance_of_label = mixups.take(sample.label, axis=1)
        self.chance_of_label = chance_of_label.astype(np.float32)
        # Many classes leave few rows for each one's bias.
        self.ridge = self._point(TRUST_RIDGE, BIAS_RIDGE * self.n_classes**2, 0)

    def maximise(self, scrambled: float, limits: tuple[float, float]) -> Account:
        n_rows = float(self.sample.weight.sum())
        # In these units the loss curves about equally in all directions, which saves steps.
        unit = (self._point(1 / 9, 1 / (4 * self.n_classes), 4) + self.ridge / n_rows) ** -0.5

        def mean_loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self._loss(scaled * unit)
            return loss / n_rows, gradient * unit / n_rows

        lowest = self._point(0, -np.inf, limits[0]) / unit
        highest = self._point(np.inf, np.inf, limits[1]) / unit
        # Noise flattens the learners' probabilities, so the pool has to sharpen them.
        trust = 2 / (1 - scrambled) / self.n_learners
        best = minimize(
            mean_loss,
            self._point(trust, 0, scrambled) / unit,
            jac=True,
            method="L-BFGS-B",
            bounds=np.column_stack([lowest, highest]),
            options={"maxfun": 40, "ftol": 1e-6},
        )
        return self._account(best.x * unit, -best.fun * n_rows)

    def _point(self, trust: float, bias: float, scrambled: float) -> np.ndarray:
        return np.repeat([trust, bias, scrambled], [self.n_learners, self.n_classes, 1])

    def _unpack(self, point: np.ndarray) -> tuple[Pool, float]:
        return Pool(point[: self.n_learners], point[self.n_learners : -1]), float(point[-1])

    def _scramble(self, chance: np.ndarray, scrambled: float) -> np.ndarray:
        return (1 - scrambled) * chance + scrambled / self.n_classes

    def _loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log likelihood, with a weak prior, and its gradient."""
        pool, scrambled = self._unpack(point)
        truth = pool.probabilities(self.sample.evidence)
        unscrambled = np.einsum("kn,kn->n", truth, self.chance_of_label)
        likelihood = self._scramble(unscrambled, scrambled)
        loss = -(self.sample.weight * np.log(likelihood)).sum(dtype=np.float64)

        pull = self.sample.weight / likelihood
        by_logit = unscrambled - self.chance_of_label
        by_logit *= truth
        by_logit *= (1 - scrambled) * pull
        gradient = np.r_[
            np.einsum("lkn,kn->l", self.sample.evidence, by_logit),
            by_logit.sum(axis=1),
            (pull * (unscrambled - 1 / self.n_classes)).sum(),
        ]
        return loss + (self.ridge * point**2).sum() / 2, gradient + self.ridge * point

    def _account(self, point: np.ndarray, log_likelihood: float) -> Account:
        pool, scrambled = self._unpack(point)
        truth = pool.probabilities(self.sample.evidence)
        joint = truth * self._scramble(self.chance_of_label, scrambled)
        score = 1 - self.sample.at_label(joint) / joint.sum(axis=0)
        share = self.sample.weight / self.sample.weight.sum(dtype=np.float64)
        doubted = score > 0.5
        return Account(
            pool,
            self.mixups,
            scrambled,
            log_likelihood,
            separation=_explained_variance(truth, share),
            noise_rate=np.average(score, weights=share),
            precision=np.average(score[doubted], weights=share[doubted]) if doubted.any() else 0,
            reciprocity=self._reciprocity(
                np.bincount(self.sample.label, share, len(truth)), scrambled
            ),
        )

    def _reciprocity(self, class_share: np.ndarray, scrambled: float) -> float:
        if self.mixups is None:
            return scrambled / self.n_classes
        mistakes = self._scramble(self.mixups, scrambled)
        np.fill_diagonal(mistakes, 0)
        both_ways = np.einsum("i,ij,ji->", class_share, mistakes, mistakes)
        return float(both_ways / np.einsum("i,ij->", class_share, mistakes))


def _explained_variance(truth: np.ndarray, share: np.ndarray) -> float:
    by_chance = np.square(np.einsum("kn,n->k", truth, share)).sum()
    agreement = (np.einsum("kn,kn->n", truth, truth) * share).sum()
    return float((agreement - by_chance) / max(1 - by_chance, 1e-4))
