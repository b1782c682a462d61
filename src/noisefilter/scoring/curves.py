"""The score as a curve in a row's margins, and the network that picks each pair's curve."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from noisefilter.scoring.margins import Margins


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
    """One hidden layer, from a pair's evidence to its curves. `tuning/tune.py` trains it."""

    names: list[str]
    ranges: np.ndarray
    """Figures × 2. Beyond the range that it was trained on, a figure counts as its end."""
    hidden: np.ndarray
    """Figures and a constant × units."""
    output: np.ndarray
    """Units and a constant × 6."""

    def inputs(self, figures: dict[str, np.ndarray]) -> np.ndarray:
        """Figures × pairs, each from -1 to 1."""
        low, high = self.ranges.T[:, :, None]
        values = np.array([figures[name] for name in self.names])
        return np.clip(2 * (values - low) / (high - low) - 1, -1, 1)

    def outputs(self, figures: dict[str, np.ndarray]) -> np.ndarray:
        return _layer(self.output, np.tanh(_layer(self.hidden, self.inputs(figures))))

    def curves(self, figures: dict[str, np.ndarray]) -> Curves:
        return Curves.from_outputs(self.outputs(figures))


def _layer(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return np.einsum("io,ip->op", weights[:-1], inputs) + weights[-1][:, None]


@cache
def trained_network() -> Network:
    """The one that ships with the package."""
    saved = json.loads(files(__package__).joinpath("network.json").read_text())
    arrays = (np.array(list(saved[part].values())) for part in ("ranges", "hidden", "output"))
    return Network(list(saved["ranges"]), *arrays)
