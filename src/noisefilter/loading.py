"""Open what was saved."""

from os import PathLike

import noisefilter.learners.defaults
import noisefilter.learners.ferns.learner
import noisefilter.learners.neighbors.learner  # noqa: F401 (they register their stored classes)
from noisefilter import storage
from noisefilter.classifier.model import Model


def load(path: str | PathLike[str]) -> Model:
    """Read what `Model.save` wrote."""
    classifier, outcomes, diagnostics = storage.read(path)
    return Model(classifier, outcomes, lambda: diagnostics)
