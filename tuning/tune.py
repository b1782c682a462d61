"""Make src/noisefilter/scoring/network.json, the only learnt part of the noise score.

python tuning/tune.py DATA_FOLDER --cache FOLDER [--ablate]
"""

import argparse
import json
from functools import partial
from itertools import chain
from pathlib import Path

import ideal
import joblib
import numpy as np
from cases import SEED, cases_of_table
from network import Examples, log_loss, train, train_average
from prior import by_learnability, weighted, with_caution
from threadpoolctl import threadpool_limits

from noisefilter.scoring import curves
from noisefilter.scoring.evidence import Evidence

N_TABLES, N_IDEAL_TABLES, N_CROWDS, N_RARE_KINDS, ROWS_A_CASE = 1_180, 900, 225, 60, 70
ABLATION = {"units": 24, "ridge": 6e-4, "steps": 300}  # one network, on half of the tables
PARTS = {
    "the explanation by uniform noise": ["uniform"],
    "the explanation by class": ["by_class_", "purity", "label_loss", "pair_explained"],
    "the pair's rates": ["_rate", "pair_mixing", "elsewhere"],
    "the border": ["border"],
    "the share disputed": ["disputed"],
    "the sizes": ["rows", "classes", "label_size"],
}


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


def examples_of(random, case):
    """A few weighted rows of each view, mostly the disputed ones."""
    for proba, importance in views(random, case.proba):
        evidence = Evidence.measure(proba, case.label, np.ones(len(case.label)))
        margin = evidence.margins.margin
        odds = np.select([margin > 0, margin > -0.7], [1, 0.3], 0.04)
        chance = np.minimum(1, odds * ROWS_A_CASE * importance / odds.sum())
        rows = np.flatnonzero(random.random(len(chance)) < chance)
        pairs, pair = np.unique(evidence.pair_of_row[rows], return_inverse=True)
        examples = Examples(
            {name: values[pairs].astype(np.float32) for name, values in evidence.figures.items()},
            pair,
            curves.curve_inputs(evidence.margins)[:, rows].astype(np.float32),
            (case.label != case.truth)[rows],
            importance / len(margin) / chance[rows],
            np.full(len(rows), {"uniform": 0, "stray": 0, "none": 2}.get(case.noise, 1), np.int8),
        )
        yield weighted(examples, case.family, case.noise, len(margin))


def examples_of_table(number, folder, cache):
    path = cache / f"{number}.joblib"
    if not path.exists():
        joblib.dump(cases_of_table(number, folder), path)
    random = np.random.default_rng([SEED, number, 1])
    parts = [part for case in joblib.load(path) for part in examples_of(random, case)]
    return parts and by_learnability(parts)


def examples_of_ideal_table(number):
    random = np.random.default_rng([SEED, number, 3])
    return [next(examples_of(random, case)) for case in ideal.cases_of_table(number)]


def examples_of_crowd(number):
    random = np.random.default_rng([SEED, number, 8])
    return [next(examples_of(random, case)) for case in ideal.blurred_by_people(number)]


def examples_of_rare_kinds(number):
    """Plain mistakes that the other tables hold too seldom to learn from."""
    random, cases = np.random.default_rng([SEED, number, 5]), ideal.stray_labels(number)
    return [next(examples_of(random, case)) for case in cases + ideal.far_bands(number)]


def save(network):
    """One line for each figure and each unit."""
    units = [f"unit {number}" for number in range(len(network.output) - 1)]
    parts = {
        "ranges": zip(network.names, network.ranges.tolist(), strict=True),
        "hidden": zip([*network.names, "constant"], network.hidden.tolist(), strict=True),
        "output": zip([*units, "constant"], network.output.tolist(), strict=True),
    }
    blocks = (
        f'"{part}": {{\n' + ",\n".join(f'  "{name}": {json.dumps(row)}' for name, row in rows)
        for part, rows in parts.items()
    )
    Path(curves.__file__).with_name("network.json").write_text(
        "{" + "\n},\n".join(blocks) + "\n}}\n"
    )


def held_out_loss(halves, names):
    """Log loss in %, of networks that are trained on half of the tables and tried on the rest."""
    losses = []
    for training, test in halves, halves[::-1]:
        network = train(training, names, **ABLATION)
        losses.append(log_loss(network.outputs(test.figures), test)[0])
    return 100 * np.mean(losses)


def ablate(by_table):
    """Print what it costs to take out each part."""
    halves = [Examples.join(chain(*by_table[start::2])) for start in (0, 1)]
    names = list(halves[0].figures)
    print(f"{held_out_loss(halves, names):.2f} with all parts")
    for part, words in PARTS.items():
        others = [name for name in names if not any(word in name for word in words)]
        print(f"{held_out_loss(halves, others):.2f} without {part}", flush=True)
    for kept, part in enumerate(["the margin", "Bayes' rule under uniform noise"]):
        blind = [half._replace(inputs=half.inputs[[kept, kept]]) for half in halves]
        print(f"{held_out_loss(blind, names):.2f} without {part}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tables/, text/ and files/")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the probabilities")
    parser.add_argument("--ablate", action="store_true", help="take out each part; save nothing")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    of_table = partial(examples_of_table, folder=arguments.data, cache=arguments.cache)
    counts = {
        of_table: N_TABLES,
        examples_of_ideal_table: N_IDEAL_TABLES,
        examples_of_rare_kinds: N_RARE_KINDS,
        examples_of_crowd: N_CROWDS,
    }
    # One thread in each process, so that sums do not depend on the machine.
    with threadpool_limits(1), joblib.parallel_config("loky", n_jobs=-1, inner_max_num_threads=1):
        tasks = (joblib.delayed(make)(n) for make, count in counts.items() for n in range(count))
        by_table = joblib.Parallel()(tasks)
        if arguments.ablate:
            ablate(by_table)
        else:
            examples = Examples.join(chain(*by_table))
            save(with_caution(train_average(examples)))


if __name__ == "__main__":
    main()
