"""The speed grid: each case against a peer in the same run, worst ratio to its target first."""

from __future__ import annotations

import argparse
import re
import sys
import traceback
import warnings
from functools import partial
from pathlib import Path

import classifiers
import in_memory
import on_spark
from generated import RULES, Shape, table
from harness import print_table

import noisefilter as nf


def cases(quick: bool, data: Path | None):
    """In-memory cases come first, so that no JVM runs beside them."""
    large, medium, small = (100_000, 20_000, 4_000) if quick else (1_000_000, 100_000, 20_000)
    yield "forest tiny", partial(in_memory.forest, Shape(2_000, 8))
    yield "forest narrow", partial(in_memory.forest, Shape(medium))
    yield "forest long", partial(in_memory.forest, Shape(2 * large, 8))
    yield "forest wide", partial(in_memory.forest, Shape(small, 2_000))
    yield "forest many classes", partial(in_memory.forest, Shape(medium // 2, 28, 100))
    yield "forest full", partial(in_memory.forest, Shape(large), all_features=True, target=2)
    yield "forest messy", partial(in_memory.messy_forest, medium)
    yield "forest sparse", partial(in_memory.sparse_words, small)
    yield "neighbors", partial(in_memory.neighbors, Shape(medium))
    yield "logistic", partial(in_memory.logistic, Shape(medium, 28, 10))
    for n_rows in (large // 100, 3 * large // 100, large // 10, large):
        yield f"auto clusters {n_rows}", partial(in_memory.noise_filter, n_rows)
    for rule in RULES:
        yield f"auto rule {rule}", partial(in_memory.noise_filter, 3 * medium, rule)
    yield "auto long rule", partial(in_memory.noise_filter, 3 * large, "products")
    yield "auto sparse", partial(in_memory.sparse_noise_filter, medium)
    yield "learner boosting", partial(classifiers.boosting, medium)
    yield "learner network", partial(classifiers.network, medium)
    yield "learner kernel ridge", partial(classifiers.kernel_ridge, small // 2)
    yield "ferns medium", partial(classifiers.ferns, medium)
    yield "ferns large", partial(classifiers.ferns, large)
    yield "ferns growth", partial(classifiers.fern_growth, large)
    if data and not quick:
        yield "auto tables", partial(in_memory.noise_filter_on_tables, data)
        yield "trees tables", partial(classifiers.bagged_trees, data)
        yield "trees costs", partial(classifiers.costs, data)
    yield "command parquet", partial(on_spark.command_line, Shape(large), "parquet")
    yield "command csv", partial(on_spark.command_line, Shape(medium), "csv")
    yield "first run", on_spark.first_run
    yield "spark overhead", partial(on_spark.overhead, Shape(large))
    yield "spark hte", partial(on_spark.heterogeneous, medium)
    yield "spark ferns", partial(on_spark.ferns, medium)
    yield "spark tiny", partial(on_spark.against_mllib, 2_000, None)
    if not quick:
        yield "spark mllib", partial(on_spark.against_mllib, medium, 60)
        yield "spark xgboost", partial(on_spark.against_xgboost, large)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds tables/")
    parser.add_argument(
        "--quick", action="store_true", help="small sizes; targets are for full ones"
    )
    parser.add_argument("--only", default="", help="a regular expression for the cases to run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for warm_up in (
        nf.NoiseFilter(),
        nf.HeterogeneousFilter(),
        nf.EnsembleFilter([nf.RandomFerns()]),
    ):
        warm_up.run(table(Shape(1_000)))

    comparisons, failed = [], []
    for name, case in cases(options.quick, options.data):
        try:
            for comparison in case() if re.search(options.only, name) else ():
                print(f"{name}: {comparison.row()}", file=sys.stderr, flush=True)
                comparisons.append(comparison)
        except Exception:  # one broken peer must not cost the other figures
            traceback.print_exc()
            failed.append(name)
    print_table(comparisons)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
