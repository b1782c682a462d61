"""The options that commands share. Each is declared once, as a field of a group."""

import codecs
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

import typer

from noisefilter.errors import InputError
from noisefilter.io.options import ReadOptions


def _panel(title: str) -> Callable[..., Any]:
    def option(text: str, *names: str, **settings: Any) -> Any:
        return typer.Option(*names, help=text, rich_help_panel=title, **settings)

    return option


_input, _columns, _filter, _run = map(_panel, ["Input", "Columns", "Filter", "Running"])
_COLUMN, _COLUMNS = {"metavar": "COLUMN"}, {"metavar": "COLUMNS"}


class Method(StrEnum):
    """The keys of `filters.METHODS`, which takes too long to import for --help."""

    auto = "auto"
    hme = "hme"
    hte = "hte"
    enn = "enn"


class Quotes(StrEnum):
    """How a quote is written inside a quoted cell."""

    doubled = "doubled"
    backslash = "backslash"
    none = "none"


class Decimal(StrEnum):
    """The decimal mark."""

    point = "point"
    comma = "comma"


@dataclass(frozen=True)
class InputOptions:
    """How to read the input."""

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
        list[str] | None, _input("Read these columns as categories, as written.", **_COLUMNS)
    ] = None
    missing: Annotated[
        list[str] | None, _input("Another spelling of a missing value.", metavar="TEXT")
    ] = None
    encoding: Annotated[str, _input("Such as cp1252 or utf-16.", metavar="NAME")] = "utf-8"
    sheet: Annotated[
        str | None, _input("The sheet of an .xlsx file.", metavar="NAME", show_default="the first")
    ] = None
    header: Annotated[
        bool | None, _input("Whether the first row names the columns.", show_default="detected")
    ] = None
    separator: Annotated[
        str | None, _input("One character, or tab.", metavar="CHAR", show_default="detected")
    ] = None
    quotes: Annotated[
        Quotes | None,
        _input("doubled, backslash or none.", metavar="STYLE", show_default="detected"),
    ] = None
    decimal: Annotated[Decimal | None, _input("The decimal mark.", show_default="detected")] = None
    day_first: Annotated[
        bool | None,
        _input("How to read 01/02/2024.", "--day-first/--month-first", show_default="detected"),
    ] = None

    def read_options(self, **columns: Any) -> ReadOptions:
        """These options, checked, beside those that name `columns`."""
        separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise InputError(f"--separator takes one character, or tab; got {separator!r}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding} is unknown. Try cp1252 or utf-16."
            ) from None
        encoding = codecs.lookup(self.encoding).name.removesuffix("-sig")
        given: dict[str, Any] = (
            vars(self) | columns | {"separator": separator, "encoding": encoding}
        )
        return ReadOptions(**{name: value for name, value in given.items() if value is not None})


@dataclass(frozen=True)
class ColumnOptions:
    """What the columns beside the label are for: the arguments of a filter's `run`."""

    features: Annotated[
        list[str] | None, _columns("Learn from these only, separated by commas.", **_COLUMNS)
    ] = None
    exclude: Annotated[list[str] | None, _columns("Do not learn from these.", **_COLUMNS)] = None
    text: Annotated[
        list[str] | None, _columns("Read these as free text.", show_default="detected", **_COLUMNS)
    ] = None
    probabilities: Annotated[
        list[str] | None,
        _columns("Your own out-of-fold ones, in the labels' sorted order.", **_COLUMNS),
    ] = None
    group: Annotated[
        str | None, _columns("Keep rows with the same value in one fold.", **_COLUMN)
    ] = None
    source: Annotated[str | None, _columns("Who or what gave the label.", **_COLUMN)] = None
    checked: Annotated[
        list[str] | None,
        _columns(
            "A filled-in review sheet, once for each round; or a column of checked labels.",
            metavar="PATH",
        ),
    ] = None


@dataclass(frozen=True)
class FilterOptions:
    """Which filter to run."""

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
    folds: Annotated[int | None, _filter("Folds (not for enn).", metavar="N")] = None
    trees: Annotated[int | None, _filter("Trees in a forest (not for enn).", metavar="N")] = None
    neighbors: Annotated[int | None, _filter("Neighbours (hte and enn).", metavar="N")] = None
    seed: Annotated[int, _filter("The same seed gives the same verdicts.", metavar="N")] = 0
    unprotected: Annotated[bool, _filter("Let the filter wipe out a class.", "--unprotected")] = (
        False
    )

    filter: Annotated[
        str | None, _filter("Judge by a saved filter, with no training.", metavar="PATH")
    ] = None

    def build(self, n_jobs: int | None) -> Any:
        """The filter."""
        from noisefilter.filters import make_filter, unused_settings

        counts = {"n_folds": self.folds, "n_trees": self.trees, "n_neighbors": self.neighbors}
        for name in unused_settings(self.method, counts):
            raise InputError(
                f"--{name.removeprefix('n_')} does not apply to --method {self.method}."
            )
        return make_filter(
            self.method,
            vote=self.vote,
            seed=self.seed,
            protect_classes=not self.unprotected,
            n_jobs=n_jobs,
            **counts,
        )


@dataclass(frozen=True)
class RunOptions:
    """Where to run, and how much to say."""

    master: Annotated[
        str | None, _run("Run on Spark: local\\[*], yarn, spark://host:7077.", metavar="URL")
    ] = None
    remote: Annotated[str | None, _run("Run on Spark Connect: sc://host:15002.", metavar="URL")] = (
        None
    )
    n_jobs: Annotated[
        int | None, _run("Threads to use in memory.", metavar="N", min=1, show_default="all cores")
    ] = None
    quiet: Annotated[bool, _run("Print no progress.", "--quiet", "-q")] = False
    verbose: Annotated[
        bool, _run("Show each stage, Spark's log and full errors.", "--verbose", "-v")
    ] = False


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
