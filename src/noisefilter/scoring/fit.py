"""Choose the account of the labels that has no more noise than the evidence calls for."""

from dataclasses import replace

import numpy as np

from .census import Census
from .likelihood import Account, fit_pool, fit_pool_and_rate, scrambled_among_surest
from .mixups import find_mixups, mixup_matrix
from .model import NoiseModel
from .restraint import restrain, restraint
from .sample import Opinions, Sample

# Separations: 0 when the features say nothing of the true class, 1 when they settle it.
FAINT, WEAK, GOOD, SHARP = 0.06, 0.18, 0.55, 0.75
DISTINCT, OBVIOUS, APART = 0.6, 0.87, 0.99
# Gains in log likelihood, and what each entry of the matrix that was read from the rows costs.
SOME_GAIN, CLEAR_GAIN = 3.0, 6.0
COST_OF_ENTRY, COST_OF_ENTRY_AMID_NOISE = 0.25, 2.0
# The most that a rate is raised towards the error of the surest rows, as a factor.
MOST_LEANING = 1.6
# A plateau counts by itself with this separation and this many scrambled rows.
PLATEAU, PLATEAU_ROWS = 0.85, 50
FEW_ROWS = 4
# The share of labels taken to be drawn at random, at most, when no noise shows.
BACKGROUND = 0.03


def fit_noise_model(proba: np.ndarray, label: np.ndarray, weight: np.ndarray) -> NoiseModel:
    """Estimate the noise from out-of-fold `proba` (rows × learners × classes).

    `weight` says how many rows of the whole table each of these stands for.
    """
    opinions = Opinions(proba, label, weight)
    sample = Sample.draw(opinions)
    clean = fit_pool(sample)
    uniform = fit_pool_and_rate(sample, scrambled_among_surest(sample, clean.pool))

    if plain := _plain_noise(opinions, sample, clean, uniform):
        return _finish(opinions, plain, plain.matrix, plain=True)
    if _gain(uniform, clean) > SOME_GAIN and uniform.separation > FAINT:
        return _finish(opinions, uniform, uniform.matrix, plain=False)
    return _finish(opinions, clean, _background(opinions, uniform.scrambled), plain=False)


def _plain_noise(
    opinions: Opinions, sample: Sample, clean: Account, uniform: Account
) -> Account | None:
    """The richest account of noise that overlap cannot be mistaken for, if there is one."""
    even = _with_uniform_noise(opinions, sample, clean, uniform)
    likeliest = uniform if _gain(uniform, clean) > 0 else clean
    # Among uniform noise, some pairs of classes stand out by chance.
    cost = COST_OF_ENTRY_AMID_NOISE if even else COST_OF_ENTRY
    mixed = _with_mixups(opinions, sample, even or likeliest, likeliest, cost)
    richer = _by_census(opinions, sample, clean, mixed or likeliest, cost) or mixed
    # A few pairs must not win by leaving most of the uniform noise unexplained.
    if richer and even and richer.noise_rate < 0.7 * even.noise_rate:
        return even
    return richer or even


def _gain(account: Account, rival: Account) -> float:
    return account.log_likelihood - rival.log_likelihood


def _surcharge(account: Account) -> float:
    """Heavy noise is costly to claim by mistake, so short of a plateau it must gain more."""
    return 0 if account.separation > PLATEAU else 80 * max(account.noise_rate - 0.25, 0)


def _is_plain(account: Account, gain: float) -> bool:
    """Whether the noise stands out from overlap. The weaker the classes, the more that takes."""
    gain -= _surcharge(account)
    if account.noise_rate > 0.45:
        return account.separation > SHARP and gain > 2 * CLEAR_GAIN
    # A lone wrong label gains nothing, but between classes this far apart it is no overlap.
    if account.separation > APART and account.noise_rate < BACKGROUND:
        return gain > -1
    # A small table cannot gain much, however obvious its few wrong labels.
    if account.separation > OBVIOUS and account.noise_rate < 0.35:
        return gain > SOME_GAIN / 2
    # Two classes leave overlap no pair to hide in.
    if account.separation > (SHARP if len(account.pool.bias) > 2 else DISTINCT):
        return gain > SOME_GAIN
    # Under a rare class, all rows lie on one plateau: that gains little, but is unmistakable.
    if account.precision > 0.9 and account.separation > WEAK:
        return gain > SOME_GAIN
    return gain > CLEAR_GAIN and account.separation > (FAINT if account.precision > 0.7 else WEAK)


