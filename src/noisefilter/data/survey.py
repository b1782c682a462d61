"""What the first pass over the rows finds out."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from noisefilter.data.columns import Roles, is_plain
from noisefilter.data.features.strings import StringSketch, holds_strings
from noisefilter.data.hashing import MISSING, hash_keys
from noisefilter.data.labels import count_labels, label_array
from noisefilter.errors import InputError

MAX_CLASSES = 5_000
MAX_COUNTED_LABELS = 200_000
MAX_LISTED_GROUPS = 4_096


@dataclass
class Survey:
    labels: Counter[Any]
    """Rows by label. Counting stops soon after `MAX_COUNTED_LABELS` different ones."""
    groups: set[int]
    """Hashes of the groups, complete only up to `MAX_LISTED_GROUPS`."""
    lengths: dict[str, set[int]]
    """The shortest and longest vectors in each column of vectors."""
    n_nonzero: int
    """How many of the numbers in vectors are not zero."""
    strings: dict[str, StringSketch]
    """Of each column that may be free text."""
    n_ungrouped: int = 0

    @classmethod
    def of(cls, roles: Roles, batch: pa.RecordBatch) -> Survey:
        labels = batch[str(roles.label)]
        if not is_plain(labels.type):
            raise InputError(f"Labels must be plain values, such as strings; got {labels.type}.")
        counted = count_labels(labels)
        keys = np.empty(0) if roles.group is None else hash_keys(batch[str(roles.group)])
        survey = cls(counted, set(keys[keys != MISSING].tolist()), {}, 0, {})
        survey.n_ungrouped = int(np.count_nonzero(keys == MISSING))
        for name, kind in roles.features.items():
            if measured := kind.measure(batch[str(name)]):
                survey.lengths[str(name)] = _extremes(measured[0])
                survey.n_nonzero += measured[1]
            may_be_text = roles.text is None or name in roles.text
            if may_be_text and holds_strings(batch[str(name)].type):
                survey.strings[str(name)] = StringSketch.of(batch[str(name)])
        return survey

    def merge(self, other: Survey) -> Survey:
        if len(self.labels) <= MAX_COUNTED_LABELS:
            self.labels.update(other.labels)
        if len(self.groups) <= MAX_LISTED_GROUPS:
            self.groups |= other.groups
        for name, lengths in other.lengths.items():
            self.lengths[name] = _extremes([*self.lengths[name], *lengths])
        self.n_nonzero += other.n_nonzero
        for name, sketch in other.strings.items():
            self.strings[name] = self.strings[name].merge(sketch)
        self.n_ungrouped += other.n_ungrouped
        return self

    def classes(self, roles: Roles) -> tuple[pa.Array, np.ndarray]:
        """The labels in order, and the number of rows under each."""
        self._check_labels(roles)
        try:
            ordered = sorted(self.labels)
        except TypeError:
            raise InputError(f"The labels in {roles.label!r} must all be of one type.") from None
        counts = np.array([self.labels[label] for label in ordered])
        return label_array(ordered, roles.label_type), counts

    def widths(self) -> dict[str, int]:
        for name, lengths in self.lengths.items():
            if len(lengths) > 1:
                raise InputError(
                    f"The vectors in {name!r} differ in length: some have {min(lengths)} numbers "
                    f"and some {max(lengths)}. Make them all one length."
                )
        return {name: max(lengths, default=0) for name, lengths in self.lengths.items()}

    def text_columns(self, roles: Roles) -> list[str]:
        """Those that the user named, or else those whose cells are free text."""
        named = roles.text is not None
        return [name for name, sketch in self.strings.items() if named or sketch.is_text]

    def listed_groups(self) -> np.ndarray | None:
        """All the groups, where they are few."""
        complete = 0 < len(self.groups) <= MAX_LISTED_GROUPS
        return np.array(sorted(self.groups), np.uint64) if complete else None

    def _check_labels(self, roles: Roles) -> None:
        n_labels, n_rows = len(self.labels), self.labels.total()
        if n_labels < 2:
            found = f"only one class, {next(iter(self.labels))!r}" if n_labels else "only nulls"
            raise InputError(f"The label column {roles.label!r} has {found}; it needs two or more.")
        nearly_unique = n_labels > max(20, n_rows // 2)
        continuous = n_labels > 100 and any(isinstance(v, float) and v % 1 for v in self.labels)
        if n_labels > MAX_CLASSES or nearly_unique or continuous:
            count = f"over {MAX_COUNTED_LABELS}" if n_labels > MAX_COUNTED_LABELS else n_labels
            raise InputError(
                f"The label column {roles.label!r} has {count} distinct values, which looks like "
                f"an id or a measurement. Name a column of classes (at most {MAX_CLASSES:,})."
            )


def _extremes(lengths: list[int]) -> set[int]:
    return {min(lengths), max(lengths)} if lengths else set()
