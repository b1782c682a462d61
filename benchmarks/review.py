"""What checked rows gain, with `gold` standing in for the person.

python benchmarks/review.py DATA [--cache FOLDER] [--seeds 5] [--plot docs/images/review.png]
"""

from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import quality_cases as cases
from cleanlab.rank import get_label_quality_scores
from quality import argument_parser
from quality_peers import cleanlab, probabilities
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import noisefilter as nf

N_CHECKS, PLOTTED = 100, (25, 50, 100, 200, 500)
MOST_CLEAN_ROWS = 4_000


def mistakes(case, flagged):
    return 100 * np.mean(np.asarray(flagged) != case.wrong)


def with_checks(case, first, n_checks):
    sheet = first.to_review(n_checks)
    return case.result(nf.NoiseFilter, sheet.assign(checked_label=case.truth[sheet.index]))


def calibrated(case, score, n_checks):
    """cleanlab's score through a logistic regression on random checks, whose verdicts stand."""
    checked = np.random.default_rng(case.seed).permutation(len(score))[:n_checks]
    flagged, wrong = np.zeros(len(score), bool), case.wrong[checked]
    if wrong.any():
        flagged = LogisticRegression().fit(score[checked], wrong).predict(score)
    flagged[checked] = wrong
    return flagged


def measure_real(case, sizes, cache):
    label, proba = probabilities(case, cache)
    flagged, _ = cleanlab(case, cache)
    quality = get_label_quality_scores(label, proba, method="normalized_margin")
    score, first = logit(1 - quality.clip(0.001, 0.999))[:, None], case.result(nf.NoiseFilter)
    for n_checks in (0, *sizes):
        result = with_checks(case, first, n_checks) if n_checks else first
        low, high = result.summary.noise_range or (np.nan, np.nan)
        yield {
            "case": case.table,
            "checks": n_checks,
            "ours": mistakes(case, result.scored["is_noise"]),
            "cleanlab": mistakes(case, flagged),
            "calibrated": mistakes(
                case, calibrated(case, score, n_checks) if n_checks else flagged
            ),
            "held": 100 * (low <= case.wrong.mean() <= high),
            "width": 100 * (high - low),
        }


def clean_cases(folder, seed):
    paths = sorted([*folder.glob("tables/*.parquet"), *folder.glob("text/*.parquet")])
    samples = (cases.clean_sample(path, MOST_CLEAN_ROWS, seed) for path in paths)
    return chain(cases.chance_cases(folder, seed), samples)


def print_real(runs: pd.DataFrame) -> None:
    by_case = runs.groupby(["checks", "case"], sort=False).mean()
    table = by_case.loc[N_CHECKS].assign(unchecked=by_case.loc[0, "ours"])
    table.loc["mean"] = mean = table.mean()
    print(f"Wrong decisions in % of the rows, and the 95% range, with {N_CHECKS} checks")
    print(table.round(1).to_string())
    print(f"Against cleanlab: {mean.ours / mean.cleanlab:.2f} (target 0.6)")
    print(f"Against cleanlab, calibrated: {mean.ours / mean.calibrated:.2f} (target 0.7)")
    print(f"The range holds in {mean.held:.0f}% (target 90), {mean.width:.1f} wide (target 14)\n")


def print_clean(clean):
    print("Rows removed in %, where no label is wrong (target 0.5 with checks)")
    removed = []
    for case in clean:
        first = case.result(nf.NoiseFilter)
        both = first, with_checks(case, first, N_CHECKS)
        removed.append([case.table, *(mistakes(case, r.scored["is_noise"]) for r in both)])
    by_table = pd.DataFrame(removed, columns=["table", "unchecked", "checked"]).groupby("table")
    print(by_table.agg(["mean", "max"]).round(2).to_string())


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
    parser = argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--plot", type=Path, help="also try 25 to 500 checks, and draw them")
    arguments = parser.parse_args()
    data, seeds = arguments.data, range(arguments.seeds)
    sizes = PLOTTED if arguments.plot else (N_CHECKS,)
    real = (case for seed in seeds for case in cases.real_cases(data, seed))
    runs = pd.DataFrame(run for case in real for run in measure_real(case, sizes, arguments.cache))
    print_real(runs)
    if arguments.plot:
        plot(runs, arguments.plot)
    print_clean(case for seed in seeds for case in clean_cases(data, seed))


if __name__ == "__main__":
    main()
