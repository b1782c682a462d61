"""Other libraries' classifiers as learners. A library is imported only when one of its comes."""

from typing import Any

from noisefilter.errors import InputError
from noisefilter.learners.base import Learner


def as_learner(candidate: Any) -> Learner:
    """One of ours, or a scikit-learn or `pyspark.ml` classifier wrapped as one."""
    if isinstance(candidate, type):
        raise InputError(f"Pass an instance, {candidate.__name__}(), and not the class.")
    if isinstance(candidate, Learner):
        return candidate
    if hasattr(candidate, "getLabelCol") and hasattr(candidate, "fit"):
        from noisefilter.learners.adapters.mllib import MLlibVoter

        return MLlibVoter(candidate)
    if all(hasattr(candidate, method) for method in ("fit", "predict", "get_params")):
        from noisefilter.learners.adapters.scikit import ScikitLearner

        return ScikitLearner(candidate)
    raise InputError(
        "A learner must be one of noisefilter's, or a scikit-learn or pyspark.ml classifier; "
        f"got {candidate!r:.80}."
    )
