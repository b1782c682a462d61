"""Weka's ARFF and KEEL's .dat: comma-separated rows under `@attribute` lines."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.errors import InputError
from noisefilter.io.columns import unique_names
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.formats.text import is_number

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(.*)""", re.IGNORECASE)
_KEEL_OUTPUT = re.compile(r"\s*@outputs?\s+(\S+)\s*", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Arff(Delimited):
    quote: str = "'"
    escape: str | None = "\\"
    null: str = "?"

    @classmethod
    def from_head(cls, lines: list[str]) -> Arff:
        lines = [line.rstrip("\r\n") for line in lines]
        end = next((i for i, line in enumerate(lines) if line.strip().lower() == "@data"), None)
        if end is None:
            raise InputError("The input starts like an ARFF or KEEL file, but has no @data line.")
        header = lines[: end + 1]
        attributes = [found for found in map(_ATTRIBUTE.match, header) if found]
        names = unique_names([found[1] or found[2] or found[3] for found in attributes])
        kinds = [found[4].lower() for found in attributes]
        outputs = [found[1] for found in map(_KEEL_OUTPUT.fullmatch, header) if found]
        quote = re.search(r"""(?m)(?:^|,) *(['"])""", "\n".join(chain(lines[end:], kinds)))
        return cls(
            header="\n".join(header),
            skipped=frozenset(header),
            names=names,
            quote=quote[1] if quote else "'",
            default_label=outputs[0] if outputs else "last",
            categorical=tuple(
                name
                for name, kind in zip(names, kinds, strict=True)
                if kind.startswith(("{", "string"))
            ),
        )

    @classmethod
    def describing(cls, schema: pa.Schema, label: str, distinct: Callable[[str], list]) -> Arff:
        arff = cls(names=tuple(schema.names))

        def listed(values: list) -> str:
            return ",".join(arff._quoted(pa.array(values)).to_pylist())

        def kind(field: pa.Field) -> str:
            if is_number(field.type) and field.name != label:
                return "numeric"
            if pa.types.is_nested(field.type):
                return "string"
            return "{" + listed(sorted(v for v in distinct(field.name) if v is not None)) + "}"

        attributes = [f"@attribute {listed([field.name])} {kind(field)}" for field in schema]
        return replace(arff, header="\n".join(["@relation data", *attributes, "@data"]))

    def records(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            record, start = line.rstrip("\r\n"), line.lstrip()[:1]
            if start == "{":
                raise InputError("Sparse ARFF cannot be read. Save it dense, or as LIBSVM.")
            if start not in ("", "%") and record not in self.skipped:
                yield record

    def _needs_quotes(self, text: pa.Array) -> pa.Array:
        return pc.match_substring_regex(pc.ascii_trim_whitespace(text), r"""^$|[\s,'"%{}\\]""")

    def _in_quotes(self, text: pa.Array) -> pa.Array:
        text = pc.replace_substring_regex(text, r"""['"\\]""", r"\\\0")
        text = pc.replace_substring(pc.replace_substring(text, "\n", r"\n"), "\r", r"\r")
        return pc.binary_join_element_wise(self.quote, text, self.quote, "")
