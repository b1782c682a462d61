"""Train the network of `noisefilter.scoring.curves` on rows whose mistakes are known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize

from noisefilter.scoring.curves import Curves, Network

MEMBERS, UNITS, RIDGE, STEPS, FOR_KIND = 12, 12, 7e-5, 420, 0.04


class Examples(NamedTuple):
    """Rows of one table or of many."""

    figures: dict[str, np.ndarray]  # by pair
    pair: np.ndarray  # this and the rest are by row
    inputs: np.ndarray
    wrong: np.ndarray
    weight: np.ndarray
    kind: np.ndarray  # of the table's noise: 0 for uniform, 1 for any other, 2 for none

    @classmethod
    def join(cls, parts):
        figures, pairs, inputs, wrong, weight, kind = zip(*parts, strict=True)
        starts = np.cumsum([0, *(pair.max() + 1 for pair in pairs[:-1])])
        weight = np.concatenate(weight)
        return cls(
            {name: np.concatenate([own[name] for own in figures]) for name in figures[0]},
            np.concatenate([pair + start for pair, start in zip(pairs, starts, strict=True)]),
            np.concatenate(inputs, axis=1),
            np.concatenate(wrong),
            (weight / weight.sum()).astype(np.float32),
            np.concatenate(kind),
        )


def log_loss(outputs, examples, for_kind=0.0):
    """The mean log loss of the scores, and its gradient in the network's outputs.

    A share `for_kind` of it is that of the scores and the kind of noise together. Without it, one
    curve would come to stand in for both.
    """
    curves, weight = Curves.from_outputs(outputs), examples.weight
    belief, wrong = curves.parts(examples.pair, examples.inputs)
    # For each kind of noise, and for none: the chance of it and of the row's being right or wrong.
    joint = (
        np.vstack(
            [
                belief * np.where(examples.wrong, wrong, 1 - wrong),
                ~examples.wrong * (1 - belief.sum(axis=0)).clip(0),
            ]
        )
        + 1e-6
    )
    likelihood, is_kind = joint.sum(axis=0), np.arange(3)[:, None] == examples.kind
    loss = (1 - for_kind) * np.log(likelihood) + for_kind * np.log((joint * is_kind).sum(axis=0))
    share = (1 - for_kind) * joint[:2] / likelihood + np.float32(for_kind) * is_kind[:2]
    by_offset = weight * share * (wrong - examples.wrong)
    by_row = *(weight * (belief - share)), *by_offset, *(by_offset * examples.inputs)
    gradient = np.array([np.bincount(examples.pair, values) for values in by_row], np.float32)
    gradient[4:] *= curves.slope / 2
    return -(weight * loss).sum(dtype=float), gradient


def train_average(examples, seeds=range(MEMBERS)):
    """Networks differ from start to start where tables are few. Their mean is one wider one."""
    tasks = (delayed(train)(examples, list(examples.figures), seed=seed) for seed in seeds)
    return average(Parallel()(tasks))


def average(members):
    outputs = [member.output[:-1] for member in members]
    output = np.vstack([*outputs, sum(member.output[-1] for member in members)]) / len(members)
    hidden = np.hstack([member.hidden for member in members])
    return replace(members[0], hidden=hidden.round(3), output=output.round(3))


def train(examples, names, units=UNITS, ridge=RIDGE, steps=STEPS, for_kind=FOR_KIND, seed=0):
    """The network that reads the figures `names`."""
    by_pair = np.bincount(examples.pair, examples.weight)
    values = np.array([examples.figures[name] for name in names])
    ranges = np.quantile(values, [0.002, 0.998], axis=1, weights=by_pair, method="inverted_cdf").T
    untrained = Network(names, ranges.astype(float).round(3), np.empty(0), np.empty(0))
    inputs = untrained.inputs(examples.figures)
    # Standardised, so that the ridge holds every figure back alike.
    mean = inputs @ by_pair
    spread = np.sqrt((inputs - mean[:, None]) ** 2 @ by_pair)
    inputs = _with_constant((inputs - mean[:, None]) / spread[:, None]).astype(np.float32)

    def layers(point):
        hidden, output = np.split(point, [len(inputs) * units])
        return hidden.reshape(-1, units), output.reshape(-1, 6)

    def loss(point):
        hidden, output = layers(point.astype(np.float32))
        active = _with_constant(np.tanh(hidden.T @ inputs))
        value, by_output = log_loss(np.clip(output.T @ active, -40, 40), examples, for_kind)
        by_unit = (output @ by_output * (1 - active**2))[:-1]
        gradient = np.r_[(inputs @ by_unit.T).ravel(), (active @ by_output.T).ravel()]
        return 100 * (value + ridge * point @ point / 2), 100 * (gradient + ridge * point)

    start = np.random.default_rng(seed).normal(0, 0.1, len(inputs) * units + 6 * (units + 1))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": steps})
    hidden, output = layers(best.x)
    hidden[:-1] /= spread[:, None]
    hidden[-1] -= mean @ hidden[:-1]
    return Network(names, untrained.ranges, hidden, output)


def _with_constant(values):
    return np.vstack([values, np.ones_like(values[:1])])
