"""Weka's ARFF and KEEL's .dat: comma-separated rows under `@attribute` lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.display import shorten
from noisefilter.errors import InputError
from noisefilter.io.arrays import as_text, is_number, with_column
from noisefilter.io.cell_types import parse_times
from noisefilter.io.columns import unique_names
from noisefilter.io.formats.base import Distinct, RecordFormat, Scan
from noisefilter.io.formats.delimited import read_cells

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_WEIGHT = r"(?:[\s,]*+\{\s*+(?P<weight>[-+.\deE]++)\s*+\})"
_END = re.compile(rf"{_WEIGHT}?\s*+(?:%.*)?")
_CELL = re.compile(rf"\s*+({_QUOTED}(?=\s*+,)|[^,]*+)\s*+,")
_SPACED_CELL = re.compile(rf"\s*+({_QUOTED}|[^\s,%]++)\s")
# A percent sign starts a comment, unless it ends a number that ends the line.
_LAST_CELL = re.compile(rf"\s*+({_QUOTED}(?=\s*+(?:[,%{{]|$))|[^,%{{]*+(?:(?<=\d)%(?=\s*+$))?)")
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_KEEL_LIST = re.compile(r"\s*@(input|output)s?\s+([^%]*).*", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_TIME = {"yyyy": "%Y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "'": ""}


@dataclass(frozen=True, kw_only=True)
class Arff(RecordFormat):
    """A row may end in a weight, which becomes a column that is no feature, and in a comment."""

    names: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    """As declared."""
    weight_column: str | None = None
    is_keel: bool = False

    @classmethod
    def from_head(cls, lines: list[str], newline: str) -> Arff:
        """The format of a file that starts with these lines."""
        lines = [line.rstrip("\r\n") for line in lines]
        end = next((i for i, line in enumerate(lines) if re.match(r"(?i)\s*@data\b", line)), None)
        if end is None:
            raise InputError("The input starts like an ARFF or KEEL file, but has no @data line.")
        header = lines[: end + 1]
        attributes = [found for found in map(_ATTRIBUTE.match, header) if found]
        names = unique_names([_value(found[1]) or "" for found in attributes])
        types = tuple(found[2] for found in attributes)
        if not names or any(declared.lower().startswith("relational") for declared in types):
            raise InputError("An ARFF file needs @attribute lines, of which none is relational.")
        keel = {
            found[1].lower(): [_value(name) for name in re.findall(rf"{_QUOTED}|[^,]+", found[2])]
            for found in map(_KEEL_LIST.fullmatch, header)
            if found
        }
        inputs, outputs = keel.get("input", []), keel.get("output", [])
        are_inputs_known = bool(inputs) and set(inputs) <= set(names)
        return cls(
            header=newline.join(header),
            names=names,
            types=types,
            default_label=", ".join(filter(None, outputs)) or "last",
            not_features=tuple(name for name in names if are_inputs_known and name not in inputs),
            declared_text=frozenset(
                name
                for name, declared in zip(names, types, strict=True)
                if declared.lower().startswith(("{", "string"))
            ),
        )

    def why_skipped(self, line: str) -> str | None:
        """Comments are no rows, nor is a header that stands again where files were joined."""
        if line.lstrip().startswith("%"):
            return "comment"
        return super().why_skipped(line) or ("repeated header" if line in self._header else None)

    @cached_property
    def _header(self) -> frozenset[str]:
        return frozenset(self.header_lines)

    def settled(self, scan: Scan) -> Self:
        """With a column for the weights, if any row has one."""

        def has_weights(records: pa.Array) -> bool:
            likely = records.filter(pc.match_substring(records, "{")).to_pylist()
            return any(self._spans(record)[1] for record in likely)

        if not any(scan(has_weights)):
            return self
        name = unique_names([*self.names, "weight"])[-1]
        extra, not_features = (*self.extra_columns, name), (*self.not_features, name)
        return replace(self, weight_column=name, extra_columns=extra, not_features=not_features)

    def cells(self, records: pa.Array) -> pa.Table:
        """Strings, with declared numbers and dates in a spelling that cannot be mistaken."""
        names = [*self.names, *filter(None, [self.weight_column])]
        bare = pc.replace_substring(pc.ascii_trim_whitespace(records), ", ", ",")
        cell = r"""[^\pZ\pC,'"%{<]+"""
        standard = pc.match_substring_regex(
            bare, "^$" if self.weight_column else f"^{cell}(,{cell})*$"
        )
        cells = read_cells(
            pc.if_else(standard, bare, records), standard, names, ",", self._row, "?"
        )
        for name, declared in zip(self.names, self.types, strict=True):
            if declared.lower().startswith(("numeric", "real", "integer")):
                if pc.any(pc.match_substring_regex(cells[name], r"^(\+|0\d)")).as_py():
                    digits = pc.replace_substring_regex(cells[name], r"^\+?0*(\d)", r"\1")
                    cells = with_column(cells, name, digits)
            elif found := re.match(rf"(?i)date\s+({_QUOTED}|\S+)", declared):
                with suppress(ValueError):  # other patterns are told from the cells, as in CSV
                    spelling = _strptime_spelling(_value(found[1]) or "")
                    cells = with_column(cells, name, as_text(parse_times(cells[name], spelling)))
        return cells

    def _row(self, record: str) -> list[str | None]:
        spans, weight = self._spans(record)
        row = [_value(record[start:end]) for start, end in spans]
        return [*row, weight or "1"] if self.weight_column else row

    def _spans(self, record: str) -> tuple[list[tuple[int, int]], str | None]:
        """Where each value lies in a record, and the record's weight."""
        if record.lstrip().startswith("{"):
            raise InputError("Sparse ARFF cannot be read. Save it dense, or as LIBSVM.")
        for separated in (_CELL, _SPACED_CELL):
            spans, at = [], 0
            for pattern in [separated] * (len(self.names) - 1) + [_LAST_CELL]:
                if not (found := pattern.match(record, at)):
                    break
                spans.append((found.start(1), found.start(1) + len(found[1].rstrip())))
                at = found.end()
            else:
                if end := _END.fullmatch(record, at):
                    return spans, end["weight"]
        raise InputError(
            f"The row {shorten(record)!r} does not have the {len(self.names)} values that the "
            "header declares. Correct or delete it."
        )

    def describing(self, schema: pa.Schema, label: str, distinct: Distinct) -> Self:
        """With an attribute for each column. KEEL's header names the label too."""
        outputs = [f"@outputs {_listed([label])}"] if self.is_keel else []
        lines = ["@relation data", *_attributes(schema, distinct()), *outputs, "@data"]
        return replace(self, header="\n".join(lines))

    def widened(self, added: pa.Schema, distinct: Distinct) -> Self:
        """With more attributes below the file's own, and the rest of the header as it was."""
        lines = self.header.split(self.newline)
        last = max(i for i, line in enumerate(lines) if _ATTRIBUTE.match(line.lstrip("\ufeff")))
        lines[last + 1 : last + 1] = _attributes(added, distinct())
        names, types = (*self.names, *added.names), self.types + ("",) * len(added)
        return replace(self, header=self.newline.join(lines), names=names, types=types)

    def render(self, cells: pa.Table) -> pa.Array:
        """Values are quoted and escaped as Weka does it."""
        return pc.binary_join_element_wise(*map(_quoted, cells.columns), ",")

    def relabel(self, records: pa.Array, column: str, labels: pa.Array) -> pa.Array:
        """Weights and comments stay."""
        at, edited = self.names.index(column), []
        for record, label in zip(records.to_pylist(), _quoted(labels).to_pylist(), strict=True):
            start, end = self._spans(record)[0][at]
            edited.append(record[:start] + label + record[end:])
        return pa.array(edited, pa.string())

    def append(self, records: pa.Array, added: pa.Table) -> pa.Array:
        """The new values go before any weight or comment."""
        edited = []
        for record, more in zip(records.to_pylist(), self.render(added).to_pylist(), strict=True):
            spans, _ = self._spans(record)
            values = [record[start:end] for start, end in spans]
            edited.append(",".join([*values, more]) + record[spans[-1][1] :])
        return pa.array(edited, pa.string())


def _value(written: str) -> str | None:
    written = written.strip()
    if not re.fullmatch(_QUOTED, written):
        return None if written in ("", "?", "<null>") else written

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) == 1:
            return _ESCAPES.get(code, code if code in "\\'\"%" else escape[0])
        return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))

    text = re.sub(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)", character, written[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # Java's pairs


