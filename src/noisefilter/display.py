"""Users' text and long lists, cut to a size that people can read."""

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    """Control characters from the data must not drive a terminal. Line breaks stay."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def shorten(value: object, length: int = 60) -> str:
    """One printable line of at most `length` characters."""
    text = printable(str(value)[: length + 1]).replace("\n", " ")
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(values: Sequence[object], most: int = 30, length: int = 60) -> str:
    """The first values, and how many more there are."""
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(shorten(value, length) for value in values[:most]) + more
