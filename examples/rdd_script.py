"""HME-BD on an RDD of LabeledPoints: python examples/rdd_script.py"""

from pyspark.mllib.regression import LabeledPoint
from pyspark.sql import SparkSession
from sklearn.datasets import load_breast_cancer

import noisefilter as nf

spark = SparkSession.builder.getOrCreate()
spark.conf.set("spark.noisefilter.maxDriverRows", 0)  # or so few rows would stay on the driver

features, diagnosis = load_breast_cancer(return_X_y=True)
points = spark.sparkContext.parallelize(map(LabeledPoint, diagnosis, features))
points = nf.add_noise(points, rate=0.2)

with nf.HomogeneousFilter(n_trees=100, n_folds=4).run(points) as result:
    print(f"Kept {result.clean.count()} of {points.count()} points.")
    for point, verdict in result.scored.filter(lambda pair: pair[1].is_noise).take(3):
        print(f"Labelled {point.label}, truly {point.true_label}: {verdict}")
    print(f"F1 {nf.evaluate(result).f1:.2f}")