def _quoted(column: pa.Array) -> pa.Array:
    text = as_text(column)
    if not is_number(column.type):
        escaped = pc.replace_substring_regex(text, r"""['"\\]""", r"\\\0")
        for letter, character in _ESCAPES.items():
            escaped = pc.replace_substring(escaped, character, "\\" + letter)
        special = r"""^(\?|<null>|)$|^@|[\pZ\pC,'"%{}\\]"""
        in_quotes = pc.binary_join_element_wise("'", escaped, "'", "")
        text = pc.if_else(pc.match_substring_regex(text, special), in_quotes, text)
    elif pa.types.is_floating(column.type):
        text = pc.if_else(pc.is_nan(column), None, pc.replace_substring(text, "inf", "Infinity"))
    return text.fill_null("?")


def _listed(values: Sequence[str]) -> str:
    return ",".join(_quoted(pa.array(values, pa.string())).to_pylist())


def _attributes(schema: pa.Schema, categories: dict[str, list[str]]) -> list[str]:
    def declared(field: pa.Field) -> str:
        if pa.types.is_date32(field.type):
            return "date yyyy-MM-dd"
        if categories.get(field.name):
            return "{" + _listed(categories[field.name]) + "}"
        return "numeric" if is_number(field.type) else "string"

    return [f"@attribute {_listed([field.name])} {declared(field)}" for field in schema]


def _strptime_spelling(java: str) -> str:
    return re.sub("|".join(_JAVA_TIME), lambda found: _JAVA_TIME[found[0]], java)
