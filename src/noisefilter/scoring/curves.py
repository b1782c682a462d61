"""The score as a curve in a row's margins, and the network that picks each pair's curve."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from noisefilter.scoring.margins import Margins

N_LAYERS = 3
UNSEEN_NOISE = 0.1
"""Of the belief in no noise. Some leaves no trace, so the second curve still ranks the rows."""


class Curves(NamedTuple):
    """Each field is 2 × pairs: first for uniform noise, then for noise that favours some rows."""

    belief: np.ndarray
    """That the noise is of this kind. What the two leave of 1 is the belief in none."""
    offset: np.ndarray
    slope: np.ndarray

    @classmethod
    def from_outputs(cls, outputs: np.ndarray) -> Self:
        """From the network's, which are 6 × pairs."""
        odds = np.exp(outputs[:2])
        return cls(odds / (1 + odds.sum(axis=0)), outputs[2:4], np.exp(outputs[4:] / 2))

    def parts(self, pair: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each kind of noise and row: the belief, and the score if that is the kind."""
        belief, offset, slope = (field.take(pair, axis=1) for field in self)
        return belief, expit(offset + slope * inputs)

    def score(self, pair: np.ndarray, margins: Margins) -> np.ndarray:
        belief, wrong = self.parts(pair, curve_inputs(margins))
        return belief[0] * wrong[0] + belief[1] * wrong[1]


def curve_inputs(margins: Margins) -> np.ndarray:
    """Large margins are damped, since learners that are very sure are seldom as right."""
    return np.stack([margins.uniform_logit, 2 * np.arcsinh(margins.margin)])


@dataclass(frozen=True)
class Network:
    """From a pair's evidence to its curves. `tuning/tune.py` trains it."""

    names: list[str]
    ranges: np.ndarray
    """Figures × 2. Beyond the range that it was trained on, a figure counts as its end."""
    members: list[list[np.ndarray]]
    """Small networks whose outputs are averaged. A layer is (inputs, then a constant) × units."""

    def inputs(self, figures: dict[str, np.ndarray]) -> np.ndarray:
        """Pairs × figures, each from -1 to 1."""
        low, high = self.ranges.T
        values = np.column_stack([figures[name] for name in self.names])
        return np.clip(2 * (values - low) / (high - low) - 1, -1, 1)

    def outputs(self, figures: dict[str, np.ndarray]) -> np.ndarray:
        """Rounded from float64, so that how BLAS splits a product cannot show."""
        inputs = self.inputs(figures)
        by_member = [activations(layers, inputs)[-1] for layers in self.members]
        return np.mean(by_member, axis=0).T.round(5)

    def curves(self, figures: dict[str, np.ndarray]) -> Curves:
        curves = Curves.from_outputs(self.outputs(figures))
        curves.belief[1] += UNSEEN_NOISE * (1 - curves.belief.sum(axis=0))
        return curves


def activations(layers: list[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """The inputs, the rectified units of each hidden layer, and the outputs."""
    values = [inputs]
    for weights in layers:
        summed = values[-1] @ weights[:-1] + weights[-1]
        values.append(summed if weights is layers[-1] else np.maximum(summed, 0))
    return values


@cache
def trained_network() -> Network:
    """The one that ships with the package."""
    saved = json.loads(files(__package__).joinpath("network.json").read_text())
    ranges, *layers = (np.array(list(part.values())) for part in saved.values())
    members = [layers[at : at + N_LAYERS] for at in range(0, len(layers), N_LAYERS)]
    return Network(list(saved["ranges"]), ranges, members)
