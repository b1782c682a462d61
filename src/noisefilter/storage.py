"""The model file: a zip of NumPy arrays, and a JSON manifest that says how they fit together.

Nothing is pickled, and only classes marked `@stored` are ever built. Their tags and field names
are part of the format: renaming one needs a new version and a migration.
"""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from noisefilter.arrow_bytes import from_bytes, to_bytes
from noisefilter.errors import InputError

FORMAT, VERSION = "noisefilter model", 2
MANIFEST = "manifest.json"

Stored = TypeVar("Stored", bound=type)
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[Stored], Stored]:
    """Let a dataclass be saved, under a tag that stays when the class is renamed."""

    def register(kind: Stored) -> Stored:
        _CLASSES[tag], _TAGS[kind] = kind, tag
        return kind

    return register


def write(path: str | os.PathLike[str], content: Any) -> None:
    arrays: list[np.ndarray] = []
    manifest = {"format": FORMAT, "version": VERSION, "content": _describe(content, arrays)}
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"Cannot save to {target}: there is no folder {target.parent}.")
    # A zip is written with seeks, which some mounted stores refuse, so it is built elsewhere.
    with (
        TemporaryFile() as built,
        TemporaryDirectory(dir=target.parent, prefix=".saving-") as folder,
    ):
        with zipfile.ZipFile(built, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(MANIFEST, json.dumps(manifest))
            for number, array in enumerate(arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        built.seek(0)
        with (draft := Path(folder) / "model").open("wb") as file:
            shutil.copyfileobj(built, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def read(path: str | os.PathLike[str]) -> Any:
    damage = zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, TypeError
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if spoilt := archive.testzip():
                raise zipfile.BadZipFile(f"the checksum of {spoilt} is wrong")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] == FORMAT and manifest["version"] in (1, VERSION):
                content = manifest["content"]
                current = _from_version_1(content) if manifest["version"] == 1 else content
                return _rebuild(current, archive)
        except (*damage, ValueError) as error:
            raise InputError(f"{path} is damaged, or is not a noisefilter model: {error}") from None
    raise InputError(
        f"{path} is version {manifest['version']} of the format {manifest['format']!r}, and this "
        f"release reads up to version {VERSION} of {FORMAT!r}. Upgrade noisefilter."
    )


def _from_version_1(described: Any) -> Any:
    """Version 1 had one class for all features, with the fields of every kind."""
    match described:
        case list():
            return list(map(_from_version_1, described))
        case {"class": "Feature", "fields": fields}:
            own = {"number": ["origin"], "category": ["categories"]}.get(fields["kind"], [])
            return {
                "class": fields["kind"],
                "fields": {k: fields[k] for k in ["name", "width", *own]},
            }
        case {"class": "FeatureEncoder", "fields": {"features": features, "sparse": sparse}}:
            fields = {"features": _from_version_1(features), "sparse_vectors": sparse}
            return {"class": "FeatureEncoder", "fields": fields}
        case dict():
            return {key: _from_version_1(value) for key, value in described.items()}
    return described


def _describe(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_describe(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, pa.Array):
        packed = np.frombuffer(to_bytes(pa.record_batch([value], ["values"])), np.uint8)
        return {"arrow": _describe(packed, arrays)}
    if hasattr(value, "indptr"):
        return {
            "sparse": _describe([value.data, value.indices, value.indptr, *value.shape], arrays)
        }
    if dataclasses.is_dataclass(value) and type(value) in _TAGS:
        fields = {
            f.name: _describe(getattr(value, f.name), arrays) for f in dataclasses.fields(value)
        }
        return {"class": _TAGS[type(value)], "fields": fields}
    raise InputError(
        "A scikit-learn classifier, or a learner of your own, cannot be saved without pickle. Use "
        "one of noisefilter's learners, or pickle it yourself."
    )


def _rebuild(described: Any, archive: zipfile.ZipFile) -> Any:
    match described:
        case list():
            return [_rebuild(item, archive) for item in described]
        case {"array": number}:
            with archive.open(f"{number}.npy") as member:
                return np.load(member, allow_pickle=False)
        case {"arrow": packed}:
            return from_bytes(_rebuild(packed, archive).tobytes())[0]
        case {"sparse": parts}:
            from scipy.sparse import csr_array

            *contents, n_rows, n_columns = _rebuild(parts, archive)
            return csr_array(tuple(contents), shape=(n_rows, n_columns))
        case {"class": name, "fields": fields}:
            values = {key: _rebuild(field, archive) for key, field in fields.items()}
            return _CLASSES[name](**values)
    return described
