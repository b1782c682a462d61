"""A stage for `pyspark.ml` pipelines. Its names follow Spark's camelCase."""

from __future__ import annotations

from typing import Any, Self

from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame

from noisefilter.errors import InputError
from noisefilter.filters import METHODS, make_filter, unused_settings
from noisefilter.voting import name_to_save, parse_vote, vote_name

FILTER_ARGUMENTS = {
    "numTrees": "n_trees",
    "numFolds": "n_folds",
    "maxDepth": "max_depth",
    "numNeighbors": "n_neighbors",
    "vote": "vote",
    "seed": "seed",
    "protectClasses": "protect_classes",
}


def _param(name: str, doc: str, convert: Any = None) -> Param[Any]:
    return Param(Params._dummy(), name, doc, convert)


def _to_vote(vote: Any) -> Any:
    """A built-in vote becomes its name, which can be saved."""
    return vote_name(vote) or vote if callable(vote) else parse_vote(vote).__name__


class FilteredClassifier(Estimator[Model], MLReadable["FilteredClassifier"], MLWritable):
    """Filters the training rows, fits the classifier on what is left, and returns its model.

    The model does not filter, so test rows are never dropped. It only carries the
    filter's `Summary`, as `filterSummary`. The label and features columns are the classifier's.
    A Param that is not set takes the method's own default.
    """

    classifier = _param("classifier", "the pyspark.ml classifier to fit on the clean rows")
    method = _param("method", f"the filter: {', '.join(METHODS)}", TypeConverters.toString)
    vote = _param("vote", "a vote, or its name, such as consensus or likely_wrong(0.9)", _to_vote)
    numTrees = _param("numTrees", "trees in the filter's forest", TypeConverters.toInt)
    numFolds = _param("numFolds", "folds of the filter", TypeConverters.toInt)
    maxDepth = _param("maxDepth", "depth of the trees, for hme and hte", TypeConverters.toInt)
    numNeighbors = _param("numNeighbors", "neighbours, for hte and enn", TypeConverters.toInt)
    seed = _param("seed", "the filter's random seed", TypeConverters.toInt)
    protectClasses = _param("protectClasses", "no class is gutted", TypeConverters.toBoolean)
    relabel = _param("relabel", "correct noisy rows and keep them", TypeConverters.toBoolean)
    groupCol = _param("groupCol", "rows of one group stay in one fold", TypeConverters.toString)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(method="auto", seed=0, protectClasses=True, relabel=False)
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        for name in params:
            if not self.hasParam(name):
                known = ", ".join(param.name for param in self.params)
                raise TypeError(f"FilteredClassifier has no Param {name!r}. It has {known}.")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def __getattr__(self, name: str) -> Any:
        """Spark's `getNumTrees()` and `setNumTrees(value)`, for every Param."""
        verb, param = name[:3], name[3:4].lower() + name[4:]
        if verb not in ("get", "set") or not isinstance(getattr(type(self), param, None), Param):
            raise AttributeError(f"FilteredClassifier has no attribute {name!r}")
        if verb == "get":
            return lambda: self.getOrDefault(param)
        return lambda value: self._set(**{param: value})

    def copy(self, extra: Any = None) -> Self:
        """A tuning grid may hold the classifier's Params beside ours."""
        copied = super().copy(extra)
        if copied.isSet("classifier"):
            copied._set(classifier=copied.getOrDefault("classifier").copy(extra))
        return copied

    def _fit(self, dataset: DataFrame) -> Model:
        classifier = self._classifier()
        group = self.getOrDefault("groupCol") if self.isSet("groupCol") else None
        label, features = classifier.getLabelCol(), classifier.getFeaturesCol()
        with self._filter().run(dataset, label, features, group=group) as result:
            rows = result.relabeled if self.getOrDefault("relabel") else result.clean
            model = classifier.fit(rows)
        model.filterSummary = result.summary
        return model

    def _classifier(self) -> Any:
        classifier = self.getOrDefault("classifier") if self.isSet("classifier") else None
        if not (isinstance(classifier, Estimator) and hasattr(classifier, "getLabelCol")):
            raise InputError(f"Set classifier to a pyspark.ml classifier; got {classifier!r:.80}.")
        return classifier

    def _filter(self) -> Any:
        method = self.getOrDefault("method")
        settings = {
            argument: self.getOrDefault(param)
            for param, argument in FILTER_ARGUMENTS.items()
            if self.isDefined(param)
        }
        # A grid that crosses methods with settings holds some that a method has no use for.
        return make_filter(method, **settings | dict.fromkeys(unused_settings(method, settings)))

    def write(self) -> MLWriter:
        self._classifier()
        if self.isSet("vote") and callable(vote := self.getOrDefault("vote")):
            name_to_save(vote)  # refuses it, since a built-in vote has become its name
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[FilteredClassifier]:
        return _Reader()


class _Writer(MLWriter):
    def __init__(self, stage: FilteredClassifier) -> None:
        super().__init__()
        self.stage = stage

    def saveImpl(self, path: str) -> None:
        stage = self.stage
        plain = {p.name: stage.getOrDefault(p) for p in stage.params if stage.isSet(p)}
        classifier = plain.pop("classifier")
        DefaultParamsWriter.saveMetadata(stage, path, self.sc, paramMap=plain)
        classifier.save(f"{path}/classifier")


class _Reader(MLReader[FilteredClassifier]):
    def load(self, path: str) -> FilteredClassifier:
        metadata = DefaultParamsReader.loadMetadata(path, self.sc)
        stage = FilteredClassifier()._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(stage, metadata)
        classifier: Any = DefaultParamsReader.loadParamsInstance(f"{path}/classifier", self.sc)
        return stage.setParams(classifier=classifier)
