"""The commands. Heavy imports wait until one runs, so that --help is quick."""

import json
import shlex
from enum import StrEnum
from typing import Annotated, Any, cast

import typer

import noisefilter as nf
from noisefilter.cli.console import say, show_suspects
from noisefilter.cli.options import (
    ColumnOptions,
    FilterOptions,
    InputOptions,
    RunOptions,
    with_groups,
)
from noisefilter.names import CHECKED_LABEL, TRUE_LABEL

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


Input = Annotated[
    str,
    typer.Argument(
        metavar="INPUT",
        help="Parquet, CSV, TSV, JSON Lines, .xlsx, LIBSVM, ARFF or KEEL: a file, folder or URI.",
    ),
]
Output = Annotated[str, _path("Where to write. The extension picks the format.", "--output", "-o")]
Rows = Annotated[int, typer.Option("--rows", "-n", help="How many rows.", min=1)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]


class NoiseKind(StrEnum):
    """The kinds of `add_noise`."""

    uniform = "uniform"
    one_sided = "one_sided"
    hard = "hard"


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
    path: Input,
    *,
    output: Annotated[
        str | None,
        _path("Write the rows to keep. The extension picks the format.", "--output", "-o"),
    ] = None,
    noisy: Annotated[str | None, _path("Write the rows with wrong labels.")] = None,
    scored: Annotated[str | None, _path("Write every row with its verdict.")] = None,
    relabel: Annotated[
        bool, typer.Option("--relabel", help="Correct wrong labels instead of dropping the rows.")
    ] = False,
    report: Annotated[str | None, _path("Write a report as one HTML page.")] = None,
    summary: Annotated[str | None, _path("Write the summary as JSON; - prints it.")] = None,
    save_filter: Annotated[str | None, _path("Save the trained filter, for --filter.")] = None,
    overwrite: Overwrite = False,
    reading: InputOptions,
    columns: ColumnOptions,
    filtering: FilterOptions,
    running: RunOptions,
) -> None:
    """Write the input without the rows whose labels are wrong."""
    if not any([output, noisy, scored, report, summary, save_filter]):
        raise typer.BadParameter(
            "Give --output, --noisy, --scored, --report, --summary or --save-filter."
        )
    if relabel and not output:
        raise typer.BadParameter("--relabel needs --output.")
    from noisefilter.cli.running import filtered, summary_of
    from noisefilter.io.columns import can_be_evaluated
    from noisefilter.io.files import Paths
    from noisefilter.report import N_SUSPECTS, check_installed, render

    if report:
        check_installed()
    paths = Paths(
        input=path,
        tables=[table for table in (output, noisy, scored) if table],
        small_outputs=[small for small in (report, summary, save_filter) if small and small != "-"],
        overwrite=overwrite,
    )
    with filtered(paths, reading, columns, filtering, running) as (files, result):
        if save_filter:
            files.save_filter(result.fitted, save_filter)
        if output:
            files.write(
                result.relabeled if relabel else files.clean_rows(result), output, relabeled=relabel
            )
        if noisy:
            files.write(result.noisy, noisy)
        if scored:
            files.write(result.scored, scored)
        found = summary_of(result, files)
        facts: dict[str, Any] = found.to_dict() | {
            "n_skipped_lines": files.skipped.total(),
            "skipped_lines": files.skipped,
        }
        if can_be_evaluated(files.names):
            facts["evaluation"] = nf.evaluate(result)._asdict()
        if report:
            suspects = result.most_suspect(N_SUSPECTS)
            page = render(found, files.for_people(suspects), result.label, name=files.name)
            files.draft(report).write_text(page, encoding="utf-8")
        if summary and summary != "-":
            files.draft(summary).write_text(json.dumps(facts, indent=2) + "\n", encoding="utf-8")
    if summary == "-":
        print(json.dumps(facts, indent=2))
        return
    say(str(found))
    if accuracy := facts.get("evaluation"):
        scores = ", ".join(f"{name} {value:.3f}" for name, value in accuracy.items())
        say(f"Against {TRUE_LABEL}: {scores}.")
    if relabel:
        say(f"Wrote all {found.n_rows:,} rows to {output}, the noisy ones relabelled.")
    elif output:
        say(f"Wrote {found.n_clean:,} rows to {output}.")


@app.command()
@with_groups
def suspects(
    path: Input,
    *,
    rows: Rows = 20,
    reading: InputOptions,
    columns: ColumnOptions,
    filtering: FilterOptions,
    running: RunOptions,
) -> None:
    """Show the rows whose labels are most likely wrong."""
    from noisefilter.cli.running import filtered, summary_of
    from noisefilter.io.files import Paths

    with filtered(Paths(input=path), reading, columns, filtering, running) as (files, result):
        found, table = summary_of(result, files), files.for_people(result.most_suspect(rows))
    say("\n".join([found.headline, *found.notes, ""]))
    show_suspects(table, files.columns.label)


@app.command()
@with_groups
def review(
    path: Input,
    *,
    output: Output,
    rows: Rows = 100,
    overwrite: Overwrite = False,
    reading: InputOptions,
    columns: ColumnOptions,
    filtering: FilterOptions,
    running: RunOptions,
) -> None:
    """Write a sheet of rows for a person to check, to be passed back with --checked."""
    from noisefilter.cli.running import filtered, summary_of
    from noisefilter.io.files import Paths
    from noisefilter.io.sheets import sheet_format, write_sheet

    sheet_format(output)
    paths = Paths(input=path, small_outputs=[output], overwrite=overwrite)
    with filtered(paths, reading, columns, filtering, running) as (files, result):
        found, sheet = summary_of(result, files), result.to_review(rows)
        write_sheet(sheet, [count.label for count in found.classes], output, files.draft(output))
    rounds = [*(columns.checked or []), output]
    checked = shlex.join(word for each in rounds for word in ("--checked", each))
    say("\n".join([found.headline, *files.notes, f"Wrote {len(sheet):,} rows to {output}."]))
    say(f"Put the right label of each into {CHECKED_LABEL}, then run clean with {checked}.")


@app.command("add-noise")
@with_groups
def add_noise(
    path: Input,
    *,
    output: Output,
    rate: Annotated[float, typer.Option(help="The share of labels to change.", min=0, max=1)] = 0.2,
    kind: Annotated[
        NoiseKind,
        typer.Option(
            help="To any other class, from every second class to the next, or on hard rows."
        ),
    ] = NoiseKind.uniform,
    features: Annotated[
        list[str] | None,
        typer.Option(help="What makes a row hard, separated by commas.", metavar="COLUMNS"),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed changes the same rows.", min=0)] = 0,
    overwrite: Overwrite = False,
    reading: InputOptions,
    running: RunOptions,
) -> None:
    """Plant wrong labels, keeping the right ones in true_label, to test a filter."""
    from noisefilter.cli.running import opened
    from noisefilter.io.files import Paths

    paths = Paths(input=path, tables=[output], overwrite=overwrite)
    with opened(paths, reading.read_options(features=features), running) as files:
        rows = nf.add_noise(
            files.rows,
            rate,
            kind=cast(Any, kind.value),
            label=files.columns.label,
            features=files.columns.features,
            seed=seed,
        )
        files.write(rows, output, relabeled=True)
    say("\n".join([*files.notes, f"Wrote {output}, with the original labels in {TRUE_LABEL}."]))
