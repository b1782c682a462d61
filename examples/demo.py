"""Plant wrong labels in scikit-learn's handwritten digits, and catch them on Spark."""

import os
import sys

from pyspark.sql import SparkSession
from sklearn.datasets import load_digits

import noisefilter as nf

os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
spark = SparkSession.builder.master("local[*]").getOrCreate()
spark.conf.set("spark.noisefilter.maxDriverRows", 0)  # or so few rows would stay on the driver
spark.sparkContext.setLogLevel("ERROR")

pixels, digit = load_digits(return_X_y=True)
rows = zip(pixels.tolist(), digit.tolist(), strict=True)
digits = nf.add_noise(spark.createDataFrame(rows, ["features", "label"]), rate=0.1)

with nf.NoiseFilter().run(digits) as result:
    print(result.summary, end="\n\n")
    print(result.most_suspect(10).drop(columns="features").to_string(index=False), end="\n\n")
    precision, recall, _ = nf.evaluate(result)
    print(f"Caught {recall:.0%} of the planted noise; {precision:.0%} of the flags were right.")
