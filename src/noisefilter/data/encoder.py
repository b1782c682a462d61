"""Feature columns as one matrix of float64, with NaN for what is missing."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.data.columns import Roles
from noisefilter.data.features.base import Feature
from noisefilter.data.features.text import TextFeature
from noisefilter.data.survey import Survey
from noisefilter.errors import InputError
from noisefilter.storage import stored

MAX_DENSE_FEATURES = 50_000
MAX_SPARSE_FEATURES = 2**22
TENSOR_TYPES = {pa.from_numpy_dtype(np.dtype(code)).id for code in "bhiqBHIQfd"}


@stored("FeatureEncoder")
@dataclass(frozen=True)
class FeatureEncoder:
    features: list[Feature]
    sparse_vectors: bool
    """Decided by how many numbers are zero, never by how they happen to be stored."""

    @classmethod
    def planned(cls, roles: Roles, survey: Survey, n_rows: int) -> FeatureEncoder:
        """An encoder that can `condense` rows. `fitted` on some, it can `encode` them too."""
        widths, text = survey.widths(), survey.text_columns(roles)
        features = [
            TextFeature.planned(str(name), len(text))
            if str(name) in text
            else kind(str(name), widths.get(str(name), 1))
            for name, kind in roles.features.items()
        ]
        in_vectors = sum(widths.values())
        encoder = cls(features, in_vectors > 1024 and survey.n_nonzero < 0.1 * in_vectors * n_rows)
        limit = MAX_SPARSE_FEATURES if encoder.sparse_vectors else MAX_DENSE_FEATURES
        if (width := encoder.without(text).width) > limit:
            raise InputError(
                f"There are {width:,} features; the limit is {MAX_DENSE_FEATURES:,}, or "
                f"{MAX_SPARSE_FEATURES:,} in vectors that are mostly zeros. Select or hash them."
            )
        return encoder

    def ids(self, sample: pa.RecordBatch) -> list[str]:
        return [f.name for f in self.features if f.looks_like_id(sample[f.name])]

    def without(self, names: Collection[str]) -> FeatureEncoder:
        return replace(self, features=[f for f in self.features if f.name not in names])

    def fitted(self, sample: pa.RecordBatch) -> FeatureEncoder:
        return replace(self, features=[f.fitted(sample[f.name]) for f in self.features])

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def text_names(self) -> list[str]:
        return [feature.name for feature in self.features if isinstance(feature, TextFeature)]

    @cached_property
    def sparse(self) -> bool:
        """Whether the matrix is a CSR one."""
        return self.sparse_vectors or bool(self.text_names)

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    def category_counts(self) -> dict[int, int]:
        """The number of codes in each categorical column of the matrix."""
        return {span.start: feature.n_codes for feature, span in self.spans() if feature.n_codes}

    def column_names(self, columns: np.ndarray) -> list[str]:
        """For columns of the matrix, given in order."""
        return [
            feature.column_name(column - span.start)
            for feature, span in self.spans()
            for column in columns[slice(*np.searchsorted(columns, [span.start, span.stop]))]
        ]

    def spans(self) -> Iterator[tuple[Feature, range]]:
        start = 0
        for feature in self.features:
            yield feature, range(start, start + feature.width)
            start += feature.width

    def text_spans(self) -> list[range]:
        return [span for feature, span in self.spans() if isinstance(feature, TextFeature)]

    def condense(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The features alone, at a bounded size a row: strings hashed, and zeros dropped."""
        batch = batch.select(self.names)
        for at, feature in enumerate(self.features):
            if not feature.is_plain:
                condensed = feature.condense(batch[at], self.sparse_vectors)
                batch = batch.set_column(at, feature.name, condensed)
        return batch

    def encode(self, condensed: pa.RecordBatch) -> Any:
        """A NumPy matrix, or a CSR one if the encoder is `sparse`."""
        parts = list(self._parts(condensed))
        if self.sparse:
            from scipy.sparse import csr_array, hstack

            parts = list(map(csr_array, parts))
            return parts[0] if len(parts) == 1 else hstack(parts, format="csr")
        return parts[0] if len(parts) == 1 else np.concatenate([part.T for part in parts]).T

    @cached_property
    def _runs(self) -> list[tuple[bool, list[Feature]]]:
        return [(plain, list(run)) for plain, run in groupby(self.features, attrgetter("is_plain"))]

    def _parts(self, batch: pa.RecordBatch) -> Iterator[Any]:
        for plain, run in self._runs:
            numbers = batch.select([feature.name for feature in run])
            if plain and {column.id for column in numbers.schema.types} <= TENSOR_TYPES:
                # One call for the whole run, which may be thousands of columns.
                tensor = numbers.to_tensor(null_to_nan=True, row_major=False)
                yield tensor.to_numpy().astype(np.float64, copy=False)
            else:
                yield from (f.encode(batch[f.name], self.sparse_vectors) for f in run)
