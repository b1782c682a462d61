"""Open what was saved."""

from os import PathLike

import noisefilter.learners.defaults
import noisefilter.learners.ferns.learner
import noisefilter.learners.neighbors.learner  # noqa: F401 (they register their stored classes)
from noisefilter import storage
from noisefilter.classifier.model import Model
from noisefilter.result import FittedFilter


def load(path: str | PathLike[str]) -> Model | FittedFilter:
    """Read what `Model.save` or `FittedFilter.save` wrote."""
    if isinstance(content := storage.read(path), FittedFilter):
        return content
    classifier, outcomes, diagnostics = content
    return Model(classifier, outcomes, lambda: diagnostics)
