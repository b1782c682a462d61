"""Tables whose labels are right: samples of public ones, and generated ones.

Each function takes a random generator and gives a frame of features and an array of classes.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import datasets
from sklearn.cluster import KMeans

TUNED_ON = [
    "dry_bean", "higgs", "letter", "magic", "mammography", "nursery", "optdigits", "shuttle",
    "susy", "wine_white",
]  # fmt: skip


@cache
def public_tables(folder):
    """Pairs of a frame and its label. Other columns of the bank's table make weak, real tasks."""
    bank = pd.read_csv(folder / "files/bank-additional.csv", sep=";")
    blocks = pd.read_csv(folder / "files/page-blocks.dat", comment="@", header=None)
    mushrooms = pd.read_csv(folder / "files/agaricus-lepiota.data", header=None)
    bundled = datasets.load_breast_cancer, datasets.load_wine
    return [
        *((pd.read_parquet(folder / f"tables/{name}.parquet"), "label") for name in TUNED_ON),
        *((load(as_frame=True).frame, "target") for load in bundled),
        *((bank, label) for label in ("y", "marital", "education")),
        (blocks, 10),
        (mushrooms, 0),
        (pd.read_csv(folder / "files/winequality-red.csv", sep=";"), "quality"),
    ]


def public(random, n_rows, folder):
    """A sample of a public table, at times with fewer features or classes."""
    tables = public_tables(folder)
    # Few of them have many classes, so those are drawn more often.
    odds = np.array([1 + (frame[label].nunique() > 6) for frame, label in tables])
    frame, label = tables[random.choice(len(tables), p=odds / odds.sum())]
    classes = frame[label].value_counts().loc[lambda counts: counts > 100].index
    if len(classes) > 4 and random.random() < 0.4:
        chosen = random.choice(classes, random.integers(2, len(classes)), replace=False)
        frame = frame[frame[label].isin(chosen)]
    frame = frame.sample(min(n_rows, len(frame)), random_state=random)
    features = frame.drop(columns=label).rename(columns=str)
    if random.random() < 0.2:
        features = features.sample(frac=random.uniform(0.4, 0.8), axis=1, random_state=random)
    return features.reset_index(drop=True), frame[label].to_numpy()


