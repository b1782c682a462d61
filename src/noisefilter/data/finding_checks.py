"""Find the checked rows in the data: those that a column marks, and those that sheets name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from noisefilter.data.checks import Round
from noisefilter.data.chunk import Chunk
from noisefilter.data.labels import known_labels
from noisefilter.data.row_keys import NO_POSITION, ColumnReader, RowHasher
from noisefilter.data.sheets import UNKNOWN, ClassNames, Line, Sheet, is_blank
from noisefilter.engines.protocol import Dataset
from noisefilter.errors import InputError

MAX_CHECKS = 5_000_000
"""The checks are held on the driver."""

LabelReader = Callable[[Chunk], np.ndarray]


def read_column(
    chunks: Dataset[Chunk], read: ColumnReader, name: str, labels: LabelReader, classes: ClassNames
) -> Round:
    table = chunks.map(partial(_read_chunk, read, name, labels, classes)).reduce(_join_bounded)
    row, given, checked = table[:, table[0].argsort()]
    return Round(row, given, given, checked, np.full(len(row), np.nan))


def _read_chunk(
    read: ColumnReader, name: str, labels: LabelReader, classes: ClassNames, chunk: Chunk
) -> np.ndarray:
    column = known_labels(read(chunk))
    filled = np.flatnonzero(column.is_valid().to_numpy(False))
    if not len(filled):
        return np.empty((3, 0), int)
    coded = column.take(filled).dictionary_encode()
    code = coded.indices.to_numpy()
    first_rows = chunk.first_row + filled[np.unique(code, return_index=True)[1]]
    numbers = [
        UNKNOWN if is_blank(typed) else classes.number(typed, f"{name}, row {row} (from 0)")
        for typed, row in zip(coded.dictionary.to_pylist(), first_rows, strict=True)
    ]
    table = np.array([chunk.first_row + filled, labels(chunk)[filled], np.array(numbers)[code]])
    return table[:, table[2] != UNKNOWN]


def _join_bounded(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if left.shape[1] + right.shape[1] > MAX_CHECKS:
        raise InputError(
            f"Over {MAX_CHECKS:,} rows have a checked label, which is the limit. "
            "Copy most of them into the label column, and leave a random sample as checks."
        )
    return np.concatenate([left, right], axis=1)


class _Candidates(NamedTuple):
    """Rows that have the values that some line of a sheet asks for."""

    digest: np.ndarray
    label: np.ndarray
    row: np.ndarray


@dataclass(frozen=True)
class _Search:
    hashers: list[RowHasher]
    labels: LabelReader
    digests: np.ndarray
    n_wanted: np.ndarray
    """How many keys have each digest."""
    positions: np.ndarray

    def in_chunk(self, chunk: Chunk) -> _Candidates:
        digests = np.array([hasher(chunk) for hasher in self.hashers])
        wanted = np.isin(digests, self.digests)
        at = np.nonzero(wanted)[1]
        return self.merge(
            _Candidates(digests[wanted], self.labels(chunk)[at], chunk.first_row + at)
        )

    def merge(self, *parts: _Candidates) -> _Candidates:
        """Of rows that are equal in label too, no more are kept than could be needed."""
        digest, label, row = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((row, label, digest))
        digest, label, row, at = digest[order], label[order], row[order], np.arange(len(row))
        starts = (digest != np.roll(digest, 1)) | (label != np.roll(label, 1))
        rank = at - np.maximum.accumulate(np.where(starts, at, 0))
        kept = rank < self.n_wanted[np.searchsorted(self.digests, digest)]
        kept |= np.isin(row, self.positions)
        return _Candidates(digest[kept], label[kept], row[kept])


def find_sheets(
    chunks: Dataset[Chunk], sheets: Sequence[Sheet], hasher: RowHasher, labels: LabelReader
) -> list[Round]:
    """Two rounds for each sheet: its lines that have a chance, and any that were added to them."""
    lines = {line.key: line for sheet in sheets for line in sheet.lines}
    # The data may have gained columns since a sheet was made.
    narrower = [hasher.only(sheet.columns) for sheet in sheets]
    hashers = {tuple(one.readers): one for one in [hasher, *narrower] if one.readers}
    digests, counts = zip(*sorted(Counter(key.digest for key in lines).items()), strict=True)
    search = _Search(
        list(hashers.values()) or [hasher],
        labels,
        np.array(digests, np.uint64),
        np.array(counts),
        np.array([key.position for key in lines]),
    )
    candidates = chunks.map(search.in_chunk).reduce(search.merge)
    found = dict(zip(lines, _assign(list(lines.values()), candidates), strict=True))

    def rounds_of(sheet: Sheet) -> list[Round]:
        row, given = np.array([found[line.key] for line in sheet.lines]).T
        _, checked, shown, chance, _ = zip(*sheet.lines, strict=True)
        was = np.where(np.array(shown) == UNKNOWN, given, shown)
        whole = Round(row, given, was, np.array(checked), np.array(chance), sheet.complete)
        whole = whole.take(np.unique(row, return_index=True)[1])
        drawn = ~np.isnan(whole.chance)
        return [whole.take(drawn), whole.take(~drawn)._replace(complete=False)]

    return [one for sheet in sheets for one in rounds_of(sheet)]


def _assign(lines: list[Line], candidates: _Candidates) -> list[tuple[int, int]]:
    """A row and its class for each line. One check never stands for several equal rows."""
    label_of: dict[int, dict[int, int]] = defaultdict(dict)
    for digest, label, row in zip(*(part.tolist() for part in candidates), strict=True):
        label_of[digest][row] = label
    found: dict[int, tuple[int, int]] = {}
    taken: set[int] = set()
    placed = (line.key for line in lines if line.key.position != NO_POSITION)
    unmoved = all(key.position in label_of[key.digest] for key in placed)
    # Among equal rows: the one that has not moved; else one with the label that the sheet shows;
    # else one that was corrected since; else any.
    preferences: list[Callable[[Line, int, int], bool]] = [
        lambda line, row, label: row == line.key.position and (unmoved or label == line.shown),
        lambda line, row, label: label == line.shown,
        lambda line, row, label: label == line.checked,
        lambda line, row, label: True,
    ]
    for suits in preferences:
        for at, line in enumerate(lines):
            equal = () if at in found else label_of[line.key.digest].items()
            free = (pair for pair in equal if pair[0] not in taken and suits(line, *pair))
            if pair := next(free, None):
                found[at] = pair
                taken.add(pair[0])
    for at, line in enumerate(lines):
        if at not in found and len(equal_rows := label_of[line.key.digest]):
            found[at] = next(iter(equal_rows.items()))  # the same row, checked under two keys
    if lost := [line for at, line in enumerate(lines) if at not in found]:
        raise InputError(
            f"{lost[0].key_cell}: no row of the data has the key {lost[0].key} ({len(lost):,} of "
            f"{len(lines):,} checked rows are not found). The sheet is for other data, or the row "
            "was removed, or its values changed. Use the data that the sheet was made from, "
            "or delete such lines."
        )
    return [found[at] for at in range(len(lines))]
