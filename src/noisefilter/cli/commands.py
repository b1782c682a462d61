"""The commands. Heavy imports wait until one runs, so that --help is quick."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

import noisefilter as nf
from noisefilter.cli.console import progress, say, show_suspects
from noisefilter.cli.options import FilterOptions, InputOptions, RunOptions, with_groups
from noisefilter.errors import InputError
from noisefilter.io.columns import RECORD, ReadOptions, can_be_evaluated
from noisefilter.names import TRUE_LABEL

if TYPE_CHECKING:
    from noisefilter.io.files import Files

app = typer.Typer(
    help="Find and remove wrong labels in classification data, in memory or on Spark.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _path(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar="PATH", show_default=False)


Source = Annotated[
    str,
    typer.Argument(
        metavar="INPUT",
        help="Parquet, CSV, TSV, JSON Lines, LIBSVM, ARFF or KEEL: a file, a folder or a URI.",
    ),
]
Output = Annotated[str, _path("Where to write. The extension picks the format.", "--output", "-o")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]


class NoiseKind(StrEnum):
    uniform = "uniform"
    one_sided = "one_sided"


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"noisefilter {version('noisefilter')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


@app.command()
@with_groups
def clean(
    source: Source,
    *,
    output: Output,
    noisy: Annotated[str | None, _path("Also write the rows with wrong labels.")] = None,
    scored: Annotated[str | None, _path("Also write every row with its verdict.")] = None,
    relabel: Annotated[
        bool, typer.Option("--relabel", help="Correct wrong labels instead of dropping the rows.")
    ] = False,
    report: Annotated[str | None, _path("Write a report as one HTML page.")] = None,
    summary: Annotated[str | None, _path("Write the summary as JSON; - prints it.")] = None,
    overwrite: Overwrite = False,
    reading: InputOptions,
    filtering: FilterOptions,
    running: RunOptions,
) -> None:
    """Write the input without the rows whose labels are wrong."""
    tables = [path for path in (output, noisy, scored) if path is not None]
    pages = [path for path in (report, summary) if path and path != "-"]
    if report:
        from noisefilter.report import check_installed

        check_installed()
    noise_filter = filtering.build()
    request = reading.request(**filtering.columns())
    with (
        _job(source, request, running, tables, pages, overwrite) as job,
        _run(noise_filter, job) as result,
    ):
        job.write(result.relabeled if relabel else result.clean, output, relabeled=relabel)
        if noisy:
            job.write(result.noisy, noisy)
        if scored:
            job.write(result.scored, scored)
        found = _summary(result)
        accuracy = nf.evaluate(result) if can_be_evaluated(job.data.columns) else None
        facts = found.to_dict() | ({"evaluation": accuracy._asdict()} if accuracy else {})
        if report:
            from noisefilter.report import N_SUSPECTS, render

            page = render(found, _suspects(result, N_SUSPECTS), result.label, name=job.name)
            job.write_page(page, report)
        if summary in pages:
            job.write_page(json.dumps(facts, indent=2) + "\n", summary)
    if summary == "-":
        print(json.dumps(facts, indent=2))
        return
    say(str(found))
    if accuracy:
        scores = ", ".join(f"{name} {value:.3f}" for name, value in accuracy._asdict().items())
        say(f"Against {TRUE_LABEL}: {scores}.")
    if relabel:
        say(f"Wrote all {found.n_rows:,} rows to {output}, the noisy ones relabelled.")
    else:
        say(f"Wrote {found.n_rows - found.n_noisy:,} rows to {output}.")


@app.command()
@with_groups
def suspects(
    source: Source,
    *,
    rows: Annotated[int, typer.Option("--rows", "-n", help="How many to show.", min=1)] = 20,
    reading: InputOptions,
    filtering: FilterOptions,
    running: RunOptions,
) -> None:
    """Show the rows whose labels are most likely wrong."""
    noise_filter = filtering.build()
    with (
        _job(source, reading.request(**filtering.columns()), running) as job,
        _run(noise_filter, job) as result,
    ):
        say("\n".join([result.summary.headline, *result.summary.notes, ""]))
        show_suspects(_suspects(result, rows), result.label)


@app.command("add-noise")
@with_groups
def add_noise(
    source: Source,
    *,
    output: Output,
    rate: Annotated[float, typer.Option(help="The share of labels to change.", min=0, max=1)] = 0.2,
    kind: Annotated[
        NoiseKind, typer.Option(help="To any other class, or from every second class to the next.")
    ] = NoiseKind.uniform,
    seed: Annotated[int, typer.Option(help="The same seed changes the same rows.", min=0)] = 0,
    overwrite: Overwrite = False,
    reading: InputOptions,
    running: RunOptions,
) -> None:
    """Plant wrong labels, keeping the right ones in true_label, to test a filter."""
    with _job(source, reading.request(), running, [output], [], overwrite) as job:
        rows = nf.add_noise(job.data, rate=rate, kind=kind.value, label=job.roles.label, seed=seed)
        job.write(rows, output, relabeled=True)
    say(f"Wrote {output}, with the original labels in {TRUE_LABEL}.")


@contextmanager
def _job(
    source: str,
    request: ReadOptions,
    running: RunOptions,
    tables: Sequence[str] = (),
    pages: Sequence[str] = (),
    overwrite: bool = False,
) -> Iterator["Files"]:
    from pyarrow import ArrowException

    from noisefilter.io.files import open_files

    try:
        with (
            progress(quiet=running.quiet),
            open_files(
                source,
                request,
                tables=tables,
                pages=pages,
                master=running.master,
                overwrite=overwrite,
                verbose=running.verbose,
            ) as job,
        ):
            yield job
    except (MemoryError, OSError, EOFError, zlib.error, ArrowException) as error:
        if running.verbose:
            raise
        if isinstance(error, MemoryError):
            raise InputError("Out of memory. Run on Spark, with --master 'local[*]'.") from None
        raise InputError(f"Could not process {source}: {error}") from None


def _run(noise_filter: Any, job: "Files") -> Any:
    roles = job.roles
    return noise_filter.run(
        job.data, label=roles.label, features=roles.features, exclude=job.exclude, group=roles.group
    )


def _summary(result: Any) -> Any:
    left_out = {name: why for name, why in result.summary.left_out.items() if name != RECORD}
    return replace(result.summary, left_out=left_out)


def _suspects(result: Any, n_rows: int) -> Any:
    return result.most_suspect(n_rows).drop(columns=RECORD, errors="ignore")
