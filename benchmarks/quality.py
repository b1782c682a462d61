"""How well the filters find wrong labels, beside cleanlab and scikit-learn.

python benchmarks/quality.py DATA_FOLDER [--cache FOLDER]
"""

import argparse
import warnings
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import noisefilter as nf

SET_ASIDE = ["adult", "covertype", "pendigits", "satimage", "spambase"]
UNIFORM = {"uniform 5%": 0.05, "uniform 10%": 0.1, "uniform 20%": 0.2}
PLANTED = [*UNIFORM, "one-sided"]
PEERS = ["cleanlab, boosting", "cleanlab, forest"]
PUBLISHED = {
    "HME-BD": nf.HomogeneousFilter,
    "HTE-BD": nf.HeterogeneousFilter,
    "ENN-BD": nf.NeighborFilter,
}


@dataclass
class Case:
    """A table with given labels and true ones, both numbered from 0."""

    table: str
    noise: str
    features: pd.DataFrame
    label: np.ndarray
    truth: np.ndarray

    @property
    def wrong(self):
        return self.label != self.truth

    @property
    def numbers(self):
        """The features as scikit-learn needs them."""
        return pd.get_dummies(self.features, dtype=float).to_numpy(float)

    def run(self, noise_filter):
        frame = self.features.assign(label=self.label)
        return noise_filter.run(frame, features=list(self.features.columns))


def read_table(path):
    frame = pd.read_parquet(path)
    return frame.drop(columns="label"), pd.factorize(frame["label"], sort=True)[0]


def plant(truth, noise):
    """Uniform noise moves a label to any other class. One-sided noise moves 30% of every second
    class to the next."""
    rng = np.random.default_rng(0)
    n_classes, draw = truth.max() + 1, rng.random(len(truth))
    if noise == "one-sided":
        return np.where((truth % 2 == 0) & (draw < 0.3), (truth + 1) % n_classes, truth)
    other = (truth + rng.integers(1, n_classes, len(truth))) % n_classes
    return np.where(draw < (0 if noise == "none" else UNIFORM[noise]), other, truth)


def cases(folder):
    for path in sorted(folder.glob("human/*.parquet")):
        frame = pd.read_parquet(path)
        classes = np.unique(frame["gold"])
        label, truth = (np.searchsorted(classes, frame[name]) for name in ("label", "gold"))
        yield Case(path.stem, "human", frame.drop(columns=["label", "gold"]), label, truth)
    for path in sorted(folder.glob("tables/*.parquet")):
        features, truth = read_table(path)
        for noise in ["none", *PLANTED]:
            yield Case(path.stem, noise, features, plant(truth, noise), truth)


def boosting(label):
    # Early stopping makes a stratified split, which a class of a row or two breaks.
    stop = "auto" if np.bincount(label)[label].min() > 2 else False
    return HistGradientBoostingClassifier(early_stopping=stop, random_state=0)


def cleanlab_flags(peer, numbers, label):
    label = np.unique(label, return_inverse=True)[1]
    forest = RandomForestClassifier(min_samples_leaf=3, random_state=0)
    learner = boosting(label) if peer == "cleanlab, boosting" else forest
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(learner, numbers, label, cv=folds, method="predict_proba")
    return find_label_issues(label, proba, n_jobs=1)


def scikit_learn_disagreements(numbers, label):
    """Where each of the three voters of HTE-BD errs, with the authors' settings."""
    voters = [
        RandomForestClassifier(100, max_depth=10, max_features=None, random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression()),
        KNeighborsClassifier(1),
    ]
    folds = KFold(4, shuffle=True, random_state=0)
    return np.column_stack(
        [cross_val_predict(v, numbers, label, cv=folds) != label for v in voters]
    )


def cached(folder, function, *arguments):
    """The function's result, kept in `folder` under a hash of its arguments."""
    if folder is None:
        return function(*arguments)
    path = folder / f"{function.__name__}-{joblib.hash(arguments)}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, function(*arguments))
    return np.load(path)


def f1(flagged, wrong):
    return 2 * (flagged & wrong).sum() / max(flagged.sum() + wrong.sum(), 1)


def calibration_error(score, wrong):
    """The gap between mean score and share of wrong labels in ten equal bins, weighted by rows."""
    bins = np.minimum(score * 10, 9).astype(int)
    return np.abs(np.bincount(bins, score - wrong)).sum() / len(score)


def verdicts(case, noise_filter):
    scored = case.run(noise_filter).scored
    return scored["is_noise"].to_numpy(bool), scored["noise_score"].to_numpy(float)


