"""A `pyspark.ml` classifier as a voter. It trains and predicts in the JVM, on all the rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.functions import array, array_position, col, lit
from pyspark.sql.types import LongType, StructType
from pyspark.sql.utils import is_remote

from noisefilter.data.block import Block
from noisefilter.data.training_set import TrainingSet
from noisefilter.data.vectors import from_matrix
from noisefilter.engines.protocol import Dataset
from noisefilter.engines.spark import SparkEngine
from noisefilter.engines.spark_arrow import dataset_of, frame_of_batches
from noisefilter.errors import InputError
from noisefilter.learners.adapters.inputs import Numbers
from noisefilter.learners.base import Learner, Predictor, RemotePredictor


@dataclass(frozen=True)
class MLlibVoter(Learner):
    classifier: Any

    def __post_init__(self) -> None:
        if not self.classifier.hasParam("rawPredictionCol"):
            raise InputError(f"{self.name} is not a classifier.")

    @property
    def name(self) -> str:
        return type(self.classifier).__name__

    def fit(self, data: TrainingSet) -> MLlibModels:
        if is_remote():
            raise InputError(
                f"{self.name} cannot vote over Spark Connect, which has no RDDs. Use one of "
                "noisefilter's learners or scikit-learn's."
            )
        classifier = self.classifier.copy()
        if classifier.hasParam("weightCol") and classifier.isSet("weightCol"):
            raise InputError(f"As a voter, {self.name} sees no column to take weightCol from.")
        if classifier.hasParam("seed") and not classifier.isSet("seed"):
            classifier.setSeed(data.seed % 2**63)  # PySpark's default differs in every process
        for column in ("features", "label", "prediction", "probability", "rawPrediction"):
            if classifier.hasParam(f"{column}Col"):
                classifier.set(classifier.getParam(f"{column}Col"), column)
        form = Numbers.of(data)
        labelled = data.blocks.map(lambda block: block[block.label >= 0])
        rows = _frame(labelled, form).cache()
        try:
            pairs = rows.select("fold", "label").distinct().collect()
            models = []
            for k in data.folds.held_out:
                present = sorted({label for fold, label in pairs if fold != k})
                models.append(FoldModel.fit(classifier, rows.where(rows.fold != k), present))
        finally:
            rows.unpersist()
        return MLlibModels(data.n_classes, form, models)

    def fit_standalone(self, data: TrainingSet) -> Predictor:
        raise InputError(f"{self.name} is a Spark classifier already: call its own fit.")


@dataclass(frozen=True)
class FoldModel:
    """It knows the classes that it saw as 0, 1, 2..., since some classifiers close any gaps."""

    model: Any
    classes: list[int]

    @classmethod
    def fit(cls, classifier: Any, rows: DataFrame, classes: list[int]) -> FoldModel:
        if len(classes) < 2:  # which many classifiers refuse
            return cls(None, classes)
        if classifier.hasParam("thresholds") and classifier.isSet("thresholds"):
            given = classifier.getThresholds()
            if len(given) > classes[-1]:
                classifier = classifier.copy().setThresholds([given[k] for k in classes])
        position = array_position(_constants(classes), col("label")) - 1
        nominal = {"ml_attr": {"type": "nominal", "num_vals": len(classes)}}
        label = position.cast("double").alias("label", metadata=nominal)
        return cls(classifier.fit(rows.select(label, "features")), classes)

    def predict(self, rows: DataFrame) -> DataFrame:
        """Each row's address and number, some classes, and their probabilities."""
        classes, proba = _constants(self.classes), array(lit(1.0))
        if self.model is not None:
            rows = self.model.transform(rows.drop("label"))
            if "probability" in rows.columns:
                proba = vector_to_array(col("probability"))
            else:
                classes = array(classes[col("prediction").cast("int")])
        return rows.select("address", "row", classes.alias("classes"), proba.alias("proba"))


@dataclass(frozen=True)
class MLlibModels(RemotePredictor):
    n_classes: int
    form: Numbers
    by_fold: list[FoldModel]

    def __reduce__(self) -> Any:
        return MLlibModels, (self.n_classes, self.form, [])  # the JVM's models stay on the driver

    def answer(self, questions: Dataset[Block]) -> Dataset[Any]:
        rows = _frame(questions, self.form)
        folds = [model.predict(rows.where(rows.fold == k)) for k, model in enumerate(self.by_fold)]
        answers = reduce(lambda some, more: some.union(more), folds)
        engine = SparkEngine(rows.sparkSession.sparkContext)
        return dataset_of(engine, answers, partial(_replies, self.n_classes))

    def combine(self, block: Block, replies: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        proba = np.zeros((len(block), self.n_classes), np.float32)
        for rows, found in replies:
            proba[rows - block.row[0]] = found
        return proba

    def probabilities(self, answers: np.ndarray) -> np.ndarray:
        return answers


def _constants(numbers: list[int]) -> Column:
    return lit(np.array(numbers, np.int64))


def _frame(blocks: Dataset[Block], form: Numbers) -> DataFrame:
    schema = StructType().add("address", LongType()).add("row", LongType()).add("fold", LongType())
    schema.add("label", LongType()).add("features", VectorUDT())

    def to_batch(addressed: tuple[int, Block]) -> pa.RecordBatch:
        address, block = addressed
        whole = np.full(len(block), address), block.row, block.fold.astype(np.int64)
        columns = [*whole, block.label.astype(np.int64), from_matrix(form.take(block))]
        return pa.record_batch(columns, schema.names)

    return frame_of_batches(
        SparkSession.builder.getOrCreate(), blocks.items().map(to_batch), schema
    )


def _replies(n_classes: int, batch: pa.RecordBatch) -> Iterator[tuple[int, list[Any]]]:
    address, row, classes = batch[0].to_numpy(), batch[1].to_numpy(), batch[2]
    proba = np.zeros((len(row), n_classes), np.float32)
    of_row = np.repeat(np.arange(len(row)), classes.value_lengths())
    proba[of_row, classes.flatten()] = batch[3].flatten()
    yield 0, [(int(to), (row[address == to], proba[address == to])) for to in np.unique(address)]
