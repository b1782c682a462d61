"""Outputs appear whole or not at all, and replace nothing by accident."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from noisefilter.errors import InputError


class Location(Protocol):
    """A file or folder, on this machine or on a Hadoop file system."""

    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    def address(self) -> str: ...
    def exists(self) -> bool: ...
    def is_dir(self) -> bool: ...
    def children(self) -> list[Self]: ...
    def sibling(self, name: str) -> Self: ...
    def make_folder(self) -> None: ...
    def child(self, name: str) -> Self: ...
    def move_to(self, other: Self) -> None: ...
    def remove(self) -> None: ...


@dataclass(frozen=True)
class LocalLocation:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    def address(self) -> str:
        return f"file:{self.path.resolve()}"

    def exists(self) -> bool:
        return self.path.exists()

    def is_dir(self) -> bool:
        return self.path.is_dir()

    def children(self) -> list[LocalLocation]:
        return [LocalLocation(path) for path in self.path.iterdir()]

    def sibling(self, name: str) -> LocalLocation:
        return LocalLocation(self.path.resolve().parent / name)

    def make_folder(self) -> None:
        self.path.mkdir(parents=True)

    def child(self, name: str) -> LocalLocation:
        return LocalLocation(self.path / name)

    def move_to(self, other: LocalLocation) -> None:
        self.path.replace(other.path.resolve())

    def remove(self) -> None:
        shutil.rmtree(self.path)


def check_outputs(source: Location, outputs: Sequence[Location], *, overwrite: bool) -> None:
    for i, output in enumerate(outputs):
        if _overlap(output, source):
            raise InputError(f"{output} would replace the input or lie in it. Choose another path.")
        if any(_overlap(output, other) for other in outputs[:i]):
            raise InputError(f"{output} is given for two outputs. Give each its own path.")
        if output.is_dir() and not _holds_only_parts(output):
            raise InputError(f"{output} is a folder with other files in it. Choose another path.")
        if isinstance(output, LocalLocation) and output.exists():
            if not (output.path.is_file() or output.is_dir()):
                raise InputError(f"{output} is not a regular file. Choose another path.")
            # Two spellings of one name, where the file system ignores letter case.
            if isinstance(source, LocalLocation) and output.path.samefile(source.path):
                raise InputError(f"{output} is the input. Choose another path.")
        if output.exists() and not overwrite:
            raise InputError(f"{output} exists already. Pass --overwrite to replace it.")


def _overlap(one: Location, other: Location) -> bool:
    short, long = sorted(
        (location.address().rstrip("/") + "/" for location in (one, other)), key=len
    )
    return long.startswith(short)


def _holds_only_parts(folder: Location) -> bool:
    return all(
        not child.is_dir() and child.name.lstrip(".").startswith(("part-", "_SUCCESS"))
        for child in folder.children()
    )


@contextmanager
def staged(outputs: Sequence[Location]) -> Iterator[list[Location]]:
    """Yield a draft for each output, and move the drafts into place once all are written."""
    folders = []
    try:
        for output in outputs:
            folder = output.sibling(f".noisefilter-{uuid.uuid4().hex[:12]}")
            try:
                folder.make_folder()
            except OSError as error:
                raise InputError(f"Cannot write {output}: {error.strerror}.") from None
            folders.append(folder)
        drafts = [folder.child("new") for folder in folders]
        yield drafts
        for folder, draft, output in zip(folders, drafts, outputs, strict=True):
            replaces_at_once = isinstance(output, LocalLocation) and not draft.is_dir()
            if output.is_dir() or (output.exists() and not replaces_at_once):
                output.move_to(folder.child("old"))
            draft.move_to(output)
    finally:
        for folder in folders:
            folder.remove()
