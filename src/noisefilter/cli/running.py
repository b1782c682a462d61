"""What the commands share: open the files, and run a filter on their rows."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import typer

import noisefilter as nf
from noisefilter.cli.console import show_progress
from noisefilter.cli.options import ColumnOptions, FilterOptions, InputOptions, RunOptions
from noisefilter.engines.local import limited_threads
from noisefilter.errors import InputError
from noisefilter.io.files import Files, Paths, open_files, short_errors
from noisefilter.io.formats import is_table_name
from noisefilter.io.options import ReadOptions
from noisefilter.io.saved_filters import as_in_training
from noisefilter.io.sheets import read_sheet
from noisefilter.result import FittedFilter, Result
from noisefilter.summary import Summary


@contextmanager
def opened(paths: Paths, options: ReadOptions, running: RunOptions) -> Iterator[Files]:
    """The input's rows, with the progress on show."""
    if running.master and running.remote:
        raise typer.BadParameter("Give --master or --remote, not both.")
    where: dict[str, Any] = {"master": running.master, "remote": running.remote}
    with (
        show_progress(quiet=running.quiet, verbose=running.verbose),
        limited_threads(running.n_jobs),
        open_files(
            paths, options, n_threads=running.n_jobs, verbose=running.verbose, **where
        ) as files,
    ):
        yield files


@contextmanager
def filtered(
    paths: Paths,
    reading: InputOptions,
    columns: ColumnOptions,
    filtering: FilterOptions,
    running: RunOptions,
) -> Iterator[tuple[Files, Result]]:
    """The files, and the verdicts on the input's rows."""
    if filtering.filter:
        fitted = _load(filtering.filter, columns, filtering)
        options = as_in_training(reading.read_options(**vars(columns)), fitted)
        with opened(replace(paths, small_inputs=[filtering.filter]), options, running) as files:
            named = files.columns
            with fitted.run(
                files.rows, named.label, group=named.group, source=named.source
            ) as result:
                yield files, result
        return
    noise_filter = filtering.build(running.n_jobs)
    sheet_paths, column = _split_checked(columns.checked or [])
    with short_errors("a sheet", verbose=running.verbose):
        sheets = list(map(read_sheet, sheet_paths))
    options = reading.read_options(**vars(columns) | {"checked": column})
    with opened(replace(paths, small_inputs=sheet_paths), options, running) as files:
        arguments = files.columns.run_arguments()
        if sheets:
            arguments["checked"] = [*sheets, *filter(None, [files.columns.checked])]
        with noise_filter.run(files.rows, **arguments) as result:
            yield files, result


def _split_checked(checked: list[str]) -> tuple[list[str], str | None]:
    sheets = [given for given in checked if os.path.isfile(given) or is_table_name(given)]
    columns = [given for given in checked if given not in sheets]
    if len(columns) > 1:
        raise typer.BadParameter("--checked takes any number of sheets, but only one column.")
    return sheets, next(iter(columns), None)


def _load(path: str, columns: ColumnOptions, filtering: FilterOptions) -> FittedFilter:
    defaults = vars(ColumnOptions()) | vars(FilterOptions())
    for name, value in (vars(columns) | vars(filtering)).items():
        if value != defaults[name] and name not in ("filter", "group", "source"):
            raise typer.BadParameter(f"--{name} is for training, and --filter trains nothing.")
    if not os.path.isfile(path):
        raise InputError(f"There is no file {path}.")
    if not isinstance(fitted := nf.load(path), FittedFilter):
        raise InputError(f"{path} holds a classifier. --filter takes what --save-filter writes.")
    return fitted


def summary_of(result: Result, files: Files) -> Summary:
    """The result's summary, with what reading the input has to add."""
    return replace(result.summary, notes=[*result.summary.notes, *files.notes])
