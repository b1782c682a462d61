"""Feature columns as one matrix of float64, with NaN for what is missing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.encoding.columns import Kind, Roles
from noisefilter.encoding.hashing import MISSING, hash_values
from noisefilter.encoding.survey import Survey
from noisefilter.encoding.vectors import Vectors, from_matrix
from noisefilter.errors import InputError

MAX_DENSE_FEATURES = 50_000
MAX_SPARSE_FEATURES = 2**22
MAX_CATEGORIES = 253  # with "any other" and "missing", they fit the trees' one-byte bins
TENSOR_TYPES = {pa.from_numpy_dtype(np.dtype(code)).id for code in "bhiqBHIQfd"}
TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    width: int = 1
    origin: int = 0
    """Taken off whole numbers that are too large for float64 to tell apart."""
    categories: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """Hashes of the commonest values, in that order. All others share the next code."""

    def fitted(self, pilot: pa.Array) -> Feature:
        if self.kind == "category":
            hashes = pilot.to_numpy()
            values, first, counts = np.unique(
                hashes[hashes != MISSING], return_index=True, return_counts=True
            )
            return replace(self, categories=values[np.lexsort((first, -counts))[:MAX_CATEGORIES]])
        if self.kind == "number" and pa.types.is_integer(pilot.type) and len(pilot.drop_null()):
            known = pilot.drop_null().to_numpy()
            median = int(np.partition(known, len(known) // 2)[len(known) // 2])
            return replace(self, origin=median if abs(median) > 2**52 else 0)
        return self

    def encode(self, column: pa.Array) -> np.ndarray:
        """One value a row; vectors are left to `FeatureEncoder`."""
        if column.null_count == len(column):
            return np.full(len(column), np.nan)
        if self.kind == "category":
            hashes = column.to_numpy()
            code = pc.index_in(hashes, pa.array(self.categories)).fill_null(len(self.categories))
            return np.where(hashes == MISSING, np.nan, code)
        if self.kind == "time":
            if pa.types.is_date(column.type):
                column = column.cast(pa.timestamp("ms"))
            return _floats(column.cast(pa.int64())) / TICKS_A_SECOND[column.type.unit]
        if self.origin and pa.types.is_integer(column.type):
            exact = pa.decimal128(21, 0)
            return _floats(pc.subtract(column.cast(exact), pa.scalar(self.origin, exact)))
        return _floats(column) - self.origin


@dataclass(frozen=True)
class FeatureEncoder:
    features: list[Feature]
    sparse: bool
    """Decided by how many numbers are zero, never by how they happen to be stored."""

    @classmethod
    def planned(cls, roles: Roles, survey: Survey, n_rows: int) -> FeatureEncoder:
        """An encoder that can `condense` rows. `fitted` on some, it can `encode` them too."""
        widths = survey.widths()
        features = [
            Feature(str(name), kind, widths.get(str(name), 1))
            for name, kind in roles.features.items()
        ]
        in_vectors = sum(widths.values())
        encoder = cls(features, in_vectors > 1024 and survey.n_nonzero < 0.1 * in_vectors * n_rows)
        limit = MAX_SPARSE_FEATURES if encoder.sparse else MAX_DENSE_FEATURES
        if encoder.width > limit:
            raise InputError(
                f"There are {encoder.width:,} features; the limit is {MAX_DENSE_FEATURES:,}, or "
                f"{MAX_SPARSE_FEATURES:,} in vectors that are mostly zeros. Select or hash them."
            )
        return encoder

    def fitted(self, pilot: pa.RecordBatch, drop_ids: bool) -> FeatureEncoder:
        kept = [f for f in self.features if not (drop_ids and _is_id(f, pilot[f.name]))]
        return replace(self, features=[f.fitted(pilot[f.name]) for f in kept])

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    def category_counts(self) -> dict[int, int]:
        """The number of codes in each categorical column of the matrix."""
        return {
            columns.start: len(feature.categories) + 1
            for feature, columns in self.spans()
            if feature.kind == "category"
        }

    def column_names(self, columns: np.ndarray) -> list[str]:
        """For columns of the matrix, given in order."""
        return [
            f"{feature.name}[{column - span.start}]" if feature.kind == "vector" else feature.name
            for feature, span in self.spans()
            for column in columns[slice(*np.searchsorted(columns, [span.start, span.stop]))]
        ]

    def spans(self) -> Iterator[tuple[Feature, range]]:
        start = 0
        for feature in self.features:
            yield feature, range(start, start + feature.width)
            start += feature.width

    def condense(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The features alone, at a bounded size a row: strings hashed, and zeros dropped."""
        batch = batch.select([feature.name for feature in self.features])
        for at, feature in enumerate(self.features):
            if feature.kind == "category":
                batch = batch.set_column(at, feature.name, pa.array(hash_values(batch[at])))
            elif feature.kind == "vector" and self.sparse:
                matrix = _vectors(feature, batch[at]).to_sparse(feature.width)
                batch = batch.set_column(at, feature.name, from_matrix(matrix))
        return batch

    def encode(self, condensed: pa.RecordBatch) -> Any:
        """A NumPy matrix, or a CSR one if the encoder is `sparse`."""
        parts = list(self._parts(condensed))
        if self.sparse:
            from scipy.sparse import csr_array, hstack

            return hstack([csr_array(part) for part in parts], format="csr")
        return parts[0] if len(parts) == 1 else np.concatenate([part.T for part in parts]).T

    @cached_property
    def _runs(self) -> list[tuple[bool, list[Feature]]]:
        """Neighbouring features that are, or are not, numbers to be taken as they stand."""
        runs = groupby(
            self.features, lambda feature: feature.kind == "number" and not feature.origin
        )
        return [(plain, list(run)) for plain, run in runs]

    def _parts(self, batch: pa.RecordBatch) -> Iterator[Any]:
        for plain, run in self._runs:
            numbers = batch.select([feature.name for feature in run])
            if plain and {column.id for column in numbers.schema.types} <= TENSOR_TYPES:
                # One call for the whole run, which may be thousands of columns.
                tensor = numbers.to_tensor(null_to_nan=True, row_major=False)
                yield tensor.to_numpy().astype(np.float64, copy=False)
                continue
            for feature in run:
                if feature.kind == "vector":
                    vectors = _vectors(feature, batch[feature.name])
                    yield (vectors.to_sparse if self.sparse else vectors.to_dense)(feature.width)
                else:
                    yield feature.encode(batch[feature.name])[:, None]


def _vectors(feature: Feature, column: pa.Array) -> Vectors:
    vectors = Vectors(column)
    if len(other := vectors.lengths[vectors.lengths != feature.width]):
        raise InputError(
            f"The model was trained on vectors of {feature.width} numbers in {feature.name!r}, "
            f"but one here has {other[0]}."
        )
    return vectors


def _floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(False)


def _is_id(feature: Feature, pilot: pa.Array) -> bool:
    """All-distinct strings, or all-distinct whole numbers that only rise or only fall."""
    if feature.kind == "category":
        hashes = pilot.to_numpy()
        known = hashes[hashes != MISSING]
        return len(np.unique(known)) == len(known) > len(hashes) // 2
    if feature.kind != "number":
        return False
    values = pilot.drop_null().to_numpy() if pa.types.is_integer(pilot.type) else _floats(pilot)
    values = values[values == values]
    ordered = (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()
    return bool(ordered and len(values) > max(len(pilot) // 2, 2) and (values % 1 == 0).all())
