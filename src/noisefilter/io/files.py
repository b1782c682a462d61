"""The files of one run: check the paths, read the input, and write the outputs together."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from noisefilter.errors import InputError
from noisefilter.io.columns import RECORD
from noisefilter.io.folders import data_files
from noisefilter.io.formats import output_format
from noisefilter.io.formats.base import RecordFormat, Scan
from noisefilter.io.local import LocalBackend
from noisefilter.io.locations import LocalLocation, Location, check_outputs, is_uri
from noisefilter.io.memory import USE_SPARK
from noisefilter.io.options import ReadOptions
from noisefilter.io.saved_filters import with_reading
from noisefilter.io.staging import staged
from noisefilter.io.writing import Writer
from noisefilter.progress import stage
from noisefilter.result import FittedFilter, Result

if TYPE_CHECKING:
    import pandas as pd

    from noisefilter.io.spark import SparkBackend


@dataclass(frozen=True, kw_only=True)
class Paths:
    """What a run reads and writes."""

    input: str
    tables: Sequence[str] = ()
    """Outputs of rows."""
    small_outputs: Sequence[str] = ()
    """Such as the report. Like `small_inputs`, they are always on this machine."""
    small_inputs: Sequence[str] = ()
    overwrite: bool = False


class Files:
    """An input that has been read, and the drafts of its outputs."""

    def __init__(
        self,
        backend: LocalBackend | SparkBackend,
        paths: Paths,
        options: ReadOptions,
        drafts: dict[str, Location],
    ) -> None:
        self._backend, self._drafts, self.name = backend, drafts, backend.source.name
        form = backend.detect(options)
        targets = {table: output_format(table, paths.input, form) for table in paths.tables}
        self.rows: Any
        with stage(f"reading {self.name}"):
            self.rows, self.columns, self._reader = backend.read(form, options)
        own = self._reader.format if self._reader else None
        self._targets = {path: own if to is form else to for path, to in targets.items()}
        self.skipped = +backend.skipped
        """How many lines were no part of any row, by what they were."""
        self.notes = list(own.notes if own else ())
        if self.skipped:
            counts = ", ".join(
                f"{count:,} {reason}" for reason, count in self.skipped.most_common()
            )
            self.notes.append(f"Lines skipped in {self.name}: {counts}.")
        self._check_writable(own)
        self.names: list[str] = self.rows.schema.names

    def _check_writable(self, own: RecordFormat | None) -> None:
        """Refuse, before any training, rows that an output's format cannot hold."""
        for path, target in self._targets.items():
            if target is not None and target is not own:
                sample = self._backend.sample(self.rows)
                list(self._writer(path, sample, lambda look: []).records(sample[:1]))

    def _writer(self, path: str, sample: Any, scan: Scan, *, relabeled: bool = False) -> Writer:
        reader, target, label = self._reader, self._targets[path], self.columns.label
        return Writer.of(
            sample, scan, reader=reader, target=target, label=label, relabeled=relabeled
        )

    def clean_rows(self, result: Result) -> Any:
        """`result.clean` as `write` needs it, which in memory spares a copy of the table."""
        if self._reader is None or not isinstance(self._backend, LocalBackend):
            return result.clean
        is_kept = np.ones(len(self.rows), bool)
        is_kept[result.noisy[RECORD].to_numpy()] = False
        return self.rows.select([self.columns.label, RECORD]).filter(is_kept)

    def write(self, rows: Any, path: str, *, relabeled: bool = False) -> None:
        """Write some of the input's rows, perhaps with other labels or more columns."""
        with stage(f"writing {path}"):
            scan = partial(self._backend.scan, rows)
            writer = self._writer(path, self._backend.sample(rows), scan, relabeled=relabeled)
            self._backend.write(rows, writer, self._drafts[path], path)

    def save_filter(self, fitted: FittedFilter, path: str) -> None:
        """Write a filter that was fitted on these rows."""
        with_reading(fitted, self._reader).save(self.draft(path))

    def for_people(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Some rows without RECORD and, in memory, under their numbers from 1."""
        rows = rows.drop(columns=RECORD, errors="ignore")
        is_numbered = isinstance(self._backend, LocalBackend)
        return rows.set_axis(rows.index + 1).rename_axis("row") if is_numbered else rows

    def draft(self, path: str) -> Path:
        """Where to write one of the small outputs."""
        return Path(str(self._drafts[path]))


@contextmanager
def open_files(
    paths: Paths,
    options: ReadOptions,
    *,
    master: str | None = None,
    remote: str | None = None,
    n_threads: int | None = None,
    verbose: bool = False,
) -> Iterator[Files]:
    """Read the input, in memory or on Spark. The outputs appear when the block ends well."""
    small = [*paths.small_inputs, *paths.small_outputs]
    if uri := next(filter(is_uri, small), None):
        raise InputError(f"Only tables of rows can be URIs. Give {uri} as a path on this machine.")
    with short_errors(paths.input, verbose=verbose), ExitStack() as stack:
        backend: LocalBackend | SparkBackend = LocalBackend(paths.input, stack, n_threads)
        submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        if (
            master
            or remote
            or submitted
            or backend.source.is_dir()
            or any(map(is_uri, [paths.input, *paths.tables]))
        ):
            data_files(backend.source)  # a table with a log is refused without waiting for Spark
            from noisefilter.io.spark import SparkBackend
            from noisefilter.io.spark_session import spark_session

            remote = remote or (None if master else os.environ.get("SPARK_REMOTE"))
            with stage("starting Spark"):
                session = spark_session(master, remote, submitted=submitted, verbose=verbose)
                spark = stack.enter_context(session)
            backend = SparkBackend(spark, paths.input, is_remote=bool(remote))
        if not backend.source.exists():
            raise InputError(f"There is no file or folder {paths.input}.")
        inputs = [backend.source, *(LocalLocation(Path(path)) for path in paths.small_inputs)]
        outputs = [*map(backend.locate, paths.tables)]
        outputs += [LocalLocation(Path(path)) for path in paths.small_outputs]
        check_outputs(inputs, outputs, overwrite=paths.overwrite)
        drafts = stack.enter_context(staged(outputs, overwrite=paths.overwrite))
        names = [*paths.tables, *paths.small_outputs]
        yield Files(backend, paths, options, dict(zip(names, drafts, strict=True)))


@contextmanager
def short_errors(path: str, *, verbose: bool = False) -> Iterator[None]:
    """Turn what a damaged file or a full disk raises into an InputError, unless `verbose`."""
    try:
        yield
    except (MemoryError, OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException) as error:
        if verbose:
            raise
        if isinstance(error, MemoryError):
            raise InputError(f"Out of memory. {USE_SPARK}") from None
        raise InputError(f"Could not process {path}: {error}") from None
