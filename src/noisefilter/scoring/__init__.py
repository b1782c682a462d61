"""The probability that a label is wrong, from out-of-fold probabilities.

docs/noise-score.md explains the model, and `fit.py` is the place to start reading.
"""

from noisefilter.scoring.fit import fit_noise_model
from noisefilter.scoring.model import NoiseModel

__all__ = ["NoiseModel", "fit_noise_model"]
