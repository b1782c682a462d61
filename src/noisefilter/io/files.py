"""One run of a command: check the paths, read the input, and write the outputs together."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noisefilter.errors import InputError
from noisefilter.io.columns import RECORD, ReadOptions
from noisefilter.io.formats.text import TextFormat
from noisefilter.io.local import LocalBackend
from noisefilter.io.locations import LocalLocation, Location, check_outputs, staged
from noisefilter.io.writing import Writer, output_format

if TYPE_CHECKING:
    from noisefilter.io.spark import SparkBackend

log = logging.getLogger("noisefilter")


class Files:
    def __init__(
        self,
        files: LocalBackend | SparkBackend,
        form: TextFormat | None,
        request: ReadOptions,
        targets: dict[str, TextFormat | None],
        drafts: dict[str, Location],
    ) -> None:
        self._files, self._drafts = files, drafts
        self.name = files.source.name
        log.info("reading %s", self.name)
        self.data: Any
        self.data, self.roles, self._reader = files.read(form, request)
        own = self._reader.format if self._reader else None
        self._targets = {path: own if to is form else to for path, to in targets.items()}
        self.exclude = self.roles.exclude + ([RECORD] if self._reader else [])
        if form and form.title:
            log.info("skipped above the table: %r", form.title[:60])

    def check_writable(self) -> None:
        """Refuse, before any training, rows that an output's format cannot hold."""
        for path, target in self._targets.items():
            if target is not None and (self._reader is None or target != self._reader.format):
                sample = self._files.sample(self.data)
                writer = self._writer(path, sample, lambda name: [], relabeled=False)
                assert writer.target is not None
                writer.target.render(writer.table(sample[:1]))

    def _writer(self, path: str, sample: Any, distinct: Any, *, relabeled: bool) -> Writer:
        return Writer.of(
            sample,
            distinct,
            reader=self._reader,
            target=self._targets[path],
            label=self.roles.label,
            relabeled=relabeled,
        )

    def write(self, rows: Any, path: str, *, relabeled: bool = False) -> None:
        log.info("writing %s", path)
        distinct = partial(self._files.distinct, rows)
        writer = self._writer(path, self._files.sample(rows), distinct, relabeled=relabeled)
        self._files.write(rows, writer, self._drafts[path], path)

    def write_page(self, text: str, path: str) -> None:
        Path(str(self._drafts[path])).write_text(text, encoding="utf-8")


@contextmanager
def open_files(
    path: str,
    request: ReadOptions,
    *,
    tables: Sequence[str] = (),
    pages: Sequence[str] = (),
    master: str | None,
    overwrite: bool = False,
    verbose: bool,
) -> Iterator[Files]:
    """`tables` are outputs of rows. `pages` are small outputs, always on this machine."""
    if any(map(_is_uri, pages)):
        raise InputError("The report and the summary are written on this machine; give a path.")
    with ExitStack() as stack:
        files: LocalBackend | SparkBackend = LocalBackend(path)
        submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        if master or submitted or Path(path).is_dir() or any(map(_is_uri, [path, *tables])):
            from noisefilter.io import spark, spark_session

            log.info("starting Spark")
            running = spark_session.spark_session(master, submitted=submitted, verbose=verbose)
            files = spark.SparkBackend(stack.enter_context(running), path)
        if not files.source.exists():
            raise InputError(f"There is no file or folder {path}.")
        outputs = [*map(files.location, tables), *(LocalLocation(Path(page)) for page in pages)]
        check_outputs(files.source, outputs, overwrite=overwrite)
        form = files.detect(request)
        targets = {table: output_format(table, path, form) for table in tables}
        drafts = stack.enter_context(staged(outputs))
        job = Files(
            files, form, request, targets, dict(zip([*tables, *pages], drafts, strict=True))
        )
        job.check_writable()
        yield job


def _is_uri(path: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+.-]+:/", path))
