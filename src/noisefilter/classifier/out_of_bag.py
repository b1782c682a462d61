"""What a bagged ensemble, of trees or of ferns, can say about itself without test data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from noisefilter.data.block import Block
from noisefilter.data.row_hashes import hash_rows
from noisefilter.data.training_set import TrainingSet
from noisefilter.engines.local import LocalEngine
from noisefilter.engines.protocol import Shared
from noisefilter.learners.bagging import BaggedEnsemble
from noisefilter.learners.base import MAX_PROBABILITIES
from noisefilter.randomness import scramble
from noisefilter.storage import stored


@stored("Outcomes")
@dataclass(frozen=True)
class Outcomes:
    """Over all training rows."""

    cells: np.ndarray
    """The positions, in a flat confusion matrix, that have any rows."""
    counts: np.ndarray
    fingerprint: int
    """Of the rows in their order, by which the training data is recognised."""
    fingerprints_features: bool = False
    """In a version 1 file, the fingerprint is of the labels alone."""

    @classmethod
    def count(cls, ensemble: BaggedEnsemble, data: TrainingSet) -> Outcomes:
        shared = data.engine.share(ensemble)
        return data.blocks_holding().map(partial(_outcomes, shared)).reduce(Outcomes.merge)

    def merge(self, other: Outcomes) -> Outcomes:
        cells, at = np.unique(np.append(self.cells, other.cells), return_inverse=True)
        counts = np.bincount(at, np.append(self.counts, other.counts)).astype(np.int64)
        return Outcomes(cells, counts, self.fingerprint ^ other.fingerprint, True)

    def confusion(self, n_classes: int) -> np.ndarray:
        flat = np.zeros(n_classes**2, np.int64)
        flat[self.cells] = self.counts
        return flat.reshape(n_classes, n_classes)


@stored("Diagnostics")
@dataclass(frozen=True)
class Diagnostics:
    """Over a bounded sample of the training rows. NaN where no row is out of bag."""

    error_curve: np.ndarray
    importances: np.ndarray
    """For each binned column."""

    @classmethod
    def measure(cls, ensemble: BaggedEnsemble, binned: Block, weight: np.ndarray) -> Diagnostics:
        def support(column: int | None) -> float:
            bins = binned.features.copy()
            if column is not None:
                order = np.argsort(scramble(binned.row, column, "permute"))
                held = ensemble.binner.bytes_of(column)
                bins[:, held] = bins[:, held][order]
            proba, n_judges = ensemble.predict_binned(binned.with_features(bins))
            return _mean(proba[np.arange(len(bins)), binned.label], weight * (n_judges > 0))

        columns = LocalEngine().spread([None, *range(len(ensemble.binner.columns))])
        intact, *permuted = columns.map(support).collect()
        return cls(_error_curve(ensemble, binned, weight), intact - np.array(permuted))


def diagnostic_sample(ensemble: BaggedEnsemble, data: TrainingSet) -> tuple[Block, np.ndarray]:
    sample = data.base_sample
    if len(sample) > (n_rows := MAX_PROBABILITIES // data.n_classes):
        sample = sample[np.sort(np.argsort(scramble(sample.row, 0, "diagnose"))[:n_rows])]
    n_sampled = np.bincount(sample.label, minlength=data.n_classes)
    weight = data.class_counts[sample.label] / n_sampled[sample.label]
    return ensemble.binned(sample), weight


def fingerprint(block: Block, by_features: bool = True) -> int:
    marks = scramble(block.row << 16 | block.label, 0, "fingerprint")
    if by_features:
        marks = scramble(marks + hash_rows(block.features), 0, "fingerprint")
    return int(np.bitwise_xor.reduce(marks[block.label >= 0]))


def _outcomes(shared: Shared[BaggedEnsemble], block: Block) -> Outcomes:
    ensemble, cells = shared.value, []
    for piece in block.pieces(MAX_PROBABILITIES // ensemble.n_classes):
        proba, n_judges = ensemble.predict_binned(ensemble.binned(piece))
        cell = piece.label * ensemble.n_classes + proba.argmax(axis=1)
        cells.append(cell[(n_judges > 0) & (piece.label >= 0)])
    return Outcomes(*np.unique(np.concatenate(cells), return_counts=True), fingerprint(block), True)


def _error_curve(ensemble: BaggedEnsemble, binned: Block, weight: np.ndarray) -> np.ndarray:
    scores = np.zeros((len(binned), ensemble.n_classes), np.float32)
    n_judges, errors = np.zeros(len(binned), np.int32), []
    for member in np.arange(len(ensemble.bags.keys))[:, None]:
        seen = ensemble.seen(binned, member)
        ensemble.add_scores(binned.features, 0, member, seen, scores)
        n_judges += seen[0] == 0
        predicted = ensemble.probabilities(scores.copy(), n_judges).argmax(axis=1)
        errors.append(_mean(predicted != binned.label, weight * (n_judges > 0)))
    return np.array(errors)


def _mean(values: np.ndarray, weight: np.ndarray) -> float:
    return float(np.average(values, weights=weight)) if weight.any() else np.nan
