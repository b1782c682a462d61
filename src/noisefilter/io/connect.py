"""URIs that only a Spark Connect server can reach. It reads and writes, but cannot move a file."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NoReturn

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from noisefilter.errors import InputError
from noisefilter.io.locations import as_pattern

_MOST_HEAD_LINES = 20_000


@dataclass(frozen=True)
class ServerLocation:
    """A `Location` that is known only through Spark's readers."""

    can_move: ClassVar[bool] = False
    spark: SparkSession
    uri: str
    listing: dict[str, int] | None = None
    """The sizes of the files at or under it, by URI, where a parent has listed them."""

    @classmethod
    def of(cls, spark: SparkSession, uri: str) -> ServerLocation:
        """Spelt as Spark spells it."""
        return cls(spark, uri.replace(":///", ":/", 1).rstrip("/"))

    def __str__(self) -> str:
        return self.uri

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    def address(self) -> str:
        return self.uri

    def _load(self) -> DataFrame:
        return self.spark.read.load(as_pattern(self), "binaryFile", recursiveFileLookup=True)

    @cached_property
    def _sizes(self) -> dict[str, int]:
        if self.listing is not None:
            return self.listing
        files = self._load().select("path", "length").collect() if self.exists() else []
        return {file["path"]: file["length"] for file in files}

    def exists(self) -> bool:
        try:
            return bool(self.listing or self._load().columns)
        except PySparkException as error:
            if "PATH_NOT_FOUND" in str(error):
                return False
            raise PermissionError(f"The server cannot look at {self}: {error!s:.300}") from None

    def is_dir(self) -> bool:
        return any(uri != self.uri for uri in self._sizes)

    def size(self) -> int:
        return sum(self._sizes.values())

    def head(self, n_bytes: int) -> bytes:
        lines = self.spark.read.text(as_pattern(self), lineSep="\n")
        starts = lines.selectExpr(f"substring(binary(value), 1, {n_bytes})")
        head = bytearray()
        for (line,) in starts.limit(min(n_bytes, _MOST_HEAD_LINES)).toLocalIterator():
            head += line + b"\n"
            if len(head) >= n_bytes:
                break
        return bytes(head[:n_bytes])

    def parent(self) -> ServerLocation | None:
        above = self.uri.rpartition("/")[0]
        return None if re.fullmatch(r"[^/]*/?", above) else ServerLocation(self.spark, above)

    def child(self, name: str) -> ServerLocation:
        return ServerLocation(self.spark, f"{self.uri}/{name}")

    def children(self) -> list[ServerLocation]:
        by_name: dict[str, dict[str, int]] = {}
        for uri, size in self._sizes.items():
            if not uri.startswith(self.uri + "/"):
                raise InputError(f"The server lists {self} as {uri}. Give the URI in that form.")
            by_name.setdefault(uri[len(self.uri) + 1 :].partition("/")[0], {})[uri] = size
        return [replace(self.child(name), listing=sizes) for name, sizes in by_name.items()]

    def _refuse(self, *others: object) -> NoReturn:
        raise InputError(f"Spark Connect cannot move or delete {self}.")

    make_folder = move_to = back_up_to = remove = _refuse
