"""What the user said about the input, and which columns they meant."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from noisefilter.errors import InputError
from noisefilter.names import TRUE_LABEL, Verdict

RECORD = "__record__"  # a row of a text file as it was written
_WRITTEN = (TRUE_LABEL, *Verdict._fields)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    label: str | None = None
    features: Sequence[str] = ()
    exclude: Sequence[str] = ()
    group: str | None = None
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class NamedColumns:
    """A request's columns, under their exact names."""

    label: str
    features: list[str] | None
    exclude: list[str]
    group: str | None
    categorical: list[str]

    @classmethod
    def of(
        cls, request: ReadOptions, names: Sequence[str], default_label: str = "label"
    ) -> NamedColumns:
        def several(wanted: Sequence[str]) -> list[str]:
            parts = [part for w in wanted for part in ([w] if w in names else w.split(","))]
            return [find_column(part, names) for part in parts]

        exclude = several(request.exclude)
        features = [name for name in several(request.features) if name not in exclude]
        return cls(
            label=find_column(request.label or default_label, names, "--label"),
            features=features if request.features else None,
            exclude=exclude + [name for name in names if name.startswith("__index_level_")],
            group=find_column(request.group, names) if request.group else None,
            categorical=several(request.categorical),
        )

    def is_feature(self, name: str) -> bool:
        if self.features is not None:
            return name in self.features
        return name not in (self.label, self.group, *self.exclude, *_WRITTEN)


def can_be_evaluated(names: Sequence[str]) -> bool:
    """True labels are there, and no earlier verdicts are in the way of new ones."""
    return set(_WRITTEN) & set(names) == {TRUE_LABEL}


def plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def is_position(wanted: str) -> bool:
    return bool(re.fullmatch(r"first|last|-?\d+", plain(wanted)))


def find_column(wanted: str, names: Sequence[str], option: str = "it") -> str:
    """By exact name, then by name in any letter case, then by position."""
    alike = [name for name in names if plain(name) == plain(wanted)]
    if wanted in names or len(alike) == 1:
        return wanted if wanted in names else alike[0]
    if is_position(wanted):
        # Columns that an earlier run added do not move the last one.
        own = [name for name in names if name not in _WRITTEN]
        position = {"first": 1, "last": -1}.get(plain(wanted)) or int(wanted)
        if 1 <= abs(position) <= len(own):
            return own[position - (position > 0)]
    shown = list(map(repr, names))
    listed = ", ".join(shown if len(shown) <= 24 else [*shown[:18], "...", *shown[-4:]])
    raise InputError(
        f"There is no column {wanted!r}. Give {option} by name, as first or last, or by position "
        f"from 1 to {len(names):,}.\nThe columns are {listed}."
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
