import numpy as np
import pandas as pd
import pytest

import noisefilter as nf
from noisefilter.learners.network import training
from noisefilter.learners.network.inputs import plan_inputs
from noisefilter.learners.network.learner import Network


def naive_loss(inputs, parameters, bins, label):
    steps = inputs.unit * parameters[0]
    curves = steps.cumsum(axis=0)
    curves[1:] -= (inputs.share * curves).sum(axis=0)
    tables = np.where(inputs.is_curve, curves, steps)
    scores = Network(inputs.column, tables, parameters[1:]).scores(bins)
    return (np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(bins)), label]).sum()


def test_the_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    bins = random.integers([0, 1, 0], 6, size=(training.BATCH_ROWS, 3), dtype=np.uint8)
    label = random.integers(3, size=len(bins), dtype=np.int32)
    inputs = plan_inputs(bins, np.full(3, 6), categorical={2})
    work = training.new_workspace(inputs, np.zeros(3), width=8, seed=0)
    work.parameters[0][:] = random.normal(size=inputs.unit.shape)
    start = [part.astype(float) for part in work.parameters]
    training._train(inputs, bins, label, 1, 1, work)

    for at, gradient in enumerate(work.gradients):
        direction = random.normal(size=gradient.shape)
        moved = [[*start[:at], start[at] + h * direction, *start[at + 1 :]] for h in (1e-6, -1e-6)]
        above, below = (naive_loss(inputs, parameters, bins, label) for parameters in moved)
        assert (gradient * direction).sum() == pytest.approx((above - below) / 2e-6, rel=1e-3)


def test_it_learns_a_product_from_rows_sorted_by_their_label():
    x = np.random.default_rng(0).normal(size=(8_000, 8))
    frame = pd.DataFrame(x).assign(label=x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) > 0)
    model = nf.train(nf.NeuralNetwork(), frame[:7_000].sort_values("label"))
    predicted = model.predict(frame[7_000:])
    assert (predicted.prediction == predicted.label).mean() > 0.95
