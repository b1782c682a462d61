"""What the learners hold against each label."""

from typing import NamedTuple

import numpy as np

from noisefilter.scoring.pool import sum_over_classes


class Margins(NamedTuple):
    """One entry a row."""

    rival: np.ndarray
    """The likeliest class other than the label."""
    margin: np.ndarray
    """The log odds of the rival against the label. Above 0, the label is disputed."""
    uniform_logit: np.ndarray
    """The log odds that the label is wrong, if mistakes fall on all rows and classes alike."""


def rival_and_margin(logits: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Overwrites `logits`."""
    own = _positions(label)
    for_label = logits.take(own)
    logits.put(own, -np.inf)
    rival = 1 - label if len(logits) == 2 else logits.argmax(axis=0)
    return rival, logits.take(_positions(rival)) - for_label


def uniform_logit(truth: np.ndarray, label: np.ndarray, rate: float) -> np.ndarray:
    """By Bayes' rule, where a share `rate` of the true classes is changed. Overwrites `truth`."""
    own = _positions(label)
    right = truth.take(own) * (1 - rate)
    truth.put(own, 0)
    return np.log(sum_over_classes(truth) * (rate / (len(truth) - 1)) / right)


def _positions(classes: np.ndarray) -> np.ndarray:
    """Of one class a row, in a flattened array of classes × rows."""
    return classes.astype(np.intp) * len(classes) + np.arange(len(classes))
