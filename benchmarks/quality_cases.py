"""Tables whose wrong labels are known: real mistakes, planted ones, and none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import noisefilter as nf

SET_ASIDE = ["adult", "covertype", "pendigits", "satimage", "spambase"]
"""The tables that tuning/ never reads."""
PLANTED = {
    "uniform 5%": {"rate": 0.05},
    "uniform 10%": {"rate": 0.1},
    "uniform 20%": {"rate": 0.2},
    "one-sided": {"rate": 0.3, "kind": "one_sided"},
}
NOISES = {"none": {"rate": 0}, **PLANTED, "hard 10%": {"rate": 0.1, "kind": "hard"}}
SAMPLE_ROWS = 400, 1_500, 5_000


@dataclass
class Case:
    """A table with given labels and true ones, both numbered from 0."""

    table: str
    noise: str
    features: pd.DataFrame
    label: np.ndarray
    truth: np.ndarray
    seed: int = 0

    @property
    def wrong(self):
        return self.label != self.truth

    @property
    def numbers(self):
        """The features as scikit-learn needs them, with the median for a missing value."""
        numbers = pd.get_dummies(self.features, dtype=float)
        return numbers.fillna(numbers.median()).to_numpy(float)

    @property
    def is_text(self):
        return list(self.features) == ["text"]

    @property
    def is_probabilities(self):
        return self.table.startswith("cifar10n")

    def result(self, make_filter, checked=None, **settings):
        columns = {"probabilities" if self.is_probabilities else "features": list(self.features)}
        frame = self.features.reset_index(drop=True).copy().assign(label=self.label)
        return make_filter(seed=self.seed, **settings).run(frame, checked=checked, **columns)

    def run(self, make_filter, **settings):
        """Which rows are flagged, and the scores."""
        scored = self.result(make_filter, **settings).scored
        return scored["is_noise"].to_numpy(bool), scored["noise_score"].to_numpy(float)


def read_table(path):
    frame = pd.read_parquet(path)
    return frame.drop(columns="label"), pd.factorize(frame["label"], sort=True)[0]


def planted(table, noise, features, truth, seed=0):
    frame = features.assign(label=truth)
    label = nf.add_noise(frame, **NOISES[noise], features=list(features), seed=seed)["label"]
    return Case(table, noise, features, label.to_numpy(), truth, seed)


def real_cases(folder, seed):
    """Eleven of them. Two dog breeds are too easy, and the votes repeat another table's texts."""
    for kind in "human", "real", "probabilities":
        for path in sorted(folder.glob(f"{kind}/*.parquet")):
            if path.stem not in ("dog2", "sentiment_votes"):
                frame = pd.read_parquet(path)
                classes = np.union1d(frame["gold"], frame["label"])
                label, truth = (np.searchsorted(classes, frame.pop(c)) for c in ("label", "gold"))
                yield Case(path.stem, "real", frame, label, truth, seed)


def planted_cases(folder, seed):
    for path in sorted(folder.glob("tables/*.parquet")):
        features, truth = read_table(path)
        for noise in NOISES:
            yield planted(path.stem, noise, features, truth, seed)


def clean_sample(path, n_rows, seed):
    features, truth = read_table(path)
    rows = np.random.default_rng([seed, n_rows]).permutation(len(truth))[:n_rows]
    label = np.unique(truth[rows], return_inverse=True)[1]
    return Case(path.stem, "none, samples", features.iloc[rows], label, label, seed)


def clean_samples(folder, seed):
    for path in sorted(folder.glob("tables/*.parquet")):
        yield from (clean_sample(path, n_rows, seed) for n_rows in SAMPLE_ROWS)


def chance_cases(folder, seed):
    """Right labels with chance in them."""
    for path in [*sorted(folder.glob("outcomes/*.parquet")), folder / "weak_features.parquet"]:
        features, label = read_table(path)
        features = features.drop(columns=["PassengerId", "Name", "customerID"], errors="ignore")
        yield Case(path.stem, "none, chance", features, label, label, seed)
