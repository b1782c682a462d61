"""Paths on any file system that Spark's Hadoop client can reach."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from noisefilter.errors import InputError


@dataclass(frozen=True)
class HadoopLocation:
    """A `Location` behind the driver's JVM."""

    can_move: ClassVar[bool] = True
    jvm: Any
    conf: Any
    path: Any

    @classmethod
    def of(cls, spark: SparkSession, path: str) -> HadoopLocation:
        """A path without a scheme is on Hadoop's default file system."""
        jvm: Any = spark._jvm
        location = cls(jvm, spark._jsc.hadoopConfiguration(), jvm.org.apache.hadoop.fs.Path(path))
        if not location.path.toUri().getScheme() and location._files.getUri().getScheme() == "file":
            # The JVM has a working folder of its own.
            location = location._at(jvm.org.apache.hadoop.fs.Path(str(Path(path).absolute())))
        return location._at(location._files.makeQualified(location.path))

    @property
    def _files(self) -> Any:
        return self.path.getFileSystem(self.conf)

    def _at(self, path: Any) -> HadoopLocation:
        return HadoopLocation(self.jvm, self.conf, path)

    def __str__(self) -> str:
        return self.path.toString()

    @property
    def name(self) -> str:
        return self.path.getName()

    def local_path(self) -> Path | None:
        """The same location without Hadoop, if it is on this machine."""
        uri = self.path.toUri()
        return Path(uri.getPath()) if uri.getScheme() == "file" else None

    def address(self) -> str:
        return str(self)

    def exists(self) -> bool:
        try:
            return self._files.exists(self.path)
        except Py4JJavaError as error:
            cause = error.java_exception.toString()
            if "Access" in cause:
                raise PermissionError(cause) from None
            raise

    def is_dir(self) -> bool:
        return self._files.isDirectory(self.path)

    def children(self) -> list[HadoopLocation]:
        return [self._at(status.getPath()) for status in self._files.listStatus(self.path)]

    def size(self) -> int:
        return self._files.getFileStatus(self.path).getLen()

    def parent(self) -> HadoopLocation | None:
        parent = self.path.getParent()
        return None if parent is None else self._at(parent)

    def make_folder(self) -> None:
        self._files.mkdirs(self.path)

    def child(self, name: str) -> HadoopLocation:
        return self._at(self.jvm.org.apache.hadoop.fs.Path(self.path, name))

    def move_to(self, other: HadoopLocation) -> None:
        if not self._files.rename(self.path, other.path):
            raise InputError(f"The file system refused to move {self} to {other}.")

    def back_up_to(self, other: HadoopLocation) -> None:
        self.move_to(other)

    def remove(self) -> None:
        self._files.delete(self.path, True)

    def head(self, n_bytes: int) -> bytes:
        apache = self.jvm.org.apache
        codec = apache.hadoop.io.compress.CompressionCodecFactory(self.conf).getCodec(self.path)
        stream = self._files.open(self.path)
        try:
            plain = codec.createInputStream(stream) if codec else stream
            bounded = apache.commons.io.input.BoundedInputStream(plain, n_bytes)
            return bytes(apache.commons.io.IOUtils.toByteArray(bounded))
        finally:
            stream.close()
