"""Choose the account of the labels with no more noise than the evidence calls for."""

from dataclasses import replace

import numpy as np

from .likelihood import Explanation, Sample, explain, surest_rows_scrambled
from .mixups import find_mixups, mixup_matrix
from .model import NoiseModel
from .restraint import spare_classes

GAIN = 4.0
BACKGROUND = 0.03
SOME_SEPARATION = 0.12
FAIR_SEPARATION = 0.25
GOOD_SEPARATION = 0.55
ROUNDS = 1


def fit_noise_model(proba: np.ndarray, label: np.ndarray, weight: np.ndarray) -> NoiseModel:
    """Estimate the noise from out-of-fold `proba` (rows × learners × classes).

    `weight` says how many rows of the whole table each of these stands for.
    """
    sample = Sample.draw(proba, label, weight)
    clean = explain(sample, scrambled=None)
    uniform = explain(sample, scrambled=surest_rows_scrambled(sample, clean.pool))
    gain = uniform.log_likelihood - clean.log_likelihood
    believed = uniform if gain > GAIN and uniform.separation > SOME_SEPARATION else clean
    first = believed
    base = uniform if gain > 0 else clean
    for _ in range(ROUNDS):
        mixups = find_mixups(proba, label, weight, base)
        proven = [mixup for mixup in mixups if mixup.proven]
        for name, chosen, needed in ("a", mixups, GOOD_SEPARATION), ("p", proven, FAIR_SEPARATION):
            if chosen:
                mixed = explain(
                    sample, mixup_matrix(chosen, proba.shape[2]), scrambled=base.scrambled
                )
                gain = mixed.log_likelihood - first.log_likelihood
                if gain > GAIN + len(chosen) / 2 and mixed.separation > needed:
                    believed = base = mixed
                    break
        if believed is first:
            break

    sizes = np.bincount(label, weight, proba.shape[2])
    if believed is clean:
        share = min(uniform.scrambled, BACKGROUND)
        matrix = (1 - share) * np.eye(len(sizes)) + share * sizes / sizes.sum()
    else:
        matrix = believed.matrix
    overlap = believed.separation < (0.5 if believed is clean else 0.2)
    model = NoiseModel(believed.pool, matrix, 0.0, overlap)
    score = model.judge(proba, label)[0]
    spared = spare_classes(matrix, score, label, weight)
    if not np.allclose(spared, matrix, rtol=1e-3, atol=1e-15):
        model = replace(model, matrix=spared)
        score = model.judge(proba, label)[0]
    return replace(model, noise_rate=float(np.average(score, weights=weight)))
