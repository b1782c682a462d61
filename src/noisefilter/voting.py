"""Votes: functions from `Ballots` to one boolean a row, true for noise."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from noisefilter.errors import InputError, check_count


@dataclass(frozen=True)
class Ballots:
    """What the learners say about some rows. Classes are numbered in the labels' sorted order."""

    label: np.ndarray
    """Each row's class number; `classes[label]` is the label itself."""
    proba: np.ndarray
    """Rows × learners × classes."""
    noise_score: np.ndarray
    """The probability that the label is wrong."""
    row: np.ndarray
    """Each row's position in the input."""
    classes: np.ndarray

    @cached_property
    def support(self) -> np.ndarray:
        """Rows × learners: the probability given to the row's label."""
        return self.proba[np.arange(len(self.label)), :, self.label]

    @cached_property
    def wrong(self) -> np.ndarray:
        """Rows × learners: the learner prefers another class to the row's label."""
        return self.predicted != self.label[:, None]

    @cached_property
    def predicted(self) -> np.ndarray:
        """Rows × learners: the most probable class, with ties going to the row's label."""
        top = self.proba.argmax(axis=2)
        highest = np.take_along_axis(self.proba, top[:, :, None], axis=2)[:, :, 0]
        return np.where(self.support < highest, top, self.label[:, None])


Vote = Callable[[Ballots], np.ndarray]


def majority(ballots: Ballots) -> np.ndarray:
    """Noise when more than half of the learners are wrong. A tie keeps the row."""
    return 2 * ballots.wrong.sum(axis=1) > ballots.wrong.shape[1]


def consensus(ballots: Ballots) -> np.ndarray:
    """Noise when all learners are wrong."""
    return ballots.wrong.sum(axis=1) == ballots.wrong.shape[1]


def at_least(n: int) -> Vote:
    """Noise when `n` or more learners are wrong."""
    check_count("n", n, 1)

    def vote(ballots: Ballots) -> np.ndarray:
        check_count("at_least's n, given the number of learners,", n, 1, ballots.wrong.shape[1])
        return ballots.wrong.sum(axis=1) >= n

    return _Named(vote, f"at_least({n})")


def weighted(weights: Iterable[float]) -> Vote:
    """Noise when the learners that are wrong hold more than half of the weight."""
    weight = np.array(list(weights), float)
    if weight.ndim != 1 or not (np.isfinite(weight).all() and (weight >= 0).all() and weight.any()):
        raise InputError(f"Weights must be at least 0, and not all 0; got {weight.tolist()}.")

    def vote(ballots: Ballots) -> np.ndarray:
        if len(weight) != (n_learners := ballots.wrong.shape[1]):
            raise InputError(f"There are {len(weight)} weights for {n_learners} learners.")
        # The margin keeps a tie such as 0.1 + 0.2 against 0.3 a tie.
        return (ballots.wrong * weight).sum(axis=1) > weight.sum() * (0.5 + 1e-12)

    return _Named(vote, f"weighted({weight.tolist()})")


def likely_wrong(threshold: float = 0.5) -> Vote:
    """Noise when the noise score is above the threshold."""
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold must be from 0 to 1; got {threshold!r}.")
    return _Named(
        lambda ballots: ballots.noise_score > threshold, f"likely_wrong({float(threshold)})"
    )


class _Named:
    """A built-in vote with its settings. It is pickled as its name, which a closure cannot be."""

    def __init__(self, vote: Vote, name: str) -> None:
        self.vote, self.__name__ = vote, name

    def __call__(self, ballots: Ballots) -> np.ndarray:
        return self.vote(ballots)

    def __reduce__(self) -> tuple[Callable[[str], Vote], tuple[str]]:
        return parse_vote, (self.__name__,)

    def __repr__(self) -> str:
        return self.__name__


def vote_name(vote: Vote) -> str | None:
    """The text that `parse_vote` reads, for a built-in vote."""
    return vote.__name__ if getattr(vote, "__module__", None) == __name__ else None


def name_to_save(vote: Vote) -> str:
    if (name := vote_name(vote)) is None:
        raise InputError(
            "Votes are saved by name, so a lambda or a function of your own cannot be. Use "
            "majority, consensus, at_least, weighted or likely_wrong."
        )
    return name


def parse_vote(text: str) -> Vote:
    """A built-in vote, written as in Python."""
    plain: dict[str, Vote] = {"majority": majority, "consensus": consensus}
    makers: dict[str, Any] = {f.__name__: f for f in (at_least, weighted, likely_wrong)}
    try:
        if call := re.fullmatch(r"(\w+)\((.*)\)", text.strip()):
            return makers[call[1]](*ast.literal_eval(f"[{call[2]}]"))
        return plain[text.strip()]
    except InputError:
        raise
    except (KeyError, SyntaxError, TypeError, ValueError):
        raise InputError(
            f"{text!r} is not a vote. Write majority, consensus, at_least(2), "
            "weighted([2, 1, 1]) or likely_wrong(0.5)."
        ) from None


def cast_vote(vote: Vote, ballots: Ballots) -> np.ndarray:
    """Call a vote, which may be a user's, and check its answer."""
    try:
        answer = np.asarray(vote(ballots))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The vote raised {type(error).__name__}: {error}") from error
    if answer.dtype != bool or answer.shape != ballots.label.shape:
        raise InputError(
            f"A vote must return one boolean a row, shape {ballots.label.shape}; "
            f"it returned {answer.dtype} of shape {answer.shape}."
        )
    return answer


def rehearse(vote: Vote, n_learners: int, classes: np.ndarray) -> None:
    """Try a vote on made-up ballots, so that a faulty one fails before any training."""
    random, n_rows = np.random.default_rng(0), n_learners + 11
    proba = random.dirichlet(np.ones(len(classes)), (n_rows, n_learners)).astype(np.float32)
    label = random.integers(len(classes), size=n_rows, dtype=np.int32)
    cast_vote(vote, Ballots(label, proba, random.random(n_rows), np.arange(n_rows), classes))
