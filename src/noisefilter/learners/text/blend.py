"""How far to trust each of several linear models, learnt from rows that they did not train on."""

import numpy as np

TRUST_PENALTY, INTERCEPT_PENALTY = 0.1, 1.0
"""On the squares, against the summed loss. They matter only for a handful of rows."""


def fit_blend(
    scores: np.ndarray, label: np.ndarray, weight: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `trust` and `intercepts` under which softmax(trust · scores + intercepts) fits best.

    `scores` are models × rows × classes. No trust is below zero, so models that know nothing
    leave the `prior`.
    """
    from scipy.optimize import minimize

    n_models, n_rows, n_classes = scores.shape
    # Classes × rows, so that sums over the classes run along whole arrays.
    scores = scores.transpose(0, 2, 1).copy()
    scores -= scores.mean(axis=1, keepdims=True)
    centres = scores.mean(axis=2)
    scores -= centres[:, :, None]
    spreads = np.sqrt(np.einsum("mkn,mkn->m", scores, scores, dtype=float) / scores[0].size) + 1e-6
    scores /= spreads.astype(np.float32)[:, None, None]
    own, weight = label * n_rows + np.arange(n_rows), weight / weight.sum()
    # A step of one in these units changes the loss about equally, which spares most iterations.
    units = np.append(np.ones(n_models), 1 / np.sqrt(prior + 1 / n_rows))
    penalty = np.repeat([TRUST_PENALTY, INTERCEPT_PENALTY], [n_models, n_classes]) / n_rows

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        point = point * units
        logits = np.einsum("m,mkn->kn", point[:n_models].astype(np.float32), scores)
        logits += (np.log(prior) + point[n_models:]).astype(np.float32)[:, None]
        logits -= logits.max(axis=0)
        errors = np.exp(np.maximum(logits, -30))
        total = errors.sum(axis=0)
        loss = (weight * (np.log(total) - logits.take(own))).sum() + (penalty * point**2).sum() / 2
        errors.ravel()[own] -= total
        errors *= (weight / total).astype(np.float32)
        by_model = np.einsum("mkn,kn->mk", scores, errors).sum(axis=1)
        return loss, (np.append(by_model, errors.sum(axis=1)) + penalty * point) * units

    start = np.append(np.full(n_models, 1 / n_models), np.zeros(n_classes))
    bounds = [(0, np.inf)] * n_models + [(-np.inf, np.inf)] * n_classes
    options = {"maxiter": 50, "ftol": 1e-5}
    best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x * units
    trust = best[:n_models] / spreads
    intercepts = np.log(prior) + best[n_models:] - (trust[:, None] * centres).sum(axis=0)
    return trust.astype(np.float32), intercepts.astype(np.float32)
