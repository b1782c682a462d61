"""HME-BD and HTE-BD on a Parquet table with a `label` column.

spark-submit examples/dataframe_job.py table.parquet --plant 0.2 --output cleaned
"""

import argparse

from pyspark.sql import SparkSession

import noisefilter as nf

parser = argparse.ArgumentParser()
parser.add_argument("input")
parser.add_argument("--plant", type=float, help="first change this share of the labels")
parser.add_argument("--output", help="a new folder for each filter's clean rows")
options = parser.parse_args()

spark = SparkSession.builder.appName("noisefilter example").getOrCreate()
spark.sparkContext.setLogLevel("ERROR")
table = spark.read.parquet(options.input)
if options.plant:
    table = nf.add_noise(table, rate=options.plant)

for noise_filter in (nf.HomogeneousFilter(), nf.HeterogeneousFilter()):
    with noise_filter.run(table) as result:
        print(result.summary)
        if options.plant:
            print("Precision {:.2f}, recall {:.2f}, F1 {:.2f}\n".format(*nf.evaluate(result)))
        if options.output:
            result.clean.write.parquet(f"{options.output}/{noise_filter.name}")
