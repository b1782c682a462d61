"""CSV, TSV and their relatives."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from noisefilter.errors import InputError
from noisefilter.io.formats.text import TextFormat, as_bytes, as_text, excerpt

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True, kw_only=True)
class Delimited(TextFormat):
    names: tuple[str, ...] = ()
    separator: str = ","
    quote: str = '"'
    escape: str | None = None
    null: str = ""

    def records(self, lines: Iterable[str]) -> Iterator[str]:
        quote, blank = self.quote, f" \t{self.separator}"
        # Whole cells, then one whose quote is still open at the end of the line.
        quoted = ' *"(?:[^"]|"")*+'
        cell = rf'(?:{quoted}"|(?! *"))[^{re.escape(self.separator)}]*+'
        runs_on = re.compile(rf"(?:{cell}{re.escape(self.separator)})*+{quoted}")
        lines = iter(lines)
        for line in lines:
            record = line.rstrip("\r\n")
            if record in self.skipped or not record.strip(blank):
                continue
            if quote == '"' and quote in line and line.count(quote) % 2 and runs_on.fullmatch(line):
                record = _finish_record(line, lines)
            yield record

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.separator == " ":
            lines = (line.strip() for line in lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
        )

    def cells(self, records: pa.Array) -> pa.Table:
        """Every cell as a string. Arrow is far faster than `csv`, but knows no padded quotes."""
        if self.separator == " ":
            records = pc.ascii_trim_whitespace(records)
        text = as_bytes(records)
        padded = f"(^|{re.escape(self.separator)}) +{self.quote}"
        has_quotes = self.quote.encode() in text.to_pybytes()
        if has_quotes and _any_match(records, padded):
            return self._cells_one_by_one(records)
        try:
            cells = pyarrow.csv.read_csv(
                text,
                pyarrow.csv.ReadOptions(
                    column_names=self.names, block_size=text.size + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=has_quotes and self.quote,
                    escape_char=self.escape or False,
                    newlines_in_values=has_quotes,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(self.names, pa.string())
                ),
            )
        except pa.ArrowInvalid:  # columns lined up with spaces, or a row to be named in an error
            return self._cells_one_by_one(records)
        return cells if len(cells) == len(records) else self._cells_one_by_one(records)

    def _cells_one_by_one(self, records: pa.Array) -> pa.Table:
        rows = []
        for record in records.to_pylist():
            row = next(self.split([record]), [])
            if len(row) != len(self.names):
                raise InputError(
                    f"The row {excerpt(record)} has {len(row)} cells where the table has "
                    f"{len(self.names)}, separated by {self.separator!r}. Correct or delete it."
                )
            rows.append(row)
        columns = zip(*rows, strict=True) if rows else [()] * len(self.names)
        return pa.table([pa.array(column, pa.string()) for column in columns], list(self.names))

    def render(self, cells: pa.Table) -> pa.Array:
        return pc.binary_join_element_wise(*map(self._quoted, cells.columns), self.separator)

    def _quoted(self, column: pa.Array) -> pa.Array:
        text = as_text(column)
        if not pa.types.is_primitive(column.type) or pa.types.is_temporal(column.type):
            text = pc.if_else(self._needs_quotes(text), self._in_quotes(text), text)
        return text.fill_null(self.null)

    def _needs_quotes(self, text: pa.Array) -> pa.Array:
        return pc.match_substring_regex(text, f'[{re.escape(self.separator)}"\r\n]')

    def _in_quotes(self, text: pa.Array) -> pa.Array:
        return pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")

    def header_line(self) -> str:
        return self.separator.join(self._quoted(pa.array(self.names)).to_pylist())


def _finish_record(first: str, lines: Iterator[str]) -> str:
    """Join the lines of a record that has a line break inside quotes."""
    parts = [first]
    for line in lines:
        parts.append(line)
        if line.count('"') % 2:
            return "".join(parts).rstrip("\r\n")
    raise InputError(f"The row {excerpt(first.rstrip())} opens a quote that is never closed.")


def _any_match(records: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(records, pattern)).as_py())
