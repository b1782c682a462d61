import numpy as np
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.classification import (
    DecisionTreeClassifier,
    LinearSVC,
    NaiveBayes,
    RandomForestClassifier,
)
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from tables import as_frame, as_pairs, blobs, noisy_blobs

import noisefilter as nf
from noisefilter.ml import FilteredClassifier

pytestmark = pytest.mark.usefixtures("spark")


def assembler():
    return VectorAssembler(inputCols=["x0", "x1", "x2", "x3"], outputCol="inputs")


def test_a_pipeline_learns_from_the_clean_rows_and_predicts_for_all(spark):
    frame = as_frame(spark, noisy_blobs(rate=0.2))
    tree = DecisionTreeClassifier(featuresCol="inputs", maxDepth=20)
    model = Pipeline(stages=[assembler(), FilteredClassifier(classifier=tree)]).fit(frame)
    predicted = model.transform(frame).select("prediction", "true_label").collect()
    assert len(predicted) == 600
    assert np.mean([guess == truth for guess, truth in predicted]) > 0.96  # unfiltered: 0.8
    assert 100 < model.stages[1].filterSummary.n_noisy < 150


def test_a_grid_tunes_both_the_filter_and_the_classifier(spark):
    frame = assembler().transform(as_frame(spark, noisy_blobs())).cache()
    tree = DecisionTreeClassifier(featuresCol="inputs", maxDepth=0)
    stage = FilteredClassifier(classifier=tree, method="nonsense").setNumTrees(5)
    grid = ParamGridBuilder().addGrid(tree.maxDepth, [0, 3]).addGrid(stage.method, ["hme"]).build()
    evaluator = MulticlassClassificationEvaluator(metricName="accuracy")
    tuned = CrossValidator(
        estimator=stage, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2
    ).fit(frame)
    assert tuned.avgMetrics[0] < 0.5 < 0.8 < tuned.avgMetrics[1]
    frame.unpersist()


def test_a_pipeline_saves_and_loads_with_its_vote(tmp_path):
    stage = FilteredClassifier(
        classifier=NaiveBayes(smoothing=3), method="hte", vote=nf.at_least(2)
    )
    Pipeline(stages=[assembler(), stage]).save(str(tmp_path / "saved"))
    loaded = Pipeline.load(str(tmp_path / "saved")).getStages()[1]
    assert (loaded.uid, loaded.getMethod(), loaded.getVote()) == (stage.uid, "hte", "at_least(2)")
    assert loaded.getClassifier().getSmoothing() == 3
    with pytest.raises(nf.InputError, match="Votes are saved by name"):
        stage.setVote(lambda ballots: ballots.wrong[:, 0]).save(str(tmp_path / "lambda"))
    assert not (tmp_path / "lambda").exists()


def test_mllib_classifiers_vote_on_executors(spark, distributed):
    noise_filter = nf.EnsembleFilter([RandomForestClassifier(numTrees=5, labelCol="y")], n_folds=2)
    with noise_filter.run(as_frame(spark, noisy_blobs(sizes=(300, 300)))) as result:
        assert nf.evaluate(result).f1 > 0.85


def test_mllib_classifiers_have_not_seen_the_rows_they_judge(spark):
    noise_filter = nf.EnsembleFilter([DecisionTreeClassifier(maxDepth=15)], n_folds=2)
    with noise_filter.run(as_pairs(spark, blobs((100, 99, 1), n_features=20, gap=0), 1)) as result:
        assert result.summary.accuracy["DecisionTreeClassifier"] < 0.62


def test_an_mllib_classifier_without_probabilities_votes_too(spark):
    noise_filter = nf.EnsembleFilter([LinearSVC(maxIter=2)], n_folds=2)
    with noise_filter.run(as_frame(spark, noisy_blobs(sizes=(100, 100)), 1)) as result:
        assert nf.evaluate(result).f1 > 0.8


def test_naive_bayes_copes_with_a_fold_that_lacks_a_class(spark):
    noise_filter = nf.EnsembleFilter([NaiveBayes(modelType="gaussian")], n_folds=2)
    with noise_filter.run(as_frame(spark, blobs((100, 1, 100)), 1)) as result:
        assert result.summary.accuracy["NaiveBayes"] > 0.95


def test_an_mllib_regressor_is_no_voter():
    with pytest.raises(nf.InputError, match="LinearRegression is not a classifier"):
        nf.EnsembleFilter([LinearRegression()])
