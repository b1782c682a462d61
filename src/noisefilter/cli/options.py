"""The options that commands share. Each is declared once, as a field of a group."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

import typer

from noisefilter.errors import InputError
from noisefilter.io.columns import ReadOptions


def _panel(title: str) -> Callable[..., Any]:
    def option(text: str, *names: str, **settings: Any) -> Any:
        return typer.Option(*names, help=text, rich_help_panel=title, **settings)

    return option


_input, _filter, _run = _panel("Input"), _panel("Filter"), _panel("Running")
_COLUMNS = {"metavar": "COLUMNS"}


class Method(StrEnum):
    auto = "auto"
    hme = "hme"
    hte = "hte"
    enn = "enn"


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


@dataclass(frozen=True)
class InputOptions:
    label: Annotated[
        str | None,
        _input(
            "The class column: a name, first, last, or a position from 1.",
            "--label",
            "-l",
            metavar="COLUMN",
            show_default="label",
        ),
    ] = None
    categorical: Annotated[
        list[str] | None, _input("Read these columns as text, as written.", **_COLUMNS)
    ] = None
    missing: Annotated[
        list[str] | None, _input("Another spelling of a missing value.", metavar="TEXT")
    ] = None
    header: Annotated[
        bool | None, _input("Whether the first row names the columns.", show_default="detected")
    ] = None
    separator: Annotated[
        str | None, _input("One character, or tab.", metavar="CHAR", show_default="detected")
    ] = None
    decimal: Annotated[Decimal | None, _input("The decimal mark.", show_default="detected")] = None
    day_first: Annotated[
        bool | None,
        _input("How to read 01/02/2024.", "--day-first/--month-first", show_default="detected"),
    ] = None

    def request(self, **columns: Any) -> ReadOptions:
        separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise InputError(f"--separator takes one character, or tab; got {separator!r}.")
        return ReadOptions(
            label=self.label,
            categorical=self.categorical or (),
            missing=self.missing or (),
            header=self.header,
            separator=separator,
            decimal=self.decimal and self.decimal.value,
            day_first=self.day_first,
            **columns,
        )


@dataclass(frozen=True)
class FilterOptions:
    method: Annotated[
        Method,
        _filter(
            "auto removes labels that are probably wrong. The others are the paper's: "
            "hme (a forest), hte (three learners vote), enn (nearest neighbour).",
            "--method",
            "-m",
            metavar="NAME",
        ),
    ] = Method.auto
    vote: Annotated[
        str | None,
        _filter(
            "majority, consensus, at_least(2), weighted(\\[2, 1, 1]) or likely_wrong(0.9).",
            "--vote",
            metavar="VOTE",
        ),
    ] = None
    features: Annotated[
        list[str] | None, _filter("Learn from these only, separated by commas.", **_COLUMNS)
    ] = None
    exclude: Annotated[list[str] | None, _filter("Do not learn from these.", **_COLUMNS)] = None
    group: Annotated[
        str | None, _filter("Keep rows with the same value in one fold.", metavar="COLUMN")
    ] = None
    folds: Annotated[int | None, _filter("Folds (not for enn).", metavar="N")] = None
    trees: Annotated[int | None, _filter("Trees in a forest (not for enn).", metavar="N")] = None
    neighbors: Annotated[int | None, _filter("Neighbours (hte and enn).", metavar="N")] = None
    seed: Annotated[int, _filter("The same seed gives the same verdicts.", metavar="N")] = 0
    unprotected: Annotated[bool, _filter("Let the filter wipe out a class.", "--unprotected")] = (
        False
    )

    def columns(self) -> dict[str, Any]:
        return {"features": self.features or (), "exclude": self.exclude or (), "group": self.group}

    def build(self) -> Any:
        from noisefilter.filters import METHODS
        from noisefilter.voting import parse_vote

        preset = METHODS[self.method]
        settings: dict[str, Any] = {"seed": self.seed, "protect_classes": not self.unprotected}
        if self.vote is not None:
            settings["vote"] = parse_vote(self.vote)
        for name in ("folds", "trees", "neighbors"):
            if getattr(self, name) is not None:
                if f"n_{name}" not in inspect.signature(preset).parameters:
                    raise InputError(f"--{name} does not apply to --method {self.method}.")
                settings[f"n_{name}"] = getattr(self, name)
        return preset(**settings)


@dataclass(frozen=True)
class RunOptions:
    master: Annotated[
        str | None, _run("Run on Spark: local\\[*], yarn, spark://host:7077.", metavar="URL")
    ] = None
    quiet: Annotated[bool, _run("Print no progress.", "--quiet", "-q")] = False
    verbose: Annotated[bool, _run("Show Spark's log and full errors.", "--verbose", "-v")] = False


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter as options of the command itself."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
    }
    flat = [p for p in parameters if p.name not in groups]
    flat += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    @wraps(command)
    def flattened(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    flattened.__signature__ = signature  # type: ignore[attr-defined]
    flattened.__annotations__ = {p.name: p.annotation for p in flat}
    return flattened