def _with_mixups(
    opinions: Opinions, sample: Sample, base: Account, rival: Account, cost: float
) -> Account | None:
    """Classes that stand well apart admit every mix-up found, and others only the proven ones."""
    found = find_mixups(opinions, base)
    proven = [mixup for mixup in found if mixup.proven]
    for mixups, separation in (found, GOOD), (proven, WEAK):
        if mixups:
            matrix = mixup_matrix(mixups, opinions.n_classes)
            mixed = fit_pool_and_rate(sample, base.scrambled, matrix)
            gain = _gain(mixed, rival) - cost * len(mixups)
            if mixed.separation > separation and _is_plain(mixed, gain):
                return mixed
    return None


def _by_census(
    opinions: Opinions, sample: Sample, clean: Account, rival: Account, cost: float
) -> Account | None:
    if not Census.suits(opinions):
        return None
    census = Census.take(opinions, clean.pool)
    if not census.is_telling():
        return None
    counted = fit_pool(sample, mixups=census.matrix)
    # A census calls all overlap noise, so the more it finds, the sharper the classes must come out.
    sharp = counted.noise_rate < 0.52 and counted.separation > max(0.63, counted.noise_rate + 0.22)
    gain = _gain(counted, rival) - cost * int(np.count_nonzero(census.counts))
    needed = SOME_GAIN if counted.separation > SHARP else 3 * CLEAR_GAIN
    return counted if sharp and gain > needed + _surcharge(counted) else None


def _with_uniform_noise(
    opinions: Opinions, sample: Sample, clean: Account, uniform: Account
) -> Account | None:
    """Settle the rate between the likelihood's peak and the error of the surest rows.

    The peak comes out low when the learners have learnt the noise, and may then gain nothing. The
    error comes out high where classes overlap. Erring high finds more for as many wrong decisions.
    """
    plain = _is_plain(uniform, _gain(uniform, clean))
    error = scrambled_among_surest(sample, (uniform if plain else clean).pool)
    # With a stray label or two the likelihood is flat, and its peak may leave them no room.
    if (
        plain
        and uniform.separation > APART
        and uniform.scrambled < (few := FEW_ROWS / sample.weight.sum())
    ):
        return fit_pool(sample, min(float(few), BACKGROUND))
    if plain and error < 1.05 * uniform.scrambled:
        return uniform
    if _may_be_plateau(opinions, sample, error):
        plateau = fit_pool(sample, error)
        if plateau.separation > (SHARP if plain else PLATEAU):
            return plateau
    halfway = min((uniform.scrambled + error) / 2, MOST_LEANING * uniform.scrambled)
    return fit_pool(sample, halfway) if plain else None


def _may_be_plateau(opinions: Opinions, sample: Sample, scrambled: float) -> bool:
    # Learners that only ever name a class are equally sure of everything.
    graded = np.mean(opinions.proba[:: 1 + len(opinions.label) // 500].max(axis=2) < 1) > 0.5
    return bool(graded and scrambled < 0.55 and scrambled * sample.weight.sum() > PLATEAU_ROWS)


def _background(opinions: Opinions, scrambled: float) -> np.ndarray:
    """A little noise, for when none shows. In proportion to the classes, it swamps none."""
    share, sizes = min(scrambled, BACKGROUND), opinions.class_sizes + 1
    return (1 - share) * np.eye(len(sizes)) + share * sizes / sizes.sum()


def _finish(opinions: Opinions, account: Account, matrix: np.ndarray, *, plain: bool) -> NoiseModel:
    overlap = not plain and account.separation < GOOD
    model = NoiseModel(account.pool, matrix, account.noise_rate, overlap)
    score, _ = model.judge(opinions.proba, opinions.label)
    factor = restraint(opinions, score, matrix, plain)
    if factor.min() < 1:
        model = replace(model, matrix=restrain(matrix, factor))
        score, _ = model.judge(opinions.proba, opinions.label)
    return replace(model, noise_rate=float(np.average(score, weights=opinions.weight)))
