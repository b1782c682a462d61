"""Small generated tables, and ways to look at a result whatever its container."""

import numpy as np
import pandas as pd

import noisefilter as nf

FILTERS = {
    "hme": lambda **options: nf.HomogeneousFilter(n_trees=20, **options),
    "hte": lambda **options: nf.HeterogeneousFilter(n_trees=20, **options),
    "enn": lambda **options: nf.NeighborFilter(**options),
    "auto": lambda **options: nf.NoiseFilter(**options),
}


def blobs(sizes=(200, 200, 200), n_features=4, gap=6.0, seed=0):
    """Gaussian classes whose centres are `gap` apart, in random order."""
    random = np.random.default_rng(seed)
    label = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    features = random.normal(size=(len(label), n_features))
    features[np.arange(len(label)), label % n_features] += gap / 2**0.5 * (1 + label // n_features)
    return pd.DataFrame(features).add_prefix("x").assign(label=label)


def noisy_blobs(rate=0.1, **options):
    return nf.add_noise(blobs(**options), rate)


def matrix(frame):
    return frame.filter(regex=r"^x\d+$").to_numpy()


def flags(result):
    return verdicts(result)["is_noise"].to_numpy()


def verdicts(result):
    """The three verdict columns, in the input's order."""
    scored, columns = result.scored, list(nf.Verdict._fields)
    if hasattr(type(scored), "mapValues"):
        return pd.DataFrame(scored.values().collect(), columns=columns)
    return to_pandas(
        scored[columns] if isinstance(scored, pd.DataFrame) else scored.select(columns)
    )


def to_pandas(table):
    if hasattr(table, "sparkSession"):
        return pd.DataFrame(list(map(tuple, table.collect())), columns=table.columns)
    return table.to_pandas() if hasattr(table, "to_pandas") else table.reset_index(drop=True)


def assert_same_verdicts(result, expected):
    pd.testing.assert_frame_equal(
        verdicts(result), verdicts(expected), check_dtype=False, check_exact=True
    )


def probabilities(learners, data, n_folds=4, **run):
    """Rows × learners × classes, as a vote sees them."""
    seen = {}

    def record(ballots):
        seen.update(zip(ballots.row.tolist(), ballots.proba.copy(), strict=True))
        return ballots.noise_score > 2

    nf.EnsembleFilter(learners, vote=record, n_folds=n_folds).run(data, **run)
    return np.array([seen[row] for row in range(len(data))])


def as_frame(spark, frame, partitions=2):
    """On classic Spark or Connect, in the frame's order."""
    rows = frame.astype(object).to_numpy().tolist()
    if not hasattr(spark, "sparkContext"):
        return spark.createDataFrame(rows, list(frame.columns)).coalesce(partitions)
    return spark.createDataFrame(
        spark.sparkContext.parallelize(rows, partitions), list(frame.columns)
    )


def as_pairs(spark, frame, partitions=2):
    pairs = list(zip(frame["label"].tolist(), matrix(frame), strict=True))
    return spark.sparkContext.parallelize(pairs, partitions)
