"""A noise rate for each source of labels, shrunk towards the rates of the others."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from noisefilter.scoring.evidence import Evidence

RATES = np.linspace(0.02, 0.98, 25) ** 2
# So many rows with the whole table's class shares are added to each source's own.
PRIOR_ROWS = 20
PRIOR_STEPS = 150
# The share of the rows, from the most reliable sources, whose labels are taken as the best to hope.
RELIABLE = 0.1
LEAST_RATE = 0.05  # of the common one


def fit_sources(
    evidence: Evidence, source: np.ndarray, common_rate: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each source, a factor on the odds of a wrong label, and its share of wrong labels.

    Only the differences between sources are used, since overlap adds to the rates of all alike.
    Where they differ by more than `common_rate` allows for, they show that it is too low.
    """
    known = source >= 0
    source, weight = source[known], evidence.disputes.rows.weight[known]
    sizes = np.bincount(source, weight)
    right = _chance_of_right_label(evidence, known, source)
    elsewhere = (1 - right) / (evidence.disputes.rows.n_classes - 1)
    log_likelihood = [
        np.bincount(source, weight * np.log((1 - rate) * right + rate * elsewhere))
        for rate in RATES
    ]
    rates = _shrunk_rates(softmax(log_likelihood, axis=0), np.flatnonzero(sizes))

    order = np.argsort(rates, kind="stable")
    best = rates[order[np.cumsum(sizes[order]).searchsorted(RELIABLE * sizes.sum())]]
    mean = np.average(rates, weights=sizes)
    allowed = min(common_rate, mean)
    level = max(allowed, mean - best)
    rates = np.clip(rates - mean + level, LEAST_RATE * level, RATES[-1])
    rates[sizes == 0] = level
    odds = rates / (1 - rates) * (1 - allowed) / allowed
    return odds, np.minimum(rates + common_rate - allowed, RATES[-1])


def _chance_of_right_label(evidence: Evidence, known: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Under each source's own class shares: one that saw only a rare class is not careless."""
    rows, label = evidence.disputes.rows, evidence.disputes.rows.label[known]
    shares = (rows.by_class(rows.label) + 1) / (rows.total() + rows.n_classes)
    shape = source.max() + 1, rows.n_classes
    counts = csr_array((rows.weight[known], (source, label)), shape)[source].toarray().T
    own = label, np.arange(len(label))
    counts[own] -= rows.weight[known]
    truth = evidence.uniform.truth[:, known] * (counts / shares[:, None] + PRIOR_ROWS)
    return truth[own] / truth.sum(axis=0)


def _shrunk_rates(likelihood: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Empirical Bayes: how the sources spread over `RATES` is estimated too, by EM."""
    prior, seen = np.ones(len(RATES)), likelihood[:, present[:: 1 + len(present) // 5_000]]
    for _ in range(PRIOR_STEPS):
        prior *= np.einsum("rs,s->r", seen, 1 / np.einsum("r,rs->s", prior, seen))
        prior += 0.02 / len(RATES)
    posterior = likelihood * prior[:, None]
    return np.einsum("r,rs->s", RATES, posterior) / posterior.sum(axis=0)
