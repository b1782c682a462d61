"""A progress bar for long work, in a terminal or a notebook. Elsewhere nothing is shown."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Timer
from typing import Any

DELAY = 1.5
"""Seconds. Work that ends sooner shows no bar."""

log = logging.getLogger("noisefilter")
_current: ContextVar[tuple[Any, Any] | None] = ContextVar("progress", default=None)
_hidden: ContextVar[bool] = ContextVar("hidden", default=False)


@contextmanager
def hidden() -> Iterator[None]:
    previous = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(previous)


@contextmanager
def stage(description: str) -> Iterator[None]:
    """The outermost stage owns the bar, and those inside it rename it."""
    log.info(description)
    if shown := _current.get():
        shown[0].update(shown[1], description=description, completed=0)
        shown[0].tasks[0].total = None  # `update` cannot go back to an unknown total
        yield
    elif _hidden.get() or not _is_watched():
        yield
    else:
        with _bar(description):
            yield


def tasks(n_tasks: int) -> Callable[[], None]:
    """Size the bar for so many tasks. Gives what any thread calls when it has done one."""
    if not (shown := _current.get()):
        return lambda: None
    bar, task = shown
    bar.update(task, total=n_tasks, completed=0)
    return lambda: bar.advance(task)


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def _bar(description: str) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    bar = Progress(
        BarColumn(24),
        TextColumn("{task.elapsed:.0f} s  {task.description}", markup=False),
        console=Console(stderr=True, force_terminal=True, force_jupyter=False),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    timer, previous = (
        Timer(DELAY, bar.start),
        _current.set((bar, bar.add_task(description, total=None))),
    )
    timer.start()
    try:
        yield
    finally:
        _current.reset(previous)
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
