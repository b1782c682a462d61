"""LIBSVM: a label, then `index:value` pairs. The pairs become one column of sparse vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.data.vectors import from_matrix, is_vector
from noisefilter.display import shorten
from noisefilter.errors import InputError
from noisefilter.io.arrays import as_text, is_number, whole, with_column
from noisefilter.io.formats.base import Distinct, RecordFormat, Scan
from noisefilter.io.formats.vectors import as_matrix

_VALUE = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf|infinity))"
_GAP = r"[ \t]"
_QUERY = rf"{_GAP}+qid:[0-9]{{1,18}}"
LINE = rf"^{_GAP}*{_VALUE}(?:{_QUERY})?(?:{_GAP}+[0-9]{{1,9}}:{_VALUE})*{_GAP}*(?:#.*)?$"


@dataclass(frozen=True, kw_only=True)
class Libsvm(RecordFormat):
    """Read as the columns `label`, `features` and, if any row has a query id, `qid`."""

    first_index: int | None = None
    size: int = 0
    n_features: int | None = None
    """How many a saved filter knows. A new batch may have fewer or more."""
    has_queries: bool = False

    def why_skipped(self, line: str) -> str | None:
        """Comments are no rows."""
        return "comment" if line.lstrip().startswith("#") else super().why_skipped(line)

    def settled(self, scan: Scan) -> Self:
        """With the range of the indices."""
        lows, highs, queries = zip(*scan(_check), strict=True)
        first = min(lows) if self.first_index is None else self.first_index
        if min(lows) < first:
            raise InputError(
                "The filter's training rows count their indices from 1, and these from 0."
            )
        return replace(
            self,
            first_index=first,
            size=max(max(highs) + 1 - first, self.n_features or 0),
            has_queries=any(queries),
        )

    def cells(self, records: pa.Array) -> pa.Table:
        """The label as a string, and the rest typed."""
        from scipy.sparse import csr_array

        labels, offsets, indices, values = _tokens(records)
        parts = values.cast(pa.float64()).to_numpy(), indices - (self.first_index or 0), offsets
        features = from_matrix(csr_array(parts, shape=(len(records), self.size)))
        queries = {"qid": _queries(records).cast(pa.int64())} if self.has_queries else {}
        return pa.table({"label": labels, **queries, "features": features})

    def for_learners(self, cells: pa.Table) -> pa.Table:
        """Without the features that a saved filter has never seen."""
        if self.n_features in (None, self.size):
            return cells
        known = as_matrix(cells, "features", self.size)[:, : self.n_features]
        return with_column(cells, "features", from_matrix(known))

    def describing(self, schema: pa.Schema, label: str, distinct: Distinct) -> Self:
        """Refuses columns that hold anything but numbers."""
        for field in schema:
            if not (is_number(field.type) or is_vector(field.type)):
                raise InputError(
                    f"LIBSVM holds only numbers, and the column {field.name!r} does not. "
                    "Write .parquet or .csv instead."
                )
        has_queries = "qid" in schema.names and pa.types.is_integer(schema.field("qid").type)
        return replace(self, default_label=label, has_queries=has_queries and label != "qid")

    def widened(self, added: pa.Schema, distinct: Distinct) -> Self:
        """Always refused, since a new column would pass for a feature."""
        raise InputError(f"LIBSVM cannot hold the column {added.names[0]}. Use .parquet or .csv.")

    def render(self, cells: pa.Table) -> pa.Array:
        """Every column but the label and `qid` is a feature."""
        from scipy.sparse import hstack

        starts = {self.default_label: as_text(cells[self.default_label]).fill_null("nan")}
        if self.has_queries:
            starts["qid"] = pc.binary_join_element_wise("qid", as_text(cells["qid"]), ":")
        features = cells.drop_columns(list(starts))
        matrix = hstack([as_matrix(features, name) for name in features.column_names], format="csr")
        values = pc.replace_substring(as_text(pa.array(matrix.data)), "nan", "NaN")
        pairs = pc.binary_join_element_wise(as_text(pa.array(matrix.indices + 1)), values, ":")
        rows = pc.binary_join(pa.LargeListArray.from_arrays(matrix.indptr, pairs), " ")
        return pc.binary_join_element_wise(*starts.values(), rows, " ", null_handling="skip")

    def relabel(self, records: pa.Array, column: str, labels: pa.Array) -> pa.Array:
        """The rest of each line stays as it is."""
        if column != "label":
            raise InputError(f"In LIBSVM only the label can be changed, not {column!r}.")
        rest = pc.replace_substring_regex(records, r"^\s*[^\s#]+", "", max_replacements=1)
        return pc.binary_join_element_wise(labels, rest, "")


def _tokens(records: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray, pa.Array]:
    """Labels, where each row's pairs start, and the indices and values of all pairs."""
    bare = pc.replace_substring_regex(whole(records), r"#.*|qid:\d+", "")
    words = pc.ascii_split_whitespace(
        pc.ascii_trim_whitespace(pc.replace_substring(bare, ":", " "))
    )
    pairs = pc.list_slice(words, 1)
    flat = pairs.flatten()
    offsets = np.append(0, np.cumsum(pc.list_value_length(pairs).to_numpy() // 2))
    return pc.list_element(words, 0), offsets, flat[::2].cast(pa.int32()).to_numpy(), flat[1::2]


def _queries(records: pa.Array) -> pa.Array:
    return pc.struct_field(pc.extract_regex(records, r"^[^#:]*qid:(?P<qid>\d+)"), "qid")


def _check(records: pa.Array) -> tuple[int, int, bool]:
    """The lowest and highest index of the records, and whether any has a query id."""
    broken = records.filter(pc.invert(pc.match_substring_regex(records, LINE)))
    if len(broken):
        row = shorten(broken[0].as_py())
        raise InputError(f"A LIBSVM row is a label and index:value pairs; got {row!r}.")
    _, offsets, indices, _ = _tokens(records)
    falls = np.setdiff1d(np.flatnonzero(np.diff(indices) <= 0) + 1, offsets)
    if len(falls):
        row = shorten(records[int(np.searchsorted(offsets, falls[0])) - 1].as_py())
        raise InputError(f"The indices of a LIBSVM row must rise; got {row!r}.")
    has_queries = _queries(records).null_count < len(records)
    return int(indices.min(initial=1)), int(indices.max(initial=1)), has_queries
