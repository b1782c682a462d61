"""A quick filter, and a stand-in for the person who checks rows."""

import numpy as np
from tables import blobs

import noisefilter as nf


def run(data, *label, seed=0, **options):
    quick = nf.EnsembleFilter([nf.LogisticRegression()], vote="likely_wrong(0.5)", seed=seed)
    return quick.run(data, *label, **options)


def named(frame):
    names = dict(enumerate(["Billing", "Sales", "Tech support"]))
    return frame.assign(**{c: frame[c].map(names) for c in frame.filter(like="label")})


def filled(result, truth, n=100):
    sheet = result.to_review(n)
    return sheet.assign(checked_label=np.asarray(truth)[sheet.index])


def ruled(n_rows=3_000):
    """A third of class 1 is labelled 0 by a rule on x3, and no learner doubts those rows."""
    frame = blobs((n_rows // 3,) * 3)
    by_rule = (frame["label"] == 1) & (frame.index % 3 == 0)
    frame["x3"] += 9 * by_rule
    return frame.assign(true_label=frame["label"], label=frame["label"] * ~by_rule)


def mistakes(result, frame):
    return (result.scored["is_noise"] != (frame["label"] != frame["true_label"])).mean()
