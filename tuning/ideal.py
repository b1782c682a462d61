"""Cases that need no training: the true probabilities are known, and learners err around them.

They stand in for a user's own strong model, and reach sizes that real runs are too slow for.
"""

import numpy as np
from cases import SEED, Case
from scipy.optimize import brentq
from scipy.special import ndtr, softmax
from tables import log_uniform

MOST_CELLS = 120_000


def cases_of_table(number):
    """One table with its right labels, and with uniform and uneven noise."""
    random = np.random.default_rng([SEED, number, 2])
    n_classes = random.choice([2, 2, 2, 2, 3, 4, 5, 7, 10, 20, 50])
    n_rows = int(log_uniform(random, max(100, 15 * n_classes), MOST_CELLS / max(n_classes, 3)))
    chances = random.choice([_gaussians, _bands, _two_groups], p=[0.72, 0.18, 0.1])(
        random, n_rows, n_classes
    )
    n_classes, truth = chances.shape[1], _draw(random, chances)
    matrices = {"none": np.eye(n_classes)}
    if len(np.unique(chances[:, 0])) > 2:
        highest, other = 0.45 if n_classes > 2 else 0.32, 1 - np.eye(n_classes)
        matrices["uniform"] = _matrix(random.uniform(0.05, highest**0.5) ** 2, other)
        moved = random.permutation(n_classes) < random.integers(1, n_classes)
        rates = moved * random.uniform(0.05, 0.38) + 1e-9
        if random.random() < 0.65:
            target = (np.arange(n_classes) + random.integers(1, n_classes, n_classes)) % n_classes
            matrices["one_sided"] = _matrix(rates, np.eye(n_classes)[target])
        else:
            rates = random.uniform(0.04, 0.8 * highest) * random.uniform(0.6, 1.2, n_classes)
            matrices["by_class"] = _matrix(rates, other * random.gamma(0.6, size=other.shape))

    error = log_uniform(random, 0.03, 0.6) * random.normal(size=(n_rows, 2, n_classes))
    cases = []
    for noise, matrix in matrices.items():
        proba = softmax(np.log(chances @ matrix + 1e-4)[:, None] + error, axis=2)
        label = _draw(random, matrix[truth])
        cases.append(Case("ideal", noise, proba.astype(np.float32), label, truth))
    return cases


def stray_labels(number):
    """Classes far apart, and from one to four wrong labels."""
    random = np.random.default_rng([SEED, number, 4])
    n_classes, n_rows = random.choice([2, 2, 3, 6]), int(log_uniform(random, 80, 3_000))
    truth = np.arange(n_rows) % n_classes
    label = (truth + (np.arange(n_rows) < random.choice([1, 1, 2, 4]))) % n_classes
    error = log_uniform(random, 0.2, 1.2) * random.normal(size=(n_rows, 2, n_classes))
    logits = random.uniform(4, 8) * np.eye(n_classes)[truth][:, None] + error
    return [Case("ideal", "stray", softmax(logits, axis=2).astype(np.float32), label, truth)]


def stray_batch(number):
    """Classes far apart, and up to a tenth of one class under the label of the next."""
    random = np.random.default_rng([SEED, number, 9])
    n_classes, n_rows = random.choice([2, 2, 2, 3, 5]), int(log_uniform(random, 150, 4_000))
    truth = random.choice(n_classes, n_rows, p=random.dirichlet(np.full(n_classes, 15)))
    moved = (truth == 0) & (random.random(n_rows) < log_uniform(random, 0.015, 0.1))
    n_learners, error = random.choice([1, 3]), log_uniform(random, 0.15, 1)
    logits = random.uniform(3, 7) * np.eye(n_classes)[truth][:, None]
    logits = logits + error * random.normal(size=(n_rows, n_learners, n_classes))
    proba = softmax(logits, axis=2).astype(np.float32)
    return [Case("ideal", "stray_batch", proba, truth + moved, truth)]


