"""What checked rows gain, with `gold` standing in for the person.

python benchmarks/review.py DATA [--seeds 5] [--only NAME ...] [--plot docs/images/review.png]
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

import noisefilter as nf

REAL = [
    *(f"human/{name}" for name in ("dog7", "labelme", "music_genre")),
    *(f"real/{name}" for name in ("ag_news", "sentiment", "trec_rules", "youtube_rules")),
    *(
        f"probabilities/cifar10n_{labels}_{network}"
        for labels in ("aggregate", "worst")
        for network in ("resnet18", "swin")
    ),
]
N_CHECKS, PLOTTED = 100, (25, 50, 100, 200, 500)
MOST_CLEAN_ROWS = 4_000


@dataclass
class Case:
    name: str
    frame: pd.DataFrame
    gold: pd.Series
    options: dict

    @classmethod
    def read(cls, path: Path, most_rows: int | None = None) -> Case:
        frame = pd.read_parquet(path)
        if most_rows and len(frame) > most_rows:
            frame = frame.sample(most_rows, random_state=0).reset_index(drop=True)
        gold = frame.pop("gold") if "gold" in frame else frame["label"]
        given = path.parent.name == "probabilities"
        options = {"probabilities": list(frame.columns.drop("label"))} if given else {}
        return cls(path.stem, frame, gold, options)

    @property
    def wrong(self) -> np.ndarray:
        return (self.frame["label"] != self.gold).to_numpy()

    def mistakes(self, flagged) -> float:
        return 100 * np.mean(np.asarray(flagged) != self.wrong)

    def run(self, seed: int, checked=None) -> nf.Result:
        return nf.NoiseFilter(seed=seed).run(self.frame, checked=checked, **self.options)

    def run_with_checks(self, first: nf.Result, n_checks: int, seed: int) -> nf.Result:
        sheet = first.to_review(n_checks)
        return self.run(seed, sheet.assign(checked_label=self.gold[sheet.index]))


class Cleanlab:
    """On a forest, on TF-IDF with logistic regression, or on the given probabilities."""

    def __init__(self, case: Case) -> None:
        label = np.unique(case.frame["label"], return_inverse=True)[1]
        features, folds = case.frame.drop(columns="label"), KFold(5, shuffle=True, random_state=0)
        if case.options:
            proba = features.to_numpy(float)
        else:
            learner = RandomForestClassifier(random_state=0)
            if "text" in features:
                learner = LogisticRegression(C=10, max_iter=200)
                words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
                features = words.fit_transform(features["text"])
            proba = cross_val_predict(learner, features, label, cv=folds, method="predict_proba")
        self.wrong, self.flagged = case.wrong, find_label_issues(label, proba, n_jobs=1)
        quality = get_label_quality_scores(label, proba, method="normalized_margin")
        self.score = logit(1 - quality.clip(0.001, 0.999))[:, None]

    def calibrated(self, n_checks: int, seed: int) -> np.ndarray:
        """Its score through a logistic regression on random checks, which keep their verdicts."""
        checked = np.random.default_rng(seed).permutation(len(self.wrong))[:n_checks]
        flagged = np.zeros(len(self.wrong), bool)
        if self.wrong[checked].any():
            fitted = LogisticRegression().fit(self.score[checked], self.wrong[checked])
            flagged = fitted.predict(self.score)
        flagged[checked] = self.wrong[checked]
        return flagged


def measure_real(case: Case, seeds: range, sizes: tuple[int, ...]):
    peer = Cleanlab(case)
    for seed in seeds:
        first = case.run(seed)
        for n_checks in (0, *sizes):
            result = case.run_with_checks(first, n_checks, seed) if n_checks else first
            low, high = result.summary.noise_range or (np.nan, np.nan)
            yield {
                "case": case.name,
                "checks": n_checks,
                "ours": case.mistakes(result.scored["is_noise"]),
                "cleanlab": case.mistakes(peer.flagged),
                "calibrated": case.mistakes(
                    peer.calibrated(n_checks, seed) if n_checks else peer.flagged
                ),
                "held": 100 * (low <= case.wrong.mean() <= high),
                "width": 100 * (high - low),
            }


def print_real(runs: pd.DataFrame) -> None:
    by_case = runs.groupby(["checks", "case"], sort=False).mean()
    table = by_case.loc[N_CHECKS].assign(unchecked=by_case.loc[0, "ours"])
    table.loc["mean"] = mean = table.mean()
    print(f"Wrong decisions in % of the rows, and the 95% range, with {N_CHECKS} checks")
    print(table.round(1).to_string())
    print(f"Against cleanlab: {mean.ours / mean.cleanlab:.2f} (target 0.6)")
    print(f"Against cleanlab, calibrated: {mean.ours / mean.calibrated:.2f} (target 0.7)")
    print(f"The range holds in {mean.held:.0f}% (target 90), {mean.width:.1f} wide (target 14)\n")


def print_clean(cases: list[Case], seeds: range) -> None:
    print("Rows removed in %, where no label is wrong: unchecked, checked, worst seed (target 0.5)")
    for case in cases:
        removed = []
        for seed in seeds:
            first = case.run(seed)
            second = case.run_with_checks(first, N_CHECKS, seed)
            removed.append([case.mistakes(r.scored["is_noise"]) for r in (first, second)])
        before, after = np.transpose(removed)
        print(f"{case.name:14} {before.mean():5.2f} {after.mean():5.2f} {after.max():5.2f}")


def plot(runs: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    mean = runs.drop(columns="case").groupby("checks").mean()
    print(mean.round(1).to_string())
    axes = Figure(figsize=(6.4, 3.4), layout="constrained").subplots()
    axes.plot(mean["cleanlab"], "--", color="#8a93a0", label="cleanlab")
    axes.plot(mean["calibrated"], "o-", color="#596273", label="cleanlab, calibrated on the checks")
    axes.plot(mean["ours"], "o-", color="#c8482f", label="noisefilter")
    axes.set(xlabel="rows checked", ylabel="wrong decisions (% of the rows)", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    axes.figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", help="parts of the paths to run, such as human")
    parser.add_argument("--plot", type=Path, help="also try 25 to 500 checks, and draw them")
    arguments = parser.parse_args()
    data, seeds = arguments.data, range(arguments.seeds)

    def wanted(paths):
        parts = arguments.only or [""]
        return [
            path for path in paths if any(part in str(path.relative_to(data)) for part in parts)
        ]

    if real := wanted(data / f"{name}.parquet" for name in REAL):
        sizes = PLOTTED if arguments.plot else (N_CHECKS,)
        runs = pd.DataFrame(
            run for path in real for run in measure_real(Case.read(path), seeds, sizes)
        )
        print_real(runs)
        if arguments.plot:
            plot(runs, arguments.plot)
    outcomes = wanted([*sorted(data.glob("outcomes/*")), data / "weak_features.parquet"])
    tables = wanted([*sorted(data.glob("tables/*")), *sorted(data.glob("text/*"))])
    if clean := [*map(Case.read, outcomes), *(Case.read(path, MOST_CLEAN_ROWS) for path in tables)]:
        print_clean(clean, seeds)


if __name__ == "__main__":
    main()
