"""Which columns play which part."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import types

from noisefilter.data.features import kind_of
from noisefilter.data.features.base import Feature
from noisefilter.data.features.number import NumberFeature
from noisefilter.data.features.strings import holds_strings
from noisefilter.data.features.vector import VectorFeature
from noisefilter.display import listed
from noisefilter.errors import InputError
from noisefilter.names import OUR_COLUMNS


class Schema(ABC):
    """What a container can tell of its columns before any row is read."""

    names: list[Hashable]

    @abstractmethod
    def column_type(self, name: Hashable) -> pa.DataType | None:
        """None where only the rows can tell."""

    def label_type(self, name: Hashable) -> pa.DataType | None:
        return self.column_type(name)

    def group_column(self, group: Any) -> Hashable:
        """The column that holds what the user passed as `group`."""
        return group


@dataclass(frozen=True)
class Roles:
    label: Hashable
    label_type: pa.DataType | None
    group: Hashable | None
    features: dict[Hashable, type[Feature]]
    named: bool
    """The user chose the features, so none is dropped as an id."""
    left_out: dict[str, str]
    text: list[Hashable] | None = None
    """The columns to read as free text, where the user said which."""
    source: Hashable | None = None
    probabilities: bool = False
    """The features are the user's own out-of-fold probabilities."""
    carried: Sequence[Hashable] = ()
    """Further columns that the chunks must hold."""
    checked: Hashable | None = None
    """The column of checked labels."""

    @property
    def columns(self) -> list[Hashable]:
        names = [*self.features, self.label, self.group, self.source, *self.carried]
        return [name for name in dict.fromkeys(names) if name is not None]


def assign_roles(
    schema: Schema,
    label: Hashable,
    features: Any,
    exclude: Any = (),
    group: Any = None,
    text: Any = None,
    source: Any = None,
    probabilities: Any = None,
    checked: Any = None,
) -> Roles:
    group = None if group is None else schema.group_column(group)
    special = [name for name in (label, group, source, checked) if name is not None]
    if probabilities is not None:
        if features is not None or text is not None:
            raise InputError("With probabilities nothing is trained: leave out features and text.")
        features, exclude = probabilities, ()
    excluded, named = _as_list(exclude), _as_list(features)
    text = None if text is None else _as_list(text)
    check_present([*special, *excluded, *named, *(text or [])], schema.names)
    for role, name in ("source", source), ("checked column", checked):
        if name in named:
            raise InputError(f"The {role} {name!r} cannot also be a feature.")
    if label in named or label in (group, source, checked):
        raise InputError(
            f"The label column {label!r} cannot also be a feature, the group, the source or "
            "the checked column."
        )
    for name in (name for name in special if name != group):
        if (found := schema.column_type(name)) is not None and not is_plain(found):
            raise InputError(
                f"Column {name!r} must hold plain values of one type, such as strings."
            )

    if features is None:
        chosen, left_out = _default_features(schema, special, excluded)
    else:
        chosen, left_out = [name for name in dict.fromkeys(named) if name not in excluded], {}
    for name in text or []:
        _check_text(schema, name, [*special, *excluded])
        chosen.append(name)
        left_out.pop(str(name), None)
    kinds = {name: feature_kind(schema, name) for name in chosen}
    if probabilities is not None and not set(kinds.values()) <= {NumberFeature, VectorFeature}:
        raise InputError("probabilities must name columns of numbers, or one column of arrays.")
    return Roles(
        label, schema.label_type(label), group, kinds, features is not None, left_out, text,
        source, probabilities is not None, checked=checked,
    )  # fmt: skip


def _default_features(
    schema: Schema, special: list[Hashable], excluded: list[Hashable]
) -> tuple[list[Hashable], dict[str, str]]:
    others = [name for name in schema.names if name not in special and not is_bookkeeping(name)]
    has_features = "features" in others and "features" not in excluded
    has_features = has_features and kind_of(schema.column_type("features")) is VectorFeature
    left_out = {}
    for name in others:
        if name in excluded:
            left_out[str(name)] = "excluded"
        elif _was_written_here(schema, name, special[0]):
            left_out[str(name)] = "written by noisefilter"
        elif has_features and name != "features":
            left_out[str(name)] = "there is a features column"
        elif kind_of(schema.column_type(name)) is None:
            left_out[str(name)] = "unsupported or mixed type"
    return [name for name in others if str(name) not in left_out], left_out


def _check_text(schema: Schema, name: Hashable, not_features: list[Hashable]) -> None:
    if name in not_features:
        raise InputError(f"text names {name!r}, which is excluded or has another part to play.")
    column = schema.column_type(name)
    if not (holds_strings(column) or column == pa.null()):
        raise InputError(f"Column {name!r} cannot be read as text: it must hold only strings.")


def is_bookkeeping(name: Hashable) -> bool:
    """Such as the `__index_level_0__` that pandas writes to Parquet. It only rides along."""
    return isinstance(name, str) and len(name) > 4 and name.startswith("__") and name.endswith("__")


def _was_written_here(schema: Schema, name: Hashable, label: Hashable) -> bool:
    """Users have columns of their own under the names that `predict` adds."""
    if name == "probability":
        return kind_of(schema.column_type(name)) is VectorFeature
    if name == "prediction":
        return kind_of(schema.column_type(name)) is kind_of(schema.column_type(label))
    return name in OUR_COLUMNS


def own_names(schema: Schema, wanted: list[str]) -> list[Hashable]:
    """What was fitted keeps names as text, but those of pandas may be numbers."""
    by_text = {str(name): name for name in schema.names}
    names = [by_text.get(name, name) for name in wanted]
    check_present(names, schema.names)
    return names


def fitted_columns(schema: Schema, features: list[Feature]) -> list[Hashable]:
    """The columns for features that were fitted on other rows, checked against those."""
    names = own_names(schema, [feature.name for feature in features])
    for name, feature in zip(names, features, strict=True):
        column = schema.column_type(name)
        if column != pa.null() and not feature.reads(column):
            found = kind_of(column)
            raise InputError(
                f"Column {name!r} held a {feature.kind} in training, but here it holds a "
                f"{found.kind if found else 'mix of types'}. Convert it."
            )
    return names


def feature_kind(schema: Schema, name: Hashable) -> type[Feature]:
    if kind := kind_of(schema.column_type(name)):
        return kind
    raise InputError(
        f"Column {name!r} cannot be a feature: it must hold numbers, booleans, strings, dates, "
        "arrays of numbers or vectors, all of one type. Convert it or leave it out."
    )


def is_plain(column: pa.DataType) -> bool:
    return not types.is_nested(column)


def _as_list(names: Any) -> list[Hashable]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def check_present(wanted: Iterable[Hashable], names: Sequence[Hashable]) -> None:
    present = set(names)
    for name in wanted:
        if name not in present:
            shown = listed(list(map(repr, names)), 50)
            raise InputError(f"There is no column {name!r}. The columns are {shown}.")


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
