"""CSV, TSV and their relatives."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from noisefilter.display import shorten
from noisefilter.errors import InputError
from noisefilter.io.arrays import as_bytes, as_text, whole
from noisefilter.io.formats.base import BYTE_ORDER_MARK, Distinct, RecordFormat, Skipped
from noisefilter.io.formats.quoting import Lines, Quoting, are_rows, quoting


@dataclass(frozen=True, kw_only=True)
class Delimited(RecordFormat):
    """Cells between separators. A separator that is a space stands for any run of spaces."""

    names: tuple[str, ...] = ()
    separator: str = ","
    quotes: tuple[str, ...] = ("doubled", "backslash")
    """The styles of `Quoting` to try on a row. Rows are written in the first."""
    repeated_header: str | None = None
    """The header, unless a row could look the same."""

    def records(self, lines: Iterable[str], skipped: Skipped) -> Iterator[str]:
        """Rows, of which one may span lines inside its quotes."""
        lines, blank = Lines(lines), f" \t{self.separator}"
        for line in lines:
            record = line.rstrip("\r\n")
            if not record.strip(blank):
                skipped["empty"] += 1
            elif record.removeprefix(BYTE_ORDER_MARK) == self.repeated_header:
                skipped["repeated header"] += 1
            elif '"' in line and (line.count('"') % 2 or '\\"' in line):
                yield self._record_from(line, lines)
            else:
                yield record

    def _record_from(self, first: str, lines: Lines) -> str:
        width, line = len(self.names) or None, first.rstrip("\r\n")
        for style in self.quotings:
            if style.reads(line, width):
                break
            more = style.lines_to_close(first, lines, width)
            record = "".join([first, *more]).rstrip("\r\n")
            if more and style.reads(record, width):
                is_certain = len(self.quotes) == 1
                if is_certain or not are_rows([first, *more], self.separator, style.split(record)):
                    return record
            lines.put_back(more)
        return line

    @property
    def quotings(self) -> list[Quoting]:
        """The ways to read a row, the likeliest first."""
        return [quoting(style, self.separator) for style in self.quotes]

    def split(self, record: str) -> list[str]:
        """The cells of one record."""
        styles, width = self.quotings, len(self.names) or None
        return next((s for s in styles if s.reads(record, width)), styles[0]).split(record)

    def cells(self, records: pa.Array) -> pa.Table:
        """Every cell as a string, or as null if it is empty."""
        mark = re.escape(self.separator)
        if self.separator == " ":
            records = pc.ascii_trim_whitespace(records)
        inside = {"doubled": '(?:[^"]|"")*', "backslash": r'[^"\\]*'}.get(self.quotes[0])
        bare = rf'[^{mark}"\r\n{BYTE_ORDER_MARK}]' + ("+" if self.separator == " " else "*")
        cell = f'(?:{bare}|"{inside}")' if inside else bare
        text = bytes(as_bytes(records, ""))
        if self.separator == " " or any(odd.encode() in text for odd in f'"\r\n{BYTE_ORDER_MARK}'):
            standard = pc.match_substring_regex(records, f"^{cell}(?:{mark}{cell})*$")
        else:
            standard = pa.repeat(True, len(records))
        return read_cells(records, standard, self.names, self.separator, self._row)

    def _row(self, record: str) -> list[str | None]:
        row = self.split(record)
        if len(row) != len(self.names):
            quotes = " If a quote is an ordinary character here, pass --quotes none."
            raise InputError(
                f"The row {shorten(record)!r} has {len(row)} cells where the table has "
                f"{len(self.names)}, separated by {self.separator!r}. Correct or delete it."
                + (quotes if '"' in record else "")
            )
        return [cell or None for cell in row]

    def describing(self, schema: pa.Schema, label: str, distinct: Distinct) -> Self:
        """With a line of the columns' names."""
        return replace(self, names=tuple(schema.names), header=self._line_of(schema.names))

    def widened(self, added: pa.Schema, distinct: Distinct) -> Self:
        """With the new names after the header, which a file without one gets now."""
        header = self.header or self._line_of(self.names)
        header += self.separator + self._line_of(added.names)
        return replace(self, names=(*self.names, *added.names), header=header)

    def _line_of(self, names: Sequence[str]) -> str:
        return self.separator.join(self._quoted(pa.array(names)).to_pylist())

    def render(self, cells: pa.Table) -> pa.Array:
        """Cells are quoted only where they must be."""
        return pc.binary_join_element_wise(*map(self._quoted, cells.columns), self.separator)

    def _quoted(self, column: pa.Array) -> pa.Array:
        text = as_text(column)
        may_need_quotes = not pa.types.is_primitive(column.type) or self.separator not in ",;\t|"
        if may_need_quotes and self.quotes[0] != "none":
            special, escape = ('"', '""') if self.quotes[0] == "doubled" else (r'["\\]', r"\\\0")
            escaped = pc.replace_substring_regex(text, special, escape)
            needs_quotes = pc.match_substring_regex(text, f'^$|[{re.escape(self.separator)}"\r\n]')
            in_quotes = pc.binary_join_element_wise('"', escaped, '"', "")
            text = pc.if_else(needs_quotes, in_quotes, text)
        return text.fill_null("?" if self.separator == " " else "")


def read_cells(
    records: pa.Array,
    standard: pa.Array,
    names: Sequence[str],
    separator: str,
    split: Callable[[str], Sequence[str | None]],
    null: str = "",
) -> pa.Table:
    """Records that are `standard` CSV are read by Arrow, which is far faster than `split`."""
    is_standard = whole(standard).to_numpy(zero_copy_only=False)
    if not is_standard.any():
        columns = list(zip(*map(split, records.to_pylist()), strict=True)) or [()] * len(names)
        return pa.table([pa.array(column, pa.string()) for column in columns], list(names))
    text = as_bytes(records if is_standard.all() else records.filter(is_standard))
    try:
        cells = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=text.size + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[null],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:  # a row of another width, which `split` names in its error
        return read_cells(records, pa.repeat(False, len(records)), names, separator, split)
    if is_standard.all():
        return cells
    others = records.filter(~is_standard)
    rest = read_cells(others, pa.repeat(False, len(others)), names, separator, split)
    order = np.argsort(np.argsort(~is_standard, kind="stable"))
    return pa.concat_tables([cells, rest]).take(order)
