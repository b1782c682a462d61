"""Find and remove wrong labels in classification data, on Apache Spark or in memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from noisefilter.classifier.model import Model as Model
    from noisefilter.classifier.model import train as train
    from noisefilter.errors import InputError as InputError
    from noisefilter.filters import EnsembleFilter as EnsembleFilter
    from noisefilter.filters import HeterogeneousFilter as HeterogeneousFilter
    from noisefilter.filters import HomogeneousFilter as HomogeneousFilter
    from noisefilter.filters import NeighborFilter as NeighborFilter
    from noisefilter.filters import NoiseFilter as NoiseFilter
    from noisefilter.learners.boosting import BoostedTrees as BoostedTrees
    from noisefilter.learners.ferns.learner import RandomFerns as RandomFerns
    from noisefilter.learners.kernel_ridge import KernelRidge as KernelRidge
    from noisefilter.learners.logistic import LogisticRegression as LogisticRegression
    from noisefilter.learners.neighbors.learner import NearestNeighbors as NearestNeighbors
    from noisefilter.learners.network.learner import NeuralNetwork as NeuralNetwork
    from noisefilter.learners.text.learner import NgramClassifier as NgramClassifier
    from noisefilter.learners.trees.forest import BaggedTrees as BaggedTrees
    from noisefilter.learners.trees.forest import RandomForest as RandomForest
    from noisefilter.loading import load as load
    from noisefilter.names import Verdict as Verdict
    from noisefilter.noise import add_noise as add_noise
    from noisefilter.noise import evaluate as evaluate
    from noisefilter.result import FittedFilter as FittedFilter
    from noisefilter.result import Result as Result
    from noisefilter.summary import Summary as Summary
    from noisefilter.voting import Ballots as Ballots
    from noisefilter.voting import at_least as at_least
    from noisefilter.voting import consensus as consensus
    from noisefilter.voting import likely_wrong as likely_wrong
    from noisefilter.voting import majority as majority
    from noisefilter.voting import weighted as weighted

__version__ = "0.2.1"

# Names are loaded on first use, since Numba and Arrow take about a second to import.
_NAMES = {
    "errors": ["InputError"],
    "filters": [
        "EnsembleFilter",
        "HeterogeneousFilter",
        "HomogeneousFilter",
        "NeighborFilter",
        "NoiseFilter",
    ],
    "learners.ferns.learner": ["RandomFerns"],
    "learners.trees.forest": ["BaggedTrees", "RandomForest"],
    "learners.kernel_ridge": ["KernelRidge"],
    "learners.network.learner": ["NeuralNetwork"],
    "learners.boosting": ["BoostedTrees"],
    "learners.text.learner": ["NgramClassifier"],
    "learners.logistic": ["LogisticRegression"],
    "learners.neighbors.learner": ["NearestNeighbors"],
    "classifier.model": ["Model", "train"],
    "loading": ["load"],
    "noise": ["add_noise", "evaluate"],
    "names": ["Verdict"],
    "result": ["FittedFilter", "Result"],
    "summary": ["Summary"],
    "voting": ["Ballots", "at_least", "consensus", "likely_wrong", "majority", "weighted"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'noisefilter' has no attribute {name!r}")
    return getattr(import_module(f"noisefilter.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
