"""Make src/noisefilter/scoring/network.json, the only learnt part of the noise score.

python tuning/tune.py DATA_FOLDER --cache FOLDER [--ablate]
"""

import argparse
import json
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import ideal
import joblib
import numpy as np
from cases import RECIPE_OF_TABLE, SEED, cases_of_table
from network import Examples, log_loss, train
from prior import weighted, with_caution
from threadpoolctl import threadpool_limits

from noisefilter.scoring import curves
from noisefilter.scoring.evidence import Evidence

IDEAL_TABLES = {
    ideal.cases_of_table: 900,
    ideal.blurred_by_people: 225,
    ideal.stray_labels: 60,
    ideal.far_bands: 60,
    ideal.stray_batch: 120,
}
ROWS_A_CASE = 130
# How the names of the figures start.
PARTS = "size", "sureness", "level", "direction", "border", "depth", "uniform", "by_class"


class Measured(NamedTuple):
    """A case as the network sees it, and what the prior goes by."""

    examples: Examples
    family: str
    noise: str
    n_rows: int
    n_classes: int
    disputed: float
    disputed_if_clean: float | None = None


def views(random, proba):
    """The probabilities with their importance, and once more as other learners might give them."""
    yield proba, 1
    alone, luck = proba[:, [random.integers(proba.shape[1])]], random.random()
    if luck < 0.15:
        yield (
            np.eye(proba.shape[2], dtype=np.float32)[proba.argmax(axis=2)][
                :, : random.integers(1, 4)
            ],
            0.4,
        )
    else:
        sharper = alone ** (random.uniform(1, 3) if luck < 0.4 else 1)
        yield sharper / sharper.sum(axis=2, keepdims=True), 0.4


def measure(random, case):
    """A few weighted rows of each view, mostly the disputed ones."""
    for proba, importance in views(random, case.proba):
        evidence = Evidence.measure(proba, case.label, np.ones(len(case.label)))
        margin = evidence.margins.margin
        odds = np.select([margin > 0, margin > -0.7], [1, 0.3], 0.04)
        chance = np.minimum(1, odds * ROWS_A_CASE * importance / odds.sum())
        rows = np.flatnonzero(random.random(len(chance)) < chance)
        pairs, pair = np.unique(evidence.disputes.pair_of_row[rows], return_inverse=True)
        examples = Examples(
            {name: values[pairs].astype(np.float32) for name, values in evidence.figures.items()},
            pair,
            curves.curve_inputs(evidence.margins)[:, rows].astype(np.float32),
            (case.label != case.truth)[rows],
            importance / len(margin) / chance[rows],
            np.full(len(rows), {"uniform": 0, "stray": 0, "none": 2}.get(case.noise, 1), np.int8),
        )
        disputed = ((margin > 0).sum() + 0.5) / len(margin)
        yield Measured(examples, case.family, case.noise, len(margin), proba.shape[2], disputed)


def measure_table(number, folder, cache):
    """The first case is the table with its right labels."""
    path = cache / f"{number}.joblib"
    if not path.exists():
        joblib.dump(cases_of_table(number, folder), path)
    random = np.random.default_rng([SEED, number, 1])
    parts = [part for case in joblib.load(path) for part in measure(random, case)]
    return [part._replace(disputed_if_clean=parts[0].disputed) for part in parts]


def measure_ideal_table(make_cases, number):
    random = np.random.default_rng([SEED, number, 3])
    return [next(measure(random, case)) for case in make_cases(number)]


def measure_all(folder, cache):
    """A list of cases for each table."""
    counts = {partial(measure_table, folder=folder, cache=cache): len(RECIPE_OF_TABLE)}
    counts |= {partial(measure_ideal_table, make): count for make, count in IDEAL_TABLES.items()}
    return joblib.Parallel()(
        joblib.delayed(make)(number) for make, count in counts.items() for number in range(count)
    )


def save(network):
    """One line for each figure and each unit."""
    parts = {"ranges": zip(network.names, network.ranges.tolist(), strict=True)}
    for member, layers in enumerate(network.members, 1):
        reads = network.names
        for layer, weights in enumerate(layers, 1):
            rows = zip([*reads, "constant"], weights.tolist(), strict=True)
            parts[f"member {member}, layer {layer}"] = rows
            reads = [f"unit {unit}" for unit in range(weights.shape[1])]
    blocks = (
        f'"{part}": {{\n' + ",\n".join(f'  "{name}": {json.dumps(row)}' for name, row in rows)
        for part, rows in parts.items()
    )
    Path(curves.__file__).with_name("network.json").write_text(
        "{" + "\n},\n".join(blocks) + "\n}}\n"
    )


def held_out_loss(by_table, without="?", inputs=(0, 1)):
    """Log loss in %, on every fourth table, of one network that is trained on the others."""
    training, test = [], []
    for number, cases in enumerate(by_table):
        seen = (case._replace(inputs=case.inputs[list(inputs)]) for case in cases)
        (training if number % 4 else test).extend(seen)
    names = [name for name in test[0].figures if not name.startswith(without)]
    network, test = train(training, names, members=1), Examples.join(test)
    return 100 * log_loss(network.outputs(test.figures), test)[0]


def ablate(by_table):
    """Print what it costs to take out each part."""
    trials = {"nothing": {}, **{part: {"without": part} for part in PARTS}}
    trials |= {"the margin": {"inputs": (0, 0)}, "Bayes' rule": {"inputs": (1, 1)}}
    for part, settings in trials.items():
        print(f"{held_out_loss(by_table, **settings):.2f} without {part}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tables/, text/ and files/")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the probabilities")
    parser.add_argument("--ablate", action="store_true", help="take out each part; save nothing")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    # One thread in each process, so that sums do not depend on the machine.
    with threadpool_limits(1), joblib.parallel_config("loky", n_jobs=-1, inner_max_num_threads=1):
        measured = measure_all(arguments.data, arguments.cache)
        by_table = [list(map(weighted, cases)) for cases in measured]
        if arguments.ablate:
            ablate(by_table)
        else:
            cases = list(chain(*by_table))
            save(with_caution(train(cases, list(cases[0].figures))))


if __name__ == "__main__":
    main()
