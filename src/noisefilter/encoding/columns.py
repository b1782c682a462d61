"""Which columns play which part."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa
from pyarrow import types

from noisefilter.encoding.vectors import VECTOR
from noisefilter.engines.protocol import Container
from noisefilter.errors import InputError
from noisefilter.names import OUR_COLUMNS

Kind = Literal["number", "time", "category", "vector"]


@dataclass(frozen=True)
class Roles:
    label: Hashable
    label_type: pa.DataType | None
    group: Hashable | None
    features: dict[Hashable, Kind]
    named: bool
    """The user chose the features, so none is dropped as an id."""
    left_out: dict[str, str]

    @property
    def columns(self) -> list[Hashable]:
        return [*self.features, self.label, *([] if self.group is None else [self.group])]


def assign_roles(
    container: Container, label: Hashable, features: Any, exclude: Any = (), group: Any = None
) -> Roles:
    group = None if group is None else container.group_column(group)
    special = [label] if group is None else [label, group]
    excluded, named = _as_list(exclude), _as_list(features)
    check_present([*special, *excluded, *named], container.names)
    if label in named or label == group:
        raise InputError(f"The label column {label!r} cannot also be a feature or the group.")
    for name in special:
        if (found := container.column_type(name)) and not is_plain(found):
            raise InputError(
                f"Column {name!r} must hold plain values of one type, such as strings."
            )

    if features is None:
        chosen, left_out = _default_features(container, special, excluded)
    else:
        chosen, left_out = [name for name in dict.fromkeys(named) if name not in excluded], {}
    kinds = {name: feature_kind(container, name) for name in chosen}
    return Roles(label, container.label_type(label), group, kinds, features is not None, left_out)


def _default_features(
    container: Container, special: list[Hashable], excluded: list[Hashable]
) -> tuple[list[Hashable], dict[str, str]]:
    others = [name for name in container.names if name not in special]
    has_features = "features" in others and "features" not in excluded
    has_features = has_features and kind_of(container.column_type("features")) == "vector"
    left_out = {}
    for name in others:
        if name in excluded:
            left_out[str(name)] = "excluded"
        elif name in OUR_COLUMNS:
            left_out[str(name)] = "written by noisefilter"
        elif has_features and name != "features":
            left_out[str(name)] = "there is a features column"
        elif kind_of(container.column_type(name)) is None:
            left_out[str(name)] = "unsupported or mixed type"
    return [name for name in others if str(name) not in left_out], left_out


def feature_kind(container: Container, name: Hashable) -> Kind:
    if kind := kind_of(container.column_type(name)):
        return kind
    raise InputError(
        f"Column {name!r} cannot be a feature: it must hold numbers, booleans, strings, dates, "
        "arrays of numbers or vectors, all of one type. Convert it or leave it out."
    )


def kind_of(column: pa.DataType) -> Kind | None:
    if _is_number(column):
        return "number"
    if types.is_timestamp(column) or types.is_date(column) or types.is_duration(column):
        return "time"
    if types.is_dictionary(column) or column in (pa.string(), pa.large_string(), pa.string_view()):
        return "category"
    if types.is_list(column) or types.is_large_list(column) or types.is_fixed_size_list(column):
        return "vector" if _is_number(column.value_type) else None
    if types.is_struct(column) and column.names == VECTOR.names:
        return "vector"
    return None


def is_plain(column: pa.DataType) -> bool:
    return not types.is_nested(column)


def _is_number(column: pa.DataType) -> bool:
    tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null
    return any(test(column) for test in tests)


def _as_list(names: Any) -> list[Hashable]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def check_present(wanted: Iterable[Hashable], names: Sequence[Hashable]) -> None:
    present = set(names)
    for name in wanted:
        if name not in present:
            listed = ", ".join(map(repr, names[:50]))
            more = f" and {len(names) - 50:,} more" if len(names) > 50 else ""
            raise InputError(f"There is no column {name!r}. The columns are {listed}{more}.")


def check_absent(added: Iterable[str], names: Sequence[Hashable]) -> None:
    taken = {str(name).casefold(): name for name in names}  # Spark ignores case
    for name in added:
        if name in taken:
            raise InputError(
                f"The data already has a column {taken[name]!r}, which would be overwritten. "
                "Rename or drop it first."
            )


def check_distinct(names: Sequence[Hashable]) -> None:
    for name, count in Counter(map(str, names)).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Give each a name of its own.")
