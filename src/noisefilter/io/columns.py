"""Which columns the user meant."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from noisefilter.data.columns import Schema, assign_roles
from noisefilter.display import listed
from noisefilter.errors import InputError
from noisefilter.io.options import ReadOptions
from noisefilter.names import TRUE_LABEL, Verdict

RECORD = "__record__"
"""Leads back to a row as it was written: its text on Spark, and its number in memory."""
_WRITTEN = (TRUE_LABEL, *Verdict._fields)


@dataclass(frozen=True)
class NamedColumns:
    """The columns of `ReadOptions`, under their exact names."""

    label: str
    features: list[str] | None
    exclude: list[str]
    text: list[str]
    probabilities: list[str]
    group: str | None
    source: str | None
    checked: str | None
    categorical: list[str]

    @classmethod
    def of(
        cls,
        options: ReadOptions,
        names: Sequence[str],
        default_label: str = "label",
        extra: Sequence[str] = (),
    ) -> NamedColumns:
        """Look the options up among a file's `names`, of which `extra` have no position."""
        find = partial(find_column, names=names, extra=extra)

        def one(wanted: str | None, option: str) -> str | None:
            return find(wanted, option) if wanted else None

        def several(wanted: Sequence[str], option: str) -> list[str]:
            parts = [part for w in wanted for part in ([w] if w in names else w.split(","))]
            return [find(part, option) for part in parts]

        return cls(
            label=find(options.label or default_label, "--label"),
            features=several(options.features, "--features") or None,
            exclude=several(options.exclude, "--exclude"),
            text=several(options.text, "--text"),
            probabilities=several(options.probabilities, "--probabilities"),
            group=one(options.group, "--group"),
            source=one(options.source, "--source"),
            checked=one(options.checked, "--checked"),
            categorical=several(options.categorical, "--categorical"),
        )

    def run_arguments(self) -> dict[str, Any]:
        """What to pass to a filter's `run`."""
        given = {name: value for name, value in vars(self).items() if value}
        given.pop("categorical", None)
        if len(self.probabilities) == 1:
            given["probabilities"] = self.probabilities[0]
        return given

    def features_in(self, schema: pa.Schema) -> set[Hashable]:
        """The columns that a filter will go by."""
        if self.probabilities:
            return set(self.probabilities)
        arguments = {"features": None, **self.run_arguments()}
        return set(assign_roles(_FileSchema(schema), **arguments).features)


class _FileSchema(Schema):
    def __init__(self, schema: pa.Schema) -> None:
        self.names, self._schema = schema.names, schema

    def column_type(self, name: Hashable) -> pa.DataType:
        return self._schema.field(name).type


def can_be_evaluated(names: Sequence[str]) -> bool:
    """True labels are there, and no earlier verdicts are in the way of new ones."""
    return set(_WRITTEN) & set(names) == {TRUE_LABEL}


def plain(name: str) -> str:
    """Without padding, letter case, or the ways in which Unicode can spell one character."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def is_position(wanted: str) -> bool:
    """Whether a column is given as first, last or a number."""
    return bool(re.fullmatch(r"first|last|-?[0-9]{1,9}", plain(wanted)))


def find_column(wanted: str, option: str, names: Sequence[str], extra: Sequence[str] = ()) -> str:
    """By exact name, then by name in any letter case, then by position."""
    if wanted in names:
        return wanted
    alike = [name for name in names if plain(name) == plain(wanted)]
    if len(alike) == 1:
        return alike[0]
    if is_position(wanted):
        # Columns that an earlier run added do not move the last one.
        own = [name for name in names if name not in (*_WRITTEN, *extra)]
        position = {"first": 1, "last": -1}.get(plain(wanted)) or int(wanted)
        if 1 <= abs(position) <= len(own):
            return own[position - (position > 0)]
    raise InputError(
        f"There is no column {wanted!r}. Give {option} by name, as first or last, or by position "
        f"from 1 to {len(names):,}.\nThe columns are {listed(list(map(repr, names)))}."
    )


def unique_names(names: Sequence[str]) -> tuple[str, ...]:
    """Name the nameless c1, c2, ... by position, and tell repeated names apart."""
    taken = {RECORD: None}
    for position, written in enumerate(names, 1):
        name = written.strip() or f"c{position}"
        while name in taken:
            name += f"_{position}"
        taken[name] = None
    return tuple(taken)[1:]
