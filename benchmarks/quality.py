"""How well the filters find wrong labels, beside cleanlab.

python benchmarks/quality.py DATA_FOLDER [--cache FOLDER] [--draws 3] [--only PART ...]
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import quality_cases as cases
from quality_peers import cached, cleanlab, published_disagreements
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

import noisefilter as nf

PUBLISHED = {
    "HME-BD": nf.HomogeneousFilter,
    "HTE-BD": nf.HeterogeneousFilter,
    "ENN-BD": nf.NeighborFilter,
}
SEEDS, FEWEST_ANSWERS = 8, 30


def calibration_error(score, wrong):
    """The gap between mean score and share of wrong labels in ten equal bins, weighted by rows."""
    bins = np.minimum(score * 10, 9).astype(int)
    return np.abs(np.bincount(bins, score - wrong)).sum() / len(score)


def measures(case, method, flagged, score=None):
    wrong, ranks = case.wrong, score is not None and case.wrong.any()
    return {
        "table": case.table,
        "noise": case.noise,
        "seed": case.seed,
        "method": method,
        "wrong decisions": 100 * np.mean(flagged != wrong),
        "F1": 2 * (flagged & wrong).sum() / max(flagged.sum() + wrong.sum(), 1),
        "average precision": average_precision_score(wrong, score) if ranks else np.nan,
        "calibration error": calibration_error(score, wrong) if ranks else np.nan,
        "class loss": 100 * pd.Series(flagged).groupby(case.label).mean().max(),
    }


def measure(make_cases, arguments, with_peer=True):
    """Each draw has its own noise, its own samples and its own seed for the filters."""
    rows = []
    for seed in range(arguments.draws):
        for case in make_cases(arguments.data, seed):
            rows.append(measures(case, "NoiseFilter", *case.run(nf.NoiseFilter)))
            rows.append(measures(case, "keep all", np.zeros(len(case.label), bool)))
            if with_peer:
                rows.append(measures(case, "cleanlab", *cleanlab(case, arguments.cache)))
    return pd.DataFrame(rows)


def show(title, table):
    print(f"\n{title}\n\n{table.round(3).to_string()}", flush=True)


def by_method(results, rows, measure="wrong decisions"):
    return results.pivot_table(measure, rows, "method", sort=False)


def over_cleanlab(results):
    means = results.groupby("method")["wrong decisions"].mean()
    return means["NoiseFilter"] / means["cleanlab"]


def above_keeping_all(results):
    means = by_method(results, ["table", "noise"])
    return (means["NoiseFilter"] - means["keep all"]).max()


def real(arguments):
    results = measure(cases.real_cases, arguments)
    shown = ["wrong decisions", "F1", "average precision"]
    show("Real mistakes", by_method(results, "table", shown))
    show("Real mistakes, mean", means := results.groupby("method")[shown].mean())
    precision = means["average precision"]
    return {
        "real: wrong decisions over cleanlab's (at most 0.85)": over_cleanlab(results),
        "real: average precision above cleanlab's (at least 0.10)": (
            precision["NoiseFilter"] - precision["cleanlab"]
        ),
        "real: wrong decisions above keeping all, worst (at most 0.5)": above_keeping_all(results),
    }


def planted(arguments):
    results = measure(cases.planted_cases, arguments)
    ours = results[results["method"] == "NoiseFilter"]
    show("Planted noise", by_method(results, "noise", ["wrong decisions", "F1"]))
    show("Wrong decisions by table", ours.pivot_table("wrong decisions", "table", "noise"))
    show("Calibration error", by_method(ours, "noise", "calibration error"))
    by_class = results[results["noise"].isin(list(cases.PLANTED))]
    hard, clean = by_method(results, "noise", "F1").loc["hard 10%"], ours[ours["noise"] == "none"]
    return {
        "planted: wrong decisions over cleanlab's (at most 0.40)": over_cleanlab(by_class),
        "planted: the same on the tables set aside": over_cleanlab(
            by_class[by_class["table"].isin(cases.SET_ASIDE)]
        ),
        "planted: wrong decisions above keeping all, worst (at most 0.5)": above_keeping_all(
            results[results["noise"] != "none"]
        ),
        "hard rows: F1 above cleanlab's (at least 0)": hard["NoiseFilter"] - hard["cleanlab"],
        **removed_from("clean tables", clean),
    }


def removed_from(name, results):
    return {
        f"{name}: % removed (at most 0.5)": results["wrong decisions"].mean(),
        f"{name}: % of a class removed, worst (under 10)": results["class loss"].max(),
        f"{name}: % of runs in which a class loses a tenth": 100
        * np.mean(results["class loss"] >= 10),
    }


def clean(arguments):
    figures = {}
    for name, make_cases in ("samples", cases.clean_samples), ("chance", cases.chance_cases):
        ours = measure(make_cases, arguments, with_peer=False).query("method == 'NoiseFilter'")
        by_table = ours.groupby("table").agg({"wrong decisions": "mean", "class loss": "max"})
        show(f"Right labels, {name}", by_table)
        figures |= removed_from(name, ours)
    return figures


def seeds(arguments):
    """On the tables whose classes overlap most, where the evidence is least clear."""
    spreads = {}
    for table in "higgs", "susy", "wine_white":
        features, truth = cases.read_table(arguments.data / f"tables/{table}.parquet")
        case = cases.planted(table, "uniform 20%", features, truth)
        runs = (replace(case, seed=seed).run(nf.NoiseFilter)[0] for seed in range(SEEDS))
        spreads[f"{table}: spread over seeds of the % removed (at most 4)"] = 100 * np.ptp(
            [flagged.mean() for flagged in runs]
        )
    return spreads


def sources(arguments):
    frame = pd.read_parquet(arguments.data / "real/sentiment_votes.parquet")
    wrong = frame["label"] != frame["gold"]
    plain, sourced = (
        nf.NoiseFilter().run(frame, features=["text"], group="item", source=source)
        for source in (None, "annotator")
    )
    before, after = (np.mean(result.scored["is_noise"] != wrong) for result in (plain, sourced))
    workers = wrong.groupby(frame["annotator"]).agg(["mean", "size"])
    workers["found"] = pd.Series({row.source: row.noise_rate for row in sourced.summary.sources})
    busy = workers[workers["size"] >= FEWEST_ANSWERS]
    return {
        "votes: wrong decisions without sources": 100 * before,
        "votes: wrong decisions with sources over those without (at most 0.9)": after / before,
        "votes: rank correlation of the workers' rates (at least 0.6)": spearmanr(
            busy["mean"], busy["found"]
        ).statistic,
    }


def published(arguments):
    """The paper's rules with our learners and with scikit-learn's, and on clean tables."""
    rows = []
    for case in cases.planted_cases(arguments.data, 0):
        if case.noise == "none":
            rows += [measures(case, name, case.run(make)[0]) for name, make in PUBLISHED.items()]
        if case.noise == "uniform 20%":
            errs = cached(arguments.cache, published_disagreements, case.numbers, case.label)
            for name, flagged in ("HME-BD", errs[:, 0]), ("HTE-BD", errs.sum(axis=1) >= 2):
                ours, _ = case.run(PUBLISHED[name], protect_classes=False)
                rows += [measures(case, name, ours), measures(case, f"{name}, peer", flagged)]
    results = pd.DataFrame(rows)
    show("% removed from clean tables", by_method(results.query("noise == 'none'"), "table"))
    found = results.query("noise != 'none'").groupby("method")["F1"].mean()
    return found.add_suffix(": F1 at 20% noise").to_dict()


PARTS = {part.__name__: part for part in (real, planted, clean, seeds, sources, published)}


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds tables/, real/ and so on")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results")
    return parser


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--draws", type=int, default=3, help="of the noise and the seed")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn|cleanlab")  # about classes of a few rows
    for name in arguments.only:
        show("Against the targets", pd.Series(PARTS[name](arguments)))


if __name__ == "__main__":
    main()
