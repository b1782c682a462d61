"""Folders of part files, and the tables that only look like them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from urllib.parse import unquote

from noisefilter.errors import InputError
from noisefilter.io.locations import Location

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def data_files(source: Location) -> list[Location]:
    """The file itself, or the files under a folder in the order of their names."""
    if not source.is_dir():
        return [source]
    above = source.parent()
    while above is not None:
        with suppress(PermissionError):  # a user may be allowed to see only the input
            _check_has_no_log(above)
        above = above.parent()
    return list(_walk(source))


def _walk(folder: Location) -> Iterator[Location]:
    _check_has_no_log(folder)
    for child in sorted(folder.children(), key=str):
        is_hidden = child.name.startswith(".") or (child.name[0] == "_" and "=" not in child.name)
        if not is_hidden:
            yield from _walk(child) if child.is_dir() else [child]


def _check_has_no_log(folder: Location) -> None:
    """Such a table keeps the files of deleted and changed rows, which only its log can tell."""
    metadata = folder.child("metadata")
    if folder.child("_delta_log").exists():
        table = "Delta"
    elif folder.child(".hoodie").exists():
        table = "Hudi"
    elif metadata.is_dir() and any(".metadata.json" in file.name for file in metadata.children()):
        table = "Iceberg"
    else:
        return
    raise InputError(
        f"{folder} holds a table of {table}'s, whose bare files would bring back deleted rows.\n"
        f'In Python, pass spark.read.format("{table.lower()}").load(path) to NoiseFilter().run, or '
        "write that DataFrame to Parquet first."
    )


def partition_types(root: Location, files: Sequence[Location]) -> dict[str, str]:
    """For each name in folders such as `year=2024`, the SQL type that keeps its values."""
    values: dict[str, set[str]] = {}
    for file in files:
        for folder in str(file).removeprefix(str(root)).split("/")[:-1]:
            name, is_partition, value = map(unquote, folder.partition("="))
            if is_partition:
                values.setdefault(name, set()).add(value)
    return {name: _type_of(found - {_NO_VALUE}) for name, found in values.items()}


def _type_of(values: set[str]) -> str:
    with suppress(ValueError):
        if all(str(int(value)) == value for value in values):
            largest = max(abs(int(value)) for value in values)
            return "int" if largest < 2**31 else "bigint" if largest < 2**63 else "string"
    for name, parse in (("double", float), ("date", date.fromisoformat)):
        with suppress(ValueError):
            if values and all(str(parse(value)) == value for value in values):
                return name
    return "string"
