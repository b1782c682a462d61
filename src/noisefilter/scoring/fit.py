"""Put forward a few accounts of the labels, and believe the best as far as the evidence goes."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

import numpy as np

from noisefilter.scoring import credibility
from noisefilter.scoring.census import Census
from noisefilter.scoring.credibility import Claim
from noisefilter.scoring.likelihood import (
    Account,
    fit_pool,
    fit_pool_and_rate,
    scrambled_among_surest,
)
from noisefilter.scoring.mixups import find_mixups, mixup_matrix
from noisefilter.scoring.model import NoiseModel
from noisefilter.scoring.restraint import restrain, restraint
from noisefilter.scoring.sample import Opinions, Sample

# Separations: 0 when the features say nothing of the true class, 1 when they settle it.
OVERLAPPING, SHARP, DISTINCT, APART = 0.55, 0.75, 0.85, 0.97
# The most that a rate is raised towards the error of the surest rows, as a factor.
MOST_LEANING = 1.6
# In log likelihood.
SOME_GAIN, COST_OF_MIXUP_AMID_NOISE = 3.0, 1.0
PLATEAU_ROWS, HIGHEST_PLATEAU, STRAY_ROWS = 50, 0.55, 4
# The share of labels taken to be drawn at random, at most, when no noise shows.
BACKGROUND = 0.03


def fit_noise_model(
    proba: np.ndarray,
    label: np.ndarray,
    weight: np.ndarray,
    source: np.ndarray | None = None,
    *,
    protect_classes: bool = True,
) -> NoiseModel:
    """Estimate the noise from out-of-fold `proba` (rows × learners × classes).

    `weight` says how many rows of the whole table each of these stands for.
    """
    opinions = Opinions(proba, label, weight)
    sample = Sample.draw(opinions)
    clean = fit_pool(sample)
    peak = fit_pool_and_rate(sample, scrambled_among_surest(sample, clean.pool))

    uniform = _uniform_claim(opinions, sample, clean, peak)
    uneven = list(_uneven_claims(opinions, sample, clean, peak))
    if uniform.is_plain:
        uneven = [claim for claim in uneven if _adds_to(uniform.account, peak, claim)]
    compelling = [claim for claim in uneven if claim.credibility > credibility.COMPELLING]
    best = max(compelling or [uniform, *uneven], key=attrgetter("credibility"))
    if best.is_dismissed:
        return _finish(opinions, Claim(clean, 0), _background(opinions, peak.scrambled))
    return _finish(opinions, best, best.account.matrix)


def _uniform_claim(opinions: Opinions, sample: Sample, clean: Account, peak: Account) -> Claim:
    """Settle the rate between the likelihood's peak and the error of the surest rows.

    The peak comes out low when the learners have learnt the noise, and may then gain nothing. The
    error comes out high where classes overlap. Erring high finds more of the noise, at the price of
    a few more wrong decisions.
    """
    gain, n_rows = peak.gain_over(clean), float(sample.weight.sum())
    error = scrambled_among_surest(sample, (peak if gain > 0 else clean).pool)
    if _is_graded(opinions) and PLATEAU_ROWS / n_rows < error < HIGHEST_PLATEAU:
        plateau, needed = fit_pool(sample, error), SHARP if gain > SOME_GAIN else DISTINCT
        if plateau.separation > needed and error > peak.scrambled:
            return credibility.of_plateau(plateau, gain)
    if peak.separation > APART and peak.scrambled < STRAY_ROWS / n_rows:
        # With a stray label or two the likelihood is flat, and its peak may leave them no room.
        return credibility.of_plateau(fit_pool(sample, min(STRAY_ROWS / n_rows, BACKGROUND)), gain)
    leaning = np.clip(error, peak.scrambled, MOST_LEANING * peak.scrambled)
    return credibility.UNIFORM.claim(fit_pool(sample, leaning), gain)


def _uneven_claims(
    opinions: Opinions, sample: Sample, clean: Account, peak: Account
) -> Iterator[Claim]:
    base = peak if peak.gain_over(clean) > 0 else clean
    found = find_mixups(opinions, base)
    proven = [mixup for mixup in found if mixup.proven]
    for kind, mixups in (credibility.MIXUPS, found), (credibility.PROVEN_MIXUPS, proven):
        if mixups:
            matrix = mixup_matrix(mixups, opinions.n_classes)
            account = fit_pool_and_rate(sample, base.scrambled, matrix)
            yield (claim := kind.claim(account, account.gain_over(clean), len(mixups)))
            if claim.is_plain:
                break
    if Census.suits(opinions) and (census := Census.take(opinions, clean.pool)).is_telling():
        account = fit_pool(sample, mixups=census.matrix)
        yield credibility.CENSUS.claim(account, account.gain_over(clean), census.n_mixups)


def _adds_to(uniform: Account, peak: Account, claim: Claim) -> bool:
    """Amid uniform noise some pairs stand out by chance, and they must not explain it away."""
    gain = claim.account.gain_over(peak) - COST_OF_MIXUP_AMID_NOISE * claim.n_mixups
    return gain > 0 and claim.account.noise_rate > 0.8 * uniform.noise_rate


def _is_graded(opinions: Opinions) -> bool:
    """Learners that only ever name a class are equally sure of all rows, plateau or not."""
    return bool(np.mean(opinions.proba[:: 1 + len(opinions.label) // 500].max(axis=2) < 1) > 0.5)


def _background(opinions: Opinions, scrambled: float) -> np.ndarray:
    """A little noise, for when none shows. In proportion to the classes, it swamps none."""
    share, sizes = min(scrambled, BACKGROUND), opinions.class_sizes + 1
    return (1 - share) * np.eye(len(sizes)) + share * sizes / sizes.sum()


def _finish(opinions: Opinions, claim: Claim, matrix: np.ndarray) -> NoiseModel:
    account = claim.account
    overlap = not claim.is_plain and account.separation < OVERLAPPING
    model = NoiseModel(account.pool, matrix, account.noise_rate, overlap)
    score, _ = model.judge(opinions.proba, opinions.label)
    factor = restraint(opinions, score, matrix, claim)
    if factor.min() < 1:
        model = replace(model, matrix=restrain(matrix, factor))
        score, _ = model.judge(opinions.proba, opinions.label)
    return replace(model, noise_rate=float(np.average(score, weights=opinions.weight)))
