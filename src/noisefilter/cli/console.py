"""Progress and errors on stderr, results on stdout. Users' text is never read as markup."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from rich.console import Console
from rich.table import Table
from rich.text import Text

from noisefilter import progress
from noisefilter.display import printable

if TYPE_CHECKING:
    import pandas as pd

_NARROWEST_TEXT = 10


def say(text: str, *, stderr: bool = False, style: str = "") -> None:
    """Print text as it is."""
    Console(stderr=stderr, soft_wrap=True).print(Text(printable(text), style))


class _Stages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._start = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        elapsed = time.monotonic() - self._start
        say(f"{elapsed:6.1f} s  {record.getMessage()}", stderr=True, style="dim")


@contextmanager
def show_progress(*, quiet: bool, verbose: bool) -> Iterator[None]:
    """A bar in a terminal or, with `verbose`, a line for each stage wherever stderr goes."""
    log, handler = logging.getLogger("noisefilter"), _Stages()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if verbose and not quiet else logging.WARNING)
    try:
        with progress.hidden() if quiet or verbose else progress.stage("starting"):
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def show_suspects(suspects: pd.DataFrame, label: str) -> None:
    """The verdicts, and as many of the other columns as the terminal has room for."""
    from noisefilter.report.suspects import suspect_table

    console = Console()
    columns, room = suspect_table(suspects, label), console.width
    table = Table(box=None, pad_edge=False)
    shown = []
    for column in columns:
        texts = [printable(text).replace("\n", " ") for text in (column.name, *column.cells)]
        width = max(Text(text).cell_len for text in texts)
        if width > room and not column.is_verdict:
            if column.is_number or room < _NARROWEST_TEXT:
                break
            width = room
        room -= width + 2
        justify: Literal["left", "right"] = "right" if column.is_number else "left"
        table.add_column(Text(texts[0]), justify=justify, width=width, no_wrap=True)
        shown.append(texts[1:])
    for row in zip(*shown, strict=True):
        table.add_row(*map(Text, row))
    console.print(table)
