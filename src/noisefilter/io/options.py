"""What the user said about the input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Columns are as typed: a name in any letter case, a position, or several joined by commas."""

    label: str | None = None
    features: Sequence[str] = ()
    exclude: Sequence[str] = ()
    text: Sequence[str] = ()
    probabilities: Sequence[str] = ()
    group: str | None = None
    source: str | None = None
    checked: str | None = None
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    encoding: str = "utf-8"
    header: bool | None = None
    separator: str | None = None
    quotes: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    sheet: str | None = None

    # The rest come from a saved filter.
    trained_kinds: Mapping[str, str] | None = None
    """The `Feature.kind` of each column that it learnt from."""
    trained_label_kind: str | None = None
    trained_width: int | None = None
    first_index: int | None = None
    """Of LIBSVM's features."""
