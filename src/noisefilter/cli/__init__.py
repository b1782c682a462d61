"""The `noisefilter` command."""

import signal
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    # Imported here because Spark's workers load this package too, and need no typer.
    from noisefilter.cli.commands import app
    from noisefilter.cli.console import say
    from noisefilter.errors import InputError

    if arguments is None:
        # Leave by an exception when a scheduler stops the run, so that drafts are removed.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(arguments, prog_name="noisefilter")
    except InputError as error:
        say(f"Error: {error}", stderr=True, style="red")
        sys.exit(1)
