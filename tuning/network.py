"""Train the network of `noisefilter.scoring.curves` on rows whose mistakes are known."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from noisefilter.scoring.curves import N_LAYERS, Curves, Network, activations

MEMBERS, UNITS = 4, 64
BATCHES, EPOCHS, LEARNING_RATE, WEIGHT_DECAY, FOR_KIND = 150, 36, 0.004, 0.1, 0.2
JITTER = 0.25  # of the inputs, in standard deviations, which keeps the network smooth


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


def train(cases, names, members=MEMBERS):
    """The network that reads the figures `names`.

    Networks differ from start to start where tables are few, so it is the mean of several.
    """
    order = np.random.default_rng(0).permutation(len(cases))
    batches = [Examples.join([cases[at] for at in order[n::BATCHES]]) for n in range(BATCHES)]
    some = Examples.join(batches[: BATCHES // 4])
    by_pair = np.bincount(some.pair, some.weight)
    values = np.array([some.figures[name] for name in names])
    ranges = np.quantile(values, [0.002, 0.998], axis=1, weights=by_pair, method="inverted_cdf").T
    untrained = Network(names, ranges.astype(float).round(3), [])
    mean = by_pair @ untrained.inputs(some.figures)
    spread = np.sqrt(by_pair @ (untrained.inputs(some.figures) - mean) ** 2)
    inputs = [((untrained.inputs(b.figures) - mean) / spread).astype(np.float32) for b in batches]

    trained = Parallel()(delayed(_descend)(inputs, batches, seed) for seed in range(members))
    for first, *_ in trained:  # to read the inputs as they were before standardising
        first[:-1] /= spread[:, None]
        first[-1] -= mean @ first[:-1]
    rounded = [[weights.astype(float).round(3) for weights in layers] for layers in trained]
    return Network(names, untrained.ranges, rounded)


def _descend(inputs, batches, seed):
    """AdamW, at a rate that falls to nothing."""
    random, n_steps = np.random.default_rng(seed), EPOCHS * len(batches)
    sizes = pairwise([inputs[0].shape[1], *[UNITS] * (N_LAYERS - 1), 6])
    layers = [random.standard_normal((n + 1, m), np.float32) / n**0.5 for n, m in sizes]
    layers[-1] *= 0.1
    moments = [np.zeros((2, *weights.shape), np.float32) for weights in layers]
    turns = np.concatenate([random.permutation(len(batches)) for _ in range(EPOCHS)])
    for step, turn in enumerate(turns, 1):
        jitter = (random.random(inputs[turn].shape, np.float32) - 0.5) * (JITTER * 12**0.5)
        *values, outputs = activations(layers, inputs[turn] + jitter)
        slope = log_loss(outputs.T.clip(-30, 30).copy(), batches[turn], FOR_KIND)[1].T
        rate = LEARNING_RATE * min(step / 30, 1 - step / n_steps)
        for weights, (mean, square), read in [*zip(layers, moments, values, strict=True)][::-1]:
            change = np.vstack([read.T @ slope, slope.sum(axis=0)])
            slope = slope @ weights[:-1].T * (read > 0)
            mean += 0.1 * (change + 1e-15 - mean)  # never subnormal, and slow
            square += 0.01 * (change**2 + 1e-20 - square)
            weights[:-1] *= 1 - rate * WEIGHT_DECAY
            weights -= rate * (1 - 0.99**step) ** 0.5 * mean / (np.sqrt(square) + 1e-7)
    return layers
