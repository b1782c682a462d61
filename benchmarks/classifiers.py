"""Our learners as classifiers. Quality is accuracy on held-out rows."""

from __future__ import annotations

import shutil
import subprocess
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import peers
from generated import Shape, ruled, table
from harness import Comparison, Timing, measure, once
from in_memory import as_arrays, total
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import noisefilter as nf

R_FERNS = """
library(rFerns)
read <- function(f) as.data.frame(matrix(readBin(f, "double", file.size(f) / 8), ncol = 29))
train <- read("train"); test <- read("test"); x <- train[1:28]; y <- factor(train[[29]])
seconds <- replicate(3, system.time(model <<- rFerns(x, y, depth = 10, ferns = 100))[["elapsed"]])
cat(median(seconds), mean(predict(model, test[1:28]) == test[[29]]))
"""


def trained(learner, train, test, models=None):
    model = nf.train(learner, train)
    if models is not None:
        models.append(model)
    return lambda: np.mean(model.predict(test).prediction == test.label)


def split(path):
    frame = pd.read_parquet(path).sample(frac=1, random_state=0)
    return frame, len(frame) * 7 // 10


def bagged_trees(folder):
    mine, scikit, models = [], [], []
    for path in sorted(folder.glob("tables/*.parquet")):
        frame, cut = split(path)
        features, label, _ = as_arrays(frame.assign(true_label=frame.label))

        def fit_theirs(features=features, label=label, cut=cut):
            forest = RandomForestClassifier(max_features=None, n_jobs=peers.CORES, random_state=0)
            forest.fit(features[:cut], label[:cut])
            return partial(forest.score, features[cut:], label[cut:])

        mine.append(once(partial(trained, nf.BaggedTrees(), frame[:cut], frame[cut:], models)))
        scikit.append(once(fit_theirs))
    gaps = [abs(model.oob_error - 1 + run.quality) for model, run in zip(models, mine, strict=True)]
    print(f"Out-of-bag error differs from held-out error by {np.mean(gaps):.4f} on average.")
    work = f"Bagged trees, {len(mine)} real tables (accuracy)"
    yield Comparison(work, total(mine), "scikit-learn", total(scikit), 10)


def against_library(learner, peer_name, peer, frame, n_rows):
    """The peer gets standardized features. The rows after the first `n_rows` are held out."""
    features, label, _ = as_arrays(frame)
    features, frame = scale(features), frame.drop(columns="true_label")

    def fit_theirs():
        peer.fit(features[:n_rows], label[:n_rows])
        return partial(peer.score, features[n_rows:], label[n_rows:])

    mine = measure(partial(trained, learner, frame[:n_rows], frame[n_rows:]))
    work = f"{learner.name}, {n_rows:,} × {features.shape[1]} (accuracy)"
    yield Comparison(work, mine, peer_name, measure(fit_theirs), 2)


def boosting(n_rows):
    from lightgbm import LGBMClassifier

    peer = LGBMClassifier(n_jobs=peers.CORES, verbose=-1, random_state=0)
    frame = ruled("steps", n_rows + 20_000, noise=0)
    return against_library(nf.BoostedTrees(), "LightGBM", peer, frame, n_rows)


def network(n_rows):
    peer = MLPClassifier((48,) * 3, batch_size=256, learning_rate_init=0.005, max_iter=8)
    frame = ruled("products", n_rows + 20_000, noise=0)
    peer.set_params(random_state=0)
    return against_library(nf.NeuralNetwork(), "scikit-learn", peer, frame, n_rows)


def kernel_ridge(n_rows):
    peer = make_pipeline(Nystroem(n_components=1_000, random_state=0), RidgeClassifierCV())
    frame = table(Shape(n_rows + 5_000, classes=10), noise=0)
    return against_library(nf.KernelRidge(), "scikit-learn", peer, frame, n_rows)


def costs(folder):
    frame, cut = split(folder / "tables" / "mammography.parquet")
    common, rare = frame.label.value_counts().index
    for leaf in (1, 20):
        for cost in (1, 5, 20, 100):
            trees = nf.BaggedTrees(min_samples_leaf=leaf, cost={rare: {common: cost}})
            model = nf.train(trees, frame[:cut])
            right = model.predict(frame[cut:]).groupby("label").prediction
            recall = right.apply(lambda predicted: np.mean(predicted == predicted.name))
            print(
                f"mammography, leaves of {leaf}, cost {cost}: recall {recall[rare]:.2f} (rare) and "
                f"{recall[common]:.3f}; {model.oob_counts[rare]} rare rows out of bag"
            )
    yield from ()


def ferns(n_rows):
    train, test = table(Shape(n_rows), noise=0), table(Shape(50_000), noise=0, part=1)
    mine = measure(partial(trained, nf.RandomFerns(100, 10), train, test))
    if not shutil.which("Rscript"):
        print("Skipped rFerns: put conda-forge's r-rferns on the PATH.")
        return
    with TemporaryDirectory() as folder:
        for name, frame in (("train", train), ("test", test)):
            frame.drop(columns="true_label").to_numpy(float).T.tofile(f"{folder}/{name}")
        output = subprocess.check_output(["Rscript", "-e", R_FERNS], cwd=folder, text=True)
    theirs = Timing(*map(float, output.split()))
    yield Comparison(
        f"100 ferns of depth 10, {n_rows:,} × 28 (accuracy)", mine, "rFerns", theirs, 1
    )


def fern_growth(n_rows):
    frame = table(Shape(n_rows), noise=0)
    for rows, depth in [
        *((n_rows // k, 10) for k in (4, 2, 1)),
        *((n_rows, d) for d in (3, 6, 9, 12)),
    ]:
        timing = measure(partial(trained, nf.RandomFerns(100, depth), frame[:rows], frame[:100]))
        print(f"100 ferns of depth {depth} on {rows:,} rows: {timing.seconds:.2f} s")
    yield from ()