def far_bands(number):
    """Bands of a scale, two of which are mixed up though they are no neighbours."""
    random = np.random.default_rng([SEED, number, 6])
    chances = _bands(random, int(log_uniform(random, 1_000, 8_000)), random.integers(3, 7))
    n_classes, truth = chances.shape[1], _draw(random, chances)
    low = random.integers(2) * (n_classes > 4)
    high = random.integers(low + 3, n_classes)
    towards, rates = np.roll(np.eye(n_classes), 1, axis=1), np.zeros(n_classes)
    towards[[low, high]] = np.eye(n_classes)[[high, low]]
    rates[[low, high]] = random.uniform(0.05, 0.3) * np.array([1, random.random() < 0.7])
    matrix = _matrix(rates, towards)
    error = random.uniform(0.1, 0.6) * random.normal(size=(len(truth), 2, n_classes))
    proba = softmax(np.log(chances @ matrix + 0.005)[:, None] + error, axis=2).astype(np.float32)
    return [Case("ideal", "far_bands", proba, _draw(random, matrix[truth]), truth)]


def blurred_by_people(number):
    """Classes that the features all but settle, labelled by people who see them less sharply."""
    random = np.random.default_rng([SEED, number, 7])
    n_classes = random.choice([4, 5, 7, 10, 10, 20])  # among fewer, this looks like overlap
    n_rows = int(log_uniform(random, 60 * n_classes, MOST_CELLS / n_classes))
    truth, shift = random.integers(n_classes, size=n_rows), random.uniform(3, 6)
    own = np.eye(n_classes)[truth]
    likeness = random.normal(0, random.uniform(0, 1), (n_classes, n_classes))
    seen = random.normal(size=own.shape) + own * shift + (1 - own) * likeness[truth]

    def answers(sharpness):
        return softmax(sharpness * seen, axis=1)

    rate = max(random.uniform(0.06, 0.45), 2 * np.mean(seen.argmax(axis=1) != truth))
    chances = answers(brentq(lambda s: 1 - answers(s)[own > 0].mean() - min(rate, 0.48), 0, 50))
    error = log_uniform(random, 0.1, 0.6) * random.normal(size=(n_rows, 2, n_classes))
    proba = softmax(np.log(chances + 1e-4)[:, None] + error, axis=2).astype(np.float32)
    return [Case("ideal", "crowd", proba, _draw(random, chances), truth)]


def _gaussians(random, n_rows, n_classes):
    """Classes at any distance. At times some of them are all but the same."""
    shares = random.dirichlet(np.full(n_classes, random.choice([0.5, 3, 100]))) + 0.02 / n_classes
    shift = np.full(n_classes, max(random.uniform(-0.5, 5.5), 0.0))
    if n_classes > 2 and random.random() < 0.3:
        shift[: random.integers(2, min(n_classes, 5))] *= max(random.uniform(-0.1, 0.3), 0)
    cloud = random.choice(n_classes, n_rows, p=shares / shares.sum())
    features = random.normal(size=(n_rows, n_classes)) + np.eye(n_classes)[cloud] * shift
    return softmax(features * shift - shift**2 / 2 + np.log(shares), axis=1)


def _bands(random, n_rows, n_classes):
    """Bands of a scale, each of which overlaps its neighbours."""
    cuts = np.r_[-np.inf, np.linspace(-1.5, 1.5, min(n_classes + 2, 8))[1:-1], np.inf]
    spread = log_uniform(random, 0.15, 1.2)
    return np.diff(ndtr((cuts - random.normal(size=(n_rows, 1))) / spread), axis=1)


def _two_groups(random, n_rows, _):
    """An event that is likely in a small group, and happens now and then among the rest."""
    share = max(log_uniform(random, 0.002, 0.08), 15 / n_rows)
    by_group = 1 - log_uniform(random, 0.002, 0.5), min(share * log_uniform(random, 0.3, 6), 0.3)
    chance = np.where(random.random(n_rows) < share, *by_group)
    return np.c_[1 - chance, chance]


def _matrix(rates, towards):
    moves = np.reshape(rates, (-1, 1)) * towards / towards.sum(axis=1, keepdims=True)
    return moves + np.diag(1 - moves.sum(axis=1))


def _draw(random, chances):
    return (random.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
