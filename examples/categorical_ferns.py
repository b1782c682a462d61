"""Random ferns on string columns: has x won this board of noughts and crosses?"""

from itertools import product

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

import noisefilter as nf

SQUARES = [f"{row}_{column}" for row in ("top", "middle", "low") for column in ("l", "m", "r")]

boards = pd.DataFrame(product("xo-", repeat=9), columns=SQUARES)
crosses = (boards == "x").to_numpy().reshape(-1, 3, 3)
diagonals = np.stack([grid.diagonal(axis1=1, axis2=2) for grid in (crosses, crosses[:, ::-1])], 1)
lines = np.concatenate([crosses, crosses.transpose(0, 2, 1), diagonals], axis=1)
boards["label"] = np.where(lines.all(axis=2).any(axis=1), "x has a line", "no line")

spark = SparkSession.builder.getOrCreate()
frame = spark.createDataFrame(boards.to_numpy().tolist(), list(boards.columns))
train, test = frame.randomSplit([0.4, 0.6], seed=0)

ferns = nf.RandomFerns(n_ferns=300, depth=10)
print(f"The model will take {ferns.model_bytes(n_classes=2) / 2**20:.1f} MiB.")
model = nf.train(ferns, train)
print(f"Out-of-bag error {model.oob_error:.3f}")
print("The square that matters most:", max(model.importances, key=model.importances.get))
right = model.predict(test).where("prediction = label").count()
print(f"Accuracy {right / test.count():.2f}")
model.unpersist()
