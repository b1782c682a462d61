"""The `noisefilter` command."""

import io
import signal
import sys
from collections.abc import Sequence

from noisefilter.cli.commands import app
from noisefilter.cli.console import say
from noisefilter.errors import InputError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, with the program's own arguments unless others are given."""
    if arguments is None:
        # Leave by an exception when a scheduler stops the run, so that drafts are removed.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        if isinstance(sys.stdout, io.TextIOWrapper):  # labels may be in a script that it lacks
            sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="noisefilter")
    except InputError as error:
        say(f"Error: {error}", stderr=True, style="red")
        sys.exit(1)
