"""Files and folders, wherever they are, and the outputs that must not be written."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol, Self

from noisefilter.errors import InputError
from noisefilter.io.formats.base import open_file


class Location(Protocol):
    """A file or folder, with the meanings of `pathlib`."""

    can_move: ClassVar[bool]
    """If not, it is written in place, and only where nothing is yet."""

    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    def address(self) -> str:
        """The one URI by which Spark knows it."""

    def exists(self) -> bool: ...
    def is_dir(self) -> bool: ...
    def size(self) -> int: ...
    def head(self, n_bytes: int) -> bytes:
        """The first bytes of a file, unpacked."""

    def parent(self) -> Self | None: ...
    def child(self, name: str) -> Self: ...
    def children(self) -> list[Self]: ...
    def make_folder(self) -> None: ...
    def move_to(self, other: Self) -> None: ...
    def back_up_to(self, other: Self) -> None:
        """Keep this at `other`, so that something else can be moved here."""

    def remove(self) -> None: ...


@dataclass(frozen=True)
class LocalLocation:
    """A `Location` on this machine."""

    can_move: ClassVar[bool] = True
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

    def size(self) -> int:
        return self.path.stat().st_size

    def head(self, n_bytes: int) -> bytes:
        with open_file(self.path, "rb") as stream:
            return stream.read(n_bytes)

    def parent(self) -> LocalLocation | None:
        return next(map(LocalLocation, self.path.resolve().parents), None)

    def child(self, name: str) -> LocalLocation:
        return LocalLocation(self.path / name)

    def children(self) -> list[LocalLocation]:
        return [LocalLocation(path) for path in self.path.iterdir()]

    def make_folder(self) -> None:
        self.path.mkdir(parents=True)

    def move_to(self, other: LocalLocation) -> None:
        if self.path.is_file() and other.path.is_file():
            shutil.copymode(other.path, self.path)  # a private file stays private
        self.path.resolve().replace(other.path.resolve())

    def back_up_to(self, other: LocalLocation) -> None:
        try:
            os.link(self.path.resolve(), other.path)  # so that the file is never absent
        except OSError:
            self.move_to(other)

    def remove(self) -> None:
        shutil.rmtree(self.path)


def is_uri(path: str) -> bool:
    """Whether a path starts with a scheme, such as s3a://."""
    return bool(re.match(r"[a-z][a-z0-9+.-]+:/", path))


def as_pattern(location: Location) -> str:
    """Its address for Spark's readers, which take brackets and stars for wildcards."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", location.address())


def check_outputs(
    inputs: Sequence[Location], outputs: Sequence[Location], *, overwrite: bool
) -> None:
    """Refuse outputs that would replace an input, each other, or files that are no output."""
    for i, output in enumerate(outputs):
        if any(_overlap(output, source) for source in inputs):
            raise InputError(f"{output} would replace the input or lie in it. Choose another path.")
        if any(_overlap(output, other) for other in outputs[:i]):
            raise InputError(f"{output} is given for two outputs. Give each its own path.")
        if not output.exists():
            continue
        if not output.can_move:
            raise InputError(f"{output} exists, and this server cannot replace it safely.")
        if output.is_dir() and not _holds_only_parts(output):
            raise InputError(f"{output} is a folder with other files in it. Choose another path.")
        if isinstance(output, LocalLocation):
            if not (output.path.is_file() or output.is_dir()):
                raise InputError(f"{output} is not a regular file. Choose another path.")
            # Two spellings of one name, where the file system ignores letter case.
            if any(isinstance(s, LocalLocation) and output.path.samefile(s.path) for s in inputs):
                raise InputError(f"{output} is the input. Choose another path.")
        if not overwrite:
            raise InputError(f"{output} exists already. Pass --overwrite to replace it.")


def _overlap(one: Location, other: Location) -> bool:
    short, long = sorted((each.address().rstrip("/") + "/" for each in (one, other)), key=len)
    return long.startswith(short)


def _holds_only_parts(folder: Location) -> bool:
    return all(
        not child.is_dir() and child.name.lstrip(".").startswith(("part-", "_SUCCESS"))
        for child in folder.children()
    )
