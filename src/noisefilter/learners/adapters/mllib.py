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
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col
from pyspark.sql.types import DoubleType, LongType, StructType

from noisefilter.data.block import Block
from noisefilter.data.training_set import TrainingSet
from noisefilter.data.vectors import Vectors, from_matrix
from noisefilter.engines.protocol import Dataset
from noisefilter.engines.spark import SparkEngine
from noisefilter.engines.spark_arrow import dataset_of, frame_of_batches
from noisefilter.errors import InputError
from noisefilter.learners.base import Learner, Predictor, RemotePredictor
from noisefilter.learners.scaling import Scaler


@dataclass(frozen=True)
class MLlibVoter(Learner):
    classifier: Any

    @property
    def name(self) -> str:
        return type(self.classifier).__name__

    def fit(self, data: TrainingSet) -> MLlibModels:
        classifier = self.classifier.copy()
        if classifier.hasParam("weightCol") and classifier.isSet("weightCol"):
            raise InputError(f"As a voter, {self.name} sees no column to take weightCol from.")
        if classifier.hasParam("seed") and not classifier.isSet("seed"):
            classifier.setSeed(data.seed % 2**63)  # PySpark's default differs in every process
        for column in ("features", "label", "prediction", "probability", "rawPrediction"):
            if classifier.hasParam(f"{column}Col"):
                classifier.set(classifier.getParam(f"{column}Col"), column)
        scaler = Scaler.fit(data.base_sample.features, data.encoder.category_counts(), "raw")
        labelled = data.blocks.map(lambda block: block[block.label >= 0])
        rows = _frame(labelled, scaler, data.n_classes).cache()
        try:
            models = [classifier.fit(rows.where(rows.fold != k)) for k in data.folds.held_out]
        finally:
            rows.unpersist()
        return MLlibModels(data.n_classes, scaler, models)

    def fit_standalone(self, data: TrainingSet) -> Predictor:
        raise InputError(f"{self.name} is a Spark classifier already: call its own fit.")


@dataclass(frozen=True)
class MLlibModels(RemotePredictor):
    n_classes: int
    scaler: Scaler
    by_fold: list[Any]

    def __reduce__(self) -> Any:
        return MLlibModels, (self.n_classes, self.scaler, [])  # the JVM's models stay on the driver

    def answer(self, questions: Dataset[Block]) -> Dataset[Any]:
        rows = _frame(questions, self.scaler, self.n_classes)
        folds = [
            model.transform(rows.where(rows.fold == k)) for k, model in enumerate(self.by_fold)
        ]
        graded = "probability" in folds[0].columns
        said = vector_to_array(col("probability")) if graded else "prediction"
        answers = reduce(DataFrame.union, [fold.select("address", "row", said) for fold in folds])
        engine = SparkEngine(rows.sparkSession.sparkContext)
        return dataset_of(engine, answers, partial(_replies, self.n_classes))

    def combine(self, block: Block, replies: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        proba = np.zeros((len(block), self.n_classes), np.float32)
        for rows, found in replies:
            proba[rows - block.row[0]] = found
        return proba

    def probabilities(self, answers: np.ndarray) -> np.ndarray:
        return answers


def _frame(blocks: Dataset[Block], scaler: Scaler, n_classes: int) -> DataFrame:
    # The count of classes keeps a fold that lacks the last one from giving shorter vectors.
    nominal = {"ml_attr": {"type": "nominal", "num_vals": n_classes}}
    schema = StructType().add("address", LongType()).add("row", LongType()).add("fold", LongType())
    schema.add("label", DoubleType(), metadata=nominal).add("features", VectorUDT())

    def to_batch(addressed: tuple[int, Block]) -> pa.RecordBatch:
        address, block = addressed
        whole = np.full(len(block), address), block.row, block.fold.astype(np.int64)
        columns = [*whole, block.label.astype(float), from_matrix(scaler(block))]
        return pa.record_batch(columns, schema.names)

    return frame_of_batches(
        SparkSession.builder.getOrCreate(), blocks.items().map(to_batch), schema
    )


def _replies(n_classes: int, batch: pa.RecordBatch) -> Iterator[tuple[int, list[Any]]]:
    address, row, said = batch[0].to_numpy(), batch[1].to_numpy(), batch[2]
    if pa.types.is_floating(said.type):
        proba = said.to_numpy()[:, None] == np.arange(n_classes)
    else:
        proba = Vectors(said).to_dense(n_classes)
    yield 0, [(int(to), (row[address == to], proba[address == to])) for to in np.unique(address)]
