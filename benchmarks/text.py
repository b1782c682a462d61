"""Free text: NoiseFilter against cleanlab on 5-fold logistic regression over word TF-IDF."""

from __future__ import annotations

import argparse
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import Comparison, MemoryWatch, measure, print_table, start_spark
from sklearn.metrics import average_precision_score

import noisefilter as nf

PLANTED = ["banking77", "trec", "sms_spam"]
RATE = 0.12
SEEDS = [1, 2, 3]


def ours(frame, seed=0):
    scored = nf.NoiseFilter(seed=seed).run(frame, features="text").scored
    return scored.is_noise.to_numpy(bool), scored.noise_score.to_numpy(float)


def peer(frame, seed=0):
    from cleanlab.filter import find_label_issues
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    label, _ = pd.factorize(frame.label)
    words = TfidfVectorizer().fit_transform(frame.text)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    proba = cross_val_predict(LogisticRegression(), words, label, cv=folds, method="predict_proba")
    return find_label_issues(label, proba, n_jobs=1), -proba[np.arange(len(label)), label]


def planted(frame, seed):
    return nf.add_noise(frame, rate=RATE, seed=seed).rename(columns={"true_label": "gold"})


def judged(method, frame, seed):
    """Wrong decisions in % of the rows, and the average precision of the ranking."""
    flagged, score = method(frame, seed)
    wrong = (frame.label != frame.gold).to_numpy()
    return 100 * (flagged != wrong).mean(), average_precision_score(wrong, score)


def quality(data: Path) -> None:
    print("| Table | Wrong decisions | cleanlab's | Ratio | AP | cleanlab's AP "
          "| Removed with no noise |")  # fmt: skip
    print("| --- |" + " --: |" * 6)
    for name in PLANTED:
        frame = pd.read_parquet(data / "text" / f"{name}.parquet")
        (mistakes, precision), (peer_mistakes, peer_precision) = (
            np.mean([judged(method, planted(frame, seed), seed) for seed in SEEDS], axis=0)
            for method in (ours, peer)
        )
        removed = np.mean([ours(frame, seed)[0] for seed in SEEDS])
        print(
            f"| {name} | {mistakes:.1f}% | {peer_mistakes:.1f}% | {mistakes / peer_mistakes:.2f} "
            f"| {precision:.2f} | {peer_precision:.2f} | {removed:.2%} |",
            flush=True,
        )


def short_texts(source: pd.DataFrame, n_rows: int, seed: int = 0) -> pd.DataFrame:
    """Each is the start of one real text, a rare word, and the end of another of its class."""
    random, source = np.random.default_rng(seed), source.sort_values("label", ignore_index=True)
    words = source.text.str.split()
    starts = np.array([" ".join(text[: len(text) // 2]) for text in words], object)
    ends = np.array([" ".join(text[len(text) // 2 :]) for text in words], object)
    first = random.integers(len(source), size=n_rows)
    label = source.label.to_numpy()[first]
    second = random.integers(*(source.label.searchsorted(label, s) for s in ("left", "right")))
    rare = np.array([f" w{np.base_repr(n, 36)} " for n in range(100_000)], object)
    between = rare[(len(rare) ** random.random(n_rows)).astype(int)]  # by Zipf's law
    return pd.DataFrame({"text": starts[first] + between + ends[second], "label": label})


def contender(method, frame):
    flagged, _ = method(frame)
    return lambda: (flagged == (frame.label != frame.gold)).mean()


def speed(data: Path) -> None:
    """Quality is the share of right decisions."""
    banking, trec = (pd.read_parquet(data / "text" / f"{name}.parquet") for name in PLANTED[:2])
    comparisons = []
    ours(trec), peer(trec)  # compile and import
    for work, frame in [("banking77", banking), ("500,000 texts", short_texts(trec, 500_000))]:
        frame = planted(frame, 0)
        our_timing, peer_timing = (measure(partial(contender, m, frame)) for m in (ours, peer))
        comparisons.append(Comparison(work, our_timing, "cleanlab", peer_timing, target=2))
    print_table(comparisons)


def on_spark(data: Path) -> None:
    """1,000,000 texts in 77 classes, on local[2] with a 2 GiB heap."""
    banking = pd.read_parquet(data / "text" / "banking77.parquet")
    with TemporaryDirectory() as folder:
        for part in range(10):
            planted(short_texts(banking, 100_000, part), part).to_parquet(f"{folder}/{part}")
        spark = start_spark(memory="2g", max_result="256m")
        with MemoryWatch() as memory:
            start = time.perf_counter()
            result = nf.NoiseFilter().run(spark.read.parquet(folder), exclude="gold")
            mistakes = result.scored.where("is_noise != (label != gold)").count()
            seconds = time.perf_counter() - start
    spark.stop()
    peaks = " | ".join(f"{memory.peak[kind]:.0f}" for kind in ("driver", "worker", "jvm"))
    print("| Seconds | Python driver, MiB | Python worker, MiB | JVM, MiB | Wrong decisions |")
    print("| --: | --: | --: | --: | --: |")
    print(f"| {seconds:.0f} | {peaks} | {mistakes / result.summary.n_rows:.2%} |")


def main() -> None:
    parts = {"quality": quality, "speed": speed, "spark": on_spark}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, help="the folder that holds text/")
    options = parser.parse_args()
    parts[options.part](options.data)


if __name__ == "__main__":
    main()
