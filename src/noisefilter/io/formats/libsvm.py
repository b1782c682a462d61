"""LIBSVM: a label, then `index:value` pairs. The pairs become one column of sparse vectors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError
from noisefilter.io.formats import vectors
from noisefilter.io.formats.text import (
    Scan,
    TextFormat,
    as_text,
    excerpt,
    is_number,
    offsets_of,
    whole,
)

_VALUE = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|nan|inf)"
LINE = rf"^\s*{_VALUE}(?:\s+qid:\d+)?(?:\s+\d{{1,9}}:{_VALUE})*\s*(?:#.*)?$"


@dataclass(frozen=True, kw_only=True)
class Libsvm(TextFormat):
    first_index: int = 1
    size: int = 0

    def records(self, lines: Iterable[str]) -> Iterator[str]:
        return (record for record in super().records(lines) if not record.startswith("#"))

    def settled(self, scan: Scan) -> Self:
        lows, highs = zip(*scan(_index_range), strict=True)
        first = min(1, *lows)
        return replace(self, first_index=first, size=max(highs) + 1 - first)

    def cells(self, records: pa.Array) -> pa.Table:
        labels, offsets, indices, values = _tokens(records)
        features = vectors.sparse(
            self.size, offsets, indices - self.first_index, values.cast(pa.float64())
        )
        return pa.table({"label": labels, "features": features})

    def render(self, cells: pa.Table) -> pa.Array:
        label = cells[self.default_label]
        features = cells.drop_columns([self.default_label])
        for field in cells.schema:
            if not (is_number(field.type) or vectors.is_vector(field.type)):
                raise InputError(
                    f"LIBSVM holds only numbers, and the column {field.name!r} does not. "
                    "Write .parquet or .csv instead."
                )
        matrix = vectors.side_by_side(features)
        pairs = pc.binary_join_element_wise(
            as_text(pa.array(matrix.indices + 1)), as_text(pa.array(matrix.data)), ":"
        )
        rows = pc.binary_join(pa.ListArray.from_arrays(matrix.indptr, pairs), " ")
        return pc.binary_join_element_wise(as_text(label).fill_null("nan"), rows, " ")

    def relabel(self, records: pa.Array, column: str, labels: pa.Array) -> pa.Array:
        rest = pc.replace_substring_regex(records, r"^\s*\S+", "", max_replacements=1)
        return pc.binary_join_element_wise(labels, rest, "")


def _tokens(records: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray, pa.Array]:
    """Labels, where each row's pairs start, and the indices and values of all pairs."""
    bare = pc.replace_substring_regex(whole(records), r"#.*|qid:\d+", "")
    words = pc.ascii_split_whitespace(
        pc.ascii_trim_whitespace(pc.replace_substring(bare, ":", " "))
    )
    pairs = pc.list_slice(words, 1)
    flat = pairs.flatten()
    offsets = offsets_of(pc.list_value_length(pairs).to_numpy() // 2)
    return pc.list_element(words, 0), offsets, flat[::2].cast(pa.int32()).to_numpy(), flat[1::2]


def _index_range(records: pa.Array) -> tuple[int, int]:
    """Check the records, and give their lowest and highest index."""
    broken = records.filter(pc.invert(pc.match_substring_regex(records, LINE)))
    if len(broken):
        raise InputError(
            f"A LIBSVM row is a label and index:value pairs; got {excerpt(broken[0].as_py())}."
        )
    _, offsets, indices, _ = _tokens(records)
    falls = np.setdiff1d(np.flatnonzero(np.diff(indices) <= 0) + 1, offsets)
    if len(falls):
        row = records[int(np.searchsorted(offsets, falls[0])) - 1].as_py()
        raise InputError(f"The indices of a LIBSVM row must rise; got {excerpt(row)}.")
    return int(indices.min(initial=1)), int(indices.max(initial=1))
