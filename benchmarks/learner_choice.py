"""What each of NoiseFilter's learners adds: the wrong decisions, in % of the rows, without it."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from generated import RULES, ruled

import noisefilter as nf

SEED = 1
"""The learners and their settings were chosen under another."""
LEFT_OUT = [None, nf.NeuralNetwork, nf.BoostedTrees, nf.RandomForest, nf.KernelRidge]


class Without(nf.NoiseFilter):
    def __init__(self, kind):
        super().__init__(seed=SEED)
        self.kind = kind

    def learners_for(self, data):
        return [one for one in super().learners_for(data) if type(one) is not self.kind]


def mistakes(frame):
    """For each of `LEFT_OUT`, and NaN for a learner that the table does not get."""
    wrong, found, used = frame.label != frame.true_label, [], None
    for kind in LEFT_OUT:
        if kind and kind.__name__ not in used:
            found.append(np.nan)
            continue
        result = Without(kind).run(frame)
        used = used or list(result.summary.accuracy)
        found.append(100 * np.mean(result.scored.is_noise != wrong))
    return found


def groups(folder):
    tables = map(pd.read_parquet, sorted(folder.glob("tables/*.parquet")))
    samples = [table.sample(3_000, random_state=SEED) for table in tables]
    noisy = [nf.add_noise(sample, 0.1, seed=SEED) for sample in samples]
    yield f"{len(noisy)} real tables, 3,000 rows each", noisy
    for rule in RULES:
        yield f"Rule of {rule}, 100,000 rows", [ruled(rule, 100_000, seed=SEED)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tables/")
    print("| Tables | All | No network | No boosting | No forest | No kernel ridge |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name, frames in groups(parser.parse_args().data):
        means = np.mean(list(map(mistakes, frames)), axis=0)
        cells = ("" if np.isnan(mean) else f"{mean:.2f}" for mean in means)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
