"""What the user said about the input."""

from collections.abc import Sequence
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
