"""What the commands share: open the files, and run a filter on their rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from noisefilter.cli.console import progress
from noisefilter.cli.options import ColumnOptions, FilterOptions, InputOptions, RunOptions
from noisefilter.io.columns import RECORD
from noisefilter.io.files import Files, Paths, open_files
from noisefilter.io.options import ReadOptions
from noisefilter.result import Result
from noisefilter.summary import Summary


@contextmanager
def opened(paths: Paths, options: ReadOptions, running: RunOptions) -> Iterator[Files]:
    """The input's rows, with the progress on show."""
    with (
        progress(quiet=running.quiet),
        open_files(
            paths, options, master=running.master, n_threads=running.n_jobs, verbose=running.verbose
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
    noise_filter = filtering.build(running.n_jobs)
    with opened(paths, reading.read_options(**vars(columns)), running) as files:
        arguments = files.columns.run_arguments()
        arguments["exclude"] = [*files.columns.exclude, *{RECORD} & {*files.names}]
        with noise_filter.run(files.rows, **arguments) as result:
            yield files, result


def summary_of(result: Result, files: Files) -> Summary:
    """The result's summary, with what reading the input has to add."""
    left_out = {name: why for name, why in result.summary.left_out.items() if name != RECORD}
    return replace(result.summary, left_out=left_out, notes=[*result.summary.notes, *files.notes])
