"""The probability that a label is wrong, from out-of-fold probabilities.

The learners' pooled opinion gives the true class, and a noise matrix turns that into the given
label. docs/noise-score.md explains the model.
"""

from noisefilter.scoring.fit import fit_noise_model
from noisefilter.scoring.model import NoiseModel

__all__ = ["NoiseModel", "fit_noise_model"]