def segments(random, n_rows, folder):
    """Clusters in some columns of a public table, to be told from its other columns."""
    tables = [frame.drop(columns=label) for frame, label in public_tables(folder)[: len(TUNED_ON)]]
    tables = [frame for frame in tables if frame.select_dtypes("number").shape[1] > 8]
    frame = tables[random.integers(len(tables))].select_dtypes("number")
    frame = frame.sample(min(n_rows, len(frame)), random_state=random).reset_index(drop=True)
    clustered = frame.sample(frac=random.uniform(0.3, 1), axis=1, random_state=random)
    hidden = clustered.columns[: max(1, int(clustered.shape[1] * random.uniform(0.1, 0.6)))]
    n_classes = min(random.choice([2, 2, 3, 4, 5, 7, 10, 15]), len(frame) // 40)
    label = KMeans(n_classes, n_init=1, random_state=0).fit_predict(clustered.rank(pct=True))
    return frame.drop(columns=hidden).rename(columns=str), label


def attribute(random, n_rows, folder):
    """A client's or a mushroom's attribute, which the others explain in part, if at all."""
    tables = [frame for frame, label in public_tables(folder) if label in ("y", 0)]
    frame = tables[random.integers(2)].rename(columns=str)
    label = random.choice(list(frame.select_dtypes(exclude="number")))
    frame = frame.sample(min(n_rows, len(frame)), random_state=random).reset_index(drop=True)
    features = frame.drop(columns=label)
    features = features.sample(frac=random.uniform(0.3, 1), axis=1, random_state=random)
    return features, frame[label].to_numpy()


def texts(random, n_rows, folder):
    """Text messages, or questions to a bank on some of 77 subjects."""
    frame = pd.read_parquet(
        folder / f"text/{random.choice(['sms_spam', 'banking77'], p=[0.2, 0.8])}.parquet"
    )
    n_classes = np.clip(n_rows // random.integers(50, 170), 2, 77)
    frame = frame[frame["label"].isin(random.permutation(frame["label"].unique())[:n_classes])]
    frame = frame.sample(min(n_rows, len(frame)), random_state=random)
    return frame[["text"]].reset_index(drop=True), frame["label"].to_numpy()


def clusters(random, n_rows):
    """Classes of one or more clouds, from far apart to wholly overlapping."""
    n_classes = min(random.choice([2, 2, 2, 3, 3, 4, 6, 8, 10, 15, 60]), n_rows // 30)
    n_features, n_clouds = random.choice([4, 8, 20, 60]), random.choice([1, 1, 2])
    shares = (
        random.dirichlet(np.full(n_classes, random.choice([0.4, 3, 50, 50]))) + 0.03 / n_classes
    )
    label = random.choice(n_classes, n_rows, p=shares / shares.sum())
    centres = random.normal(size=(n_classes, n_clouds, n_features))
    centres *= random.triangular(0, 4, 12) / np.sqrt(2 * n_features)
    spread = np.exp(random.choice([0, 0.25]) * random.normal(size=(n_rows, 1)))
    scatter = spread * random.normal(size=(n_rows, n_features))
    return _frame(centres[label, random.integers(n_clouds, size=n_rows)] + scatter), label


def rare_class(random, n_rows):
    """A class of 1 to 15% of the rows, which overlaps the other more or less."""
    label = random.random(n_rows) < max(log_uniform(random, 0.01, 0.15), 20 / n_rows)
    features = random.normal(size=(n_rows, 6))
    features[label, 0] += random.uniform(1, 6)
    return _frame(features), label


def bands(random, n_rows):
    """Bands of a scale, of which the features explain a part."""
    features = random.normal(size=(n_rows, 8))
    scale = features.sum(axis=1) / 8**0.5 + random.normal(0, log_uniform(random, 0.2, 2), n_rows)
    return _frame(features), pd.qcut(scale, random.choice([2, 3, 5, 9]), labels=False)


def rule(random, n_rows):
    """A rule without exceptions, on numbers or on a few yes-or-no answers."""
    features = random.normal(size=(n_rows, random.choice([4, 8, 16])))
    if random.random() < 0.3:
        features = np.sign(features[:, :5])
    n_classes, n_features = random.choice([2, 2, 3, 5]), features.shape[1]
    hidden = np.tanh(features @ random.normal(0, 1.5 / n_features**0.5, (n_features, 12)) + 0.5)
    votes = hidden @ random.normal(size=(12, n_classes))
    return _frame(features), (votes - votes.mean(axis=0)).argmax(axis=1)


def outcome(random, n_rows):
    """An event with chance in it, on which a few yes-or-no answers bear most."""
    answers = random.random((n_rows, 6)) < random.uniform(0.1, 0.5, 6)
    features = np.c_[answers, answers[:, :3] & answers[:, 3:], random.normal(size=(n_rows, 6))]
    risk = features @ (random.laplace(size=15) * np.repeat([1, 1, 0.25], [6, 3, 6]))
    risk = (risk - risk.mean()) / risk.std() * random.uniform(0.7, 2.5) - random.uniform(0, 2.5)
    return _frame(np.delete(features, [6, 7, 8], axis=1)), random.random(n_rows) < expit(risk)


def partly_visible_event(random, n_rows):
    """A rare event, such as fraud, of which only some cases look unusual."""
    share = max(log_uniform(random, 0.003, 0.25), 30 / n_rows)
    event, features = random.random(n_rows) < share, random.normal(size=(n_rows, 5))
    visible = event & (random.random(n_rows) < random.uniform(0.15, 0.8 - 2 * share))
    false_alarm = random.random(n_rows) < visible.mean() * log_uniform(random, 0.003, 0.7)
    if random.random() < 0.5:
        features[visible | false_alarm, 0] += random.uniform(4, 10)
    else:
        features[:, 0] = visible | false_alarm
    return _frame(features[:, : random.integers(2, 6)]), event


def skewed_outcome(random, n_rows):
    """One common outcome and some rare ones, each of which is likely in a few small groups."""
    n_classes, n_groups = random.choice([3, 4, 5, 8, 12, 25]), random.choice([3, 6, 12, 30])
    by_group = np.tile(-log_uniform(random, 0.7, 2) * np.log1p(range(n_classes)), (n_groups, 1))
    by_group[:, 0] += random.uniform(0, 2.5)
    favoured = random.integers(n_classes, size=n_groups - 1)
    by_group[np.arange(1, n_groups), favoured] += random.uniform(2, 9, n_groups - 1)
    in_first = random.random(n_rows) < random.uniform(0.2, 0.92)
    group = np.where(in_first, 0, random.integers(n_groups, size=n_rows))
    numbers = random.normal(size=(n_rows, 5))
    leaning = numbers @ random.normal(0, log_uniform(random, 0.03, 0.6), (5, n_classes))
    label = (by_group[group] + leaning + random.gumbel(size=leaning.shape)).argmax(axis=1)
    return _frame(numbers).assign(group=pd.Categorical(group)), label


def log_uniform(random, low, high):
    return np.exp(random.uniform(np.log(low), np.log(high)))


def _frame(features):
    return pd.DataFrame(features).add_prefix("x")
