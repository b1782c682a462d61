"""The one kind of error that bad input gets."""

from numbers import Integral
from typing import Any


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the cause and the way out."""


def check_count(name: str, value: Any, low: int, high: int | None = None) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if is_whole and low <= value and (high is None or value <= high):
        return
    allowed = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise InputError(f"{name} must be a whole number {allowed}; got {value!r}.")