def measures(case, method, flagged, score=None):
    sizes = np.bincount(case.label)
    return {
        "table": case.table,
        "noise": case.noise,
        "method": method,
        "wrong decisions": 100 * np.mean(flagged != case.wrong),
        "F1": f1(flagged, case.wrong),
        "calibration": np.nan if score is None else calibration_error(score, case.wrong),
        "class loss": np.max(np.bincount(case.label, flagged) / np.maximum(sizes, 1)),
    }


def measure_case(case, cache):
    yield measures(case, "NoiseFilter", *verdicts(case, nf.NoiseFilter()))
    for peer in PEERS:
        yield measures(case, peer, cached(cache, cleanlab_flags, peer, case.numbers, case.label))
    if case.noise == "none":
        for name, published in PUBLISHED.items():
            yield measures(case, name, *verdicts(case, published()))
    if case.noise == "uniform 20%":
        errs = cached(cache, scikit_learn_disagreements, case.numbers, case.label)
        for name, flagged in ("HME-BD", errs[:, 0]), ("HTE-BD", errs.sum(axis=1) >= 2):
            yield measures(case, name, *verdicts(case, PUBLISHED[name](protect_classes=False)))
            yield measures(case, f"{name}, scikit-learn", flagged)


def show(title, table):
    print(f"\n{title}\n\n{table.round(3).to_string()}")


def by_method(results, rows, measure):
    return results.pivot_table(measure, rows, "method", sort=False)


def targets(results):
    """Each figure that has a target. The peer is cleanlab with whichever learner does better."""

    def means(noises, measure):
        return results[results["noise"].isin(noises)].groupby("method")[measure].mean()

    ours = results[results["method"] == "NoiseFilter"]
    removed = ours.loc[ours["noise"] == "none", "wrong decisions"]
    planted, human = (means(noises, "wrong decisions") for noises in (PLANTED, ["human"]))
    found = means(PLANTED, "F1")
    figures = {
        "wrong decisions over cleanlab's (at most 0.5)": (
            planted["NoiseFilter"] / planted[PEERS].min()
        ),
        "F1 above cleanlab's (at least 0.08)": found["NoiseFilter"] - found[PEERS].max(),
        "% of clean rows removed, mean (at most 1)": removed.mean(),
        "% of clean rows removed, worst table (at most 3)": removed.max(),
        "calibration error (at most 0.03)": ours["calibration"].mean(),
    }
    if len(human):
        ratio = human["NoiseFilter"] / human[PEERS].min()
        figures["human noise, wrong decisions over cleanlab's (at most 0.75)"] = ratio
    return pd.Series(figures)


def report(results):
    rivals = results[results["method"].isin(["NoiseFilter", *PEERS])]
    is_human = rivals["noise"] == "human"
    is_aside = rivals["table"].isin(SET_ASIDE)
    groups = {"all": rivals, "tuned on": rivals[~is_aside], "set aside": rivals[is_aside]}
    show("Targets", pd.DataFrame({name: targets(group) for name, group in groups.items()}))
    for measure in "wrong decisions", "F1":
        show(f"{measure}, by noise", by_method(rivals, "noise", measure))
        planted = rivals[rivals["noise"].isin(PLANTED)]
        show(f"{measure}, by table, mean over planted noise", by_method(planted, "table", measure))
        show(f"{measure}, human noise", by_method(rivals[is_human], "table", measure))
    ours = rivals[rivals["method"] == "NoiseFilter"]
    show("Calibration error, by noise", by_method(ours, "noise", "calibration"))

    clean = results[results["noise"] == "none"]
    show("% of clean rows removed", by_method(clean, "table", "wrong decisions"))
    show("Largest share of a clean class removed", clean.groupby("method")["class loss"].max())
    rules = results[(results["noise"] == "uniform 20%") & results["method"].str.contains("-BD")]
    show("F1 of the published rules at 20% noise", rules.groupby("method")["F1"].mean())


def report_weak_features(path):
    features, label = read_table(path)
    case = Case(path.stem, "none", features, label, label)
    removed = 100 * verdicts(case, nf.NoiseFilter())[0].mean()
    print(f"\n% of rows removed from {path.name} (at most 3): {removed:.2f}")


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds tables/ and human/")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results")
    return parser


def main():
    arguments = argument_parser(__doc__).parse_args()
    warnings.filterwarnings("ignore", module="sklearn|cleanlab")  # about classes of a few rows
    rows = [row for case in cases(arguments.data) for row in measure_case(case, arguments.cache)]
    report(pd.DataFrame(rows))
    report_weak_features(arguments.data / "weak_features.parquet")


if __name__ == "__main__":
    main()
