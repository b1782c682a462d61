"""The accuracy, on untouched test rows, of classifiers trained after each filter.

python benchmarks/downstream.py DATA_FOLDER [--cache FOLDER] [--plot FILE]
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from quality import PUBLISHED, argument_parser, show
from quality_cases import planted, read_table
from quality_peers import cached, cleanlab
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import noisefilter as nf

MOST_ROWS = 5_000
NOISES = {0: "none", 5: "uniform 5%", 10: "uniform 10%", 20: "uniform 20%"}
CLASSIFIERS = ["decision tree", "1-NN", "boosting"]


def split(n_rows):
    """Training and test rows, two to one, each at most `MOST_ROWS`."""
    order = np.random.default_rng(1).permutation(n_rows)
    n_train = min(MOST_ROWS, 2 * n_rows // 3)
    return order[:n_train], order[n_train:][:MOST_ROWS]


def accuracies(numbers, label, test_numbers, test_label):
    classifiers = [
        DecisionTreeClassifier(random_state=0),
        make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
        # Unpenalised, it diverges on classes of a few rows, which would drown the filters' effect.
        HistGradientBoostingClassifier(l2_regularization=1, random_state=0),
    ]
    return [100 * c.fit(numbers, label).score(test_numbers, test_label) for c in classifiers]


def removals(case, cache):
    yield "no filter", np.zeros(len(case.label), bool)
    yield "cleanlab", cleanlab(case, cache)[0]
    for name, make_filter in {**PUBLISHED, "NoiseFilter": nf.NoiseFilter}.items():
        yield name, case.run(make_filter)[0]


def measure_table(path, cache):
    features, truth = read_table(path)
    numbers = planted(path.stem, "none", features, truth).numbers
    train, test = split(len(truth))
    for percent, noise in NOISES.items():
        case = planted(path.stem, noise, features.iloc[train], truth[train])
        for method, removed in removals(case, cache):
            kept = numbers[train][~removed], case.label[~removed]
            scores = cached(cache, accuracies, *kept, numbers[test], truth[test])
            for classifier, accuracy in zip(CLASSIFIERS, scores, strict=True):
                yield path.stem, percent, method, classifier, accuracy


def pivot(results, rows):
    return results.pivot_table("accuracy", rows, "method", sort=False)


def plot(means, path):
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(CLASSIFIERS), sharey=True)
    for panel, classifier in zip(panels, CLASSIFIERS, strict=True):
        for method, accuracy in means.loc[classifier].items():
            style = {"no filter": "k--", "NoiseFilter": "o-"}.get(method, "-")
            panel.plot(accuracy, style, label=method, linewidth=1.4, markersize=4)
        panel.set(title=classifier, xlabel="wrong labels, %", xticks=list(NOISES))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("mean test accuracy, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    figure.savefig(path, dpi=100)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--plot", type=Path, help="where to draw the mean accuracies")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn|cleanlab")  # about classes of a few rows
    paths = sorted(arguments.data.glob("tables/*.parquet"))
    results = pd.DataFrame(
        [row for path in paths for row in measure_table(path, arguments.cache)],
        columns=["table", "noise", "method", "classifier", "accuracy"],
    )
    means = pivot(results, ["classifier", "noise"]).sort_index().loc[CLASSIFIERS]
    show("Test accuracy in %, mean over the tables", means)
    for percent in 0, 20:
        chosen = results[(results["noise"] == percent) & (results["classifier"] == "boosting")]
        show(f"Test accuracy of boosting in %, at {percent}% noise", pivot(chosen, "table"))
    if arguments.plot:
        plot(means, arguments.plot)


if __name__ == "__main__":
    main()
