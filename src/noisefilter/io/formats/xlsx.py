"""Excel's workbooks, through openpyxl. A record is a row's cells as JSON."""

from __future__ import annotations

import json
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import pyarrow as pa

from noisefilter.display import listed
from noisefilter.errors import InputError
from noisefilter.io.columns import plain, unique_names
from noisefilter.io.formats.base import Distinct, RecordFormat, Scan, Skipped
from noisefilter.io.formats.layout import N_ROWS, find_table, fits_in
from noisefilter.io.formats.xlsx_cells import Cell, from_column, from_sheet, to_sheet
from noisefilter.io.options import ReadOptions

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
Row = Sequence[Cell | None]


def is_workbook(head: bytes) -> bool:
    """Whether a file starts as a zip archive does."""
    return head.startswith(b"PK\x03\x04")


@dataclass(frozen=True, kw_only=True)
class Xlsx(RecordFormat):
    """One sheet. Formulas are read as the values that they last showed."""

    has_types = True

    sheet: str = "Sheet1"
    names: tuple[str, ...] = ()
    first_column: int = 0
    repeated_header: str | None = None

    @classmethod
    def of(cls, path: Path, options: ReadOptions) -> Xlsx:
        """The layout of the sheet that `options` names, or else of the first with the label."""
        with _workbook(path) as book:
            visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
            titles = [sheet.title for sheet in book.worksheets]
        wanted = [title for title in titles if plain(title) == plain(options.sheet or "")]
        if options.sheet and not wanted:
            raise InputError(f"There is no sheet {options.sheet!r}, only {listed(titles)}.")
        layouts = []
        for title in wanted or visible:
            with closing(_rows(path, title)) as rows:
                if head := list(islice(((at, row) for at, row in enumerate(rows) if row), N_ROWS)):
                    layouts.append(cls(sheet=title)._laid_out(head, options))
        if not layouts:
            raise InputError("The input is empty.")
        label = plain(options.label or cls.default_label)
        found = next((each for each in layouts if label in map(plain, each.names)), layouts[0])
        others = [each.sheet for each in layouts if each is not found]
        note = f"Only the sheet {found.sheet!r} was read; --sheet picks one of {listed(others)}."
        return replace(found, notes=(note,) if others else ())

    def _laid_out(self, head: list[tuple[int, Row]], options: ReadOptions) -> Self:
        texts = [[cell.text if cell else "" for cell in row] for _, row in head]
        first = min(next(j for j, text in enumerate(row) if text) for row in texts)
        width = max(map(len, texts))
        texts = [(row + [""] * width)[first:width] for row in texts]
        filled = [j for j, column in enumerate(zip(*texts, strict=True)) if any(column)]
        shown = [[row[j] for j in filled] for row in texts]
        start, has_header = find_table(shown, len(filled), options)
        header = _record(head[start][1][first:]) if has_header else ""
        is_ambiguous = not has_header or fits_in(shown[start], shown[start + 1 :])
        return replace(
            self,
            first_column=first,
            header=header,
            n_title_lines=head[start][0],
            names=tuple(texts[start]) if has_header else (),
            repeated_header=None if is_ambiguous else header,
        )

    def load(self, path: Path, skipped: Skipped) -> Iterator[str]:
        """The rows of the sheet."""

        def line(row: Row) -> str:
            if any(row[: self.first_column]):
                raise InputError(f"A cell of the sheet {self.sheet!r} lies left of the table.")
            return _record(row[self.first_column :]) if row else ""

        return self.records(self.below_header(map(line, _rows(path, self.sheet)), skipped), skipped)

    def why_skipped(self, line: str) -> str | None:
        """A header that stands again is no row."""
        return "repeated header" if line == self.repeated_header else super().why_skipped(line)

    def settled(self, scan: Scan) -> Self:
        """With the width of the widest row, and the columns that hold only text."""

        def cell_types(records: pa.Array) -> set[tuple[int, str]]:
            rows = map(_row, records.to_pylist())
            return {(j, cell.type) for row in rows for j, cell in enumerate(row) if cell}

        found = set().union(*scan(cell_types))
        width = max(len(self.names), *(j + 1 for j, _ in found))
        names = unique_names([*self.names, *[""] * width][:width])
        typed = {names[j] for j, cell_type in found if cell_type != "text"}
        return replace(self, names=names, stored_as_text=frozenset(names) - typed)

    def cells(self, records: pa.Array) -> pa.Table:
        """Every cell as a string, or as null if it is empty."""
        columns = zip_longest(self.names, *map(json.loads, records.to_pylist()))
        return pa.table(
            {name: pa.array([c and c[0] for c in cells], pa.string()) for name, *cells in columns}
        )

    def describing(self, schema: pa.Schema, label: str, distinct: Distinct) -> Self:
        """With a row of the columns' names."""
        return replace(self, names=()).widened(schema, distinct)

    def widened(self, added: pa.Schema, distinct: Distinct) -> Self:
        """With the new names after the sheet's own."""
        check_installed()
        names = (*self.names, *added.names)
        if len(names) > MOST_COLUMNS:
            raise InputError(f".xlsx holds {MOST_COLUMNS:,} columns. Write .parquet or .csv.")
        own = _row(self.header) if self.header else []
        header = [*own, *map(Cell, names[len(own) :])]
        return replace(self, names=names, header=_record(header))

    def render(self, cells: pa.Table) -> pa.Array:
        """Numbers, dates and booleans keep their types where Excel holds them exactly."""
        return pa.array(
            map(_record, zip(*map(from_column, cells.columns), strict=True)), pa.string()
        )

    def relabel(self, records: pa.Array, column: str, labels: pa.Array) -> pa.Array:
        """The other cells keep their types and number formats."""
        rows, at = self._padded_rows(records), self.names.index(column)
        for row, label in zip(rows, from_column(labels), strict=True):
            row[at] = label
        return pa.array(map(_record, rows), pa.string())

    def append(self, records: pa.Array, added: pa.Table) -> pa.Array:
        """The rows' own cells keep their types and number formats."""
        rows = zip(self._padded_rows(records), *map(from_column, added.columns), strict=True)
        return pa.array((_record([*own, *more]) for own, *more in rows), pa.string())

    def _padded_rows(self, records: pa.Array) -> list[list[Cell | None]]:
        rows = map(_row, records.to_pylist())
        return [row + [None] * (len(self.names) - len(row)) for row in rows]

    def save(self, chunks: Iterable[pa.Array], path: Path, *, compressed: bool = False) -> None:
        """Write a workbook of one sheet."""
        records = (record for chunk in chunks for record in chunk.to_pylist())
        with new_workbook(path) as book:
            rows = map(_row, chain(filter(None, [self.header]), records))
            fill(book.create_sheet(self.sheet), rows)


def check_installed() -> None:
    """Say how to get openpyxl, if it is missing."""
    if not find_spec("openpyxl"):
        raise InputError(".xlsx needs openpyxl: pip install 'noisefilter[xlsx]'.")


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """An empty workbook, which is saved at the end of the block."""
    check_installed()
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    try:
        yield book
    except BaseException:
        for sheet in book.worksheets:
            sheet.close()
        raise
    book.save(path)


def fill(sheet: Any, rows: Iterable[Row]) -> None:
    """Add rows to a sheet of a new workbook."""
    for n_rows, row in enumerate(rows, 1):
        if n_rows > MOST_ROWS:
            raise InputError(f".xlsx holds {MOST_ROWS:,} rows. Write .parquet or .csv instead.")
        sheet.append([cell and to_sheet(cell, sheet) for cell in row])


@contextmanager
def _workbook(path: Path, *, values: bool = False) -> Iterator[Any]:
    check_installed()
    from openpyxl import load_workbook

    # Given a file and not its path, openpyxl does not mind what the name ends in.
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it does not keep
        try:
            yield load_workbook(file, read_only=True, data_only=values, keep_links=False)
        except InputError:
            raise
        except (BadZipFile, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"{path.name} is not a whole .xlsx workbook: {error}") from None


def _sheet_rows(path: Path, title: str, *, values: bool) -> Generator[Any]:
    with _workbook(path, values=values) as book:
        book[title].reset_dimensions()  # some programs state them wrongly
        yield from book[title].iter_rows()


def _rows(path: Path, title: str) -> Generator[Row]:
    """Each row without its last empty cells. A formula that was never computed is text."""
    with (
        closing(_sheet_rows(path, title, values=False)) as written,
        closing(_sheet_rows(path, title, values=True)) as computed,
    ):
        n_computed = 0
        for at, cells in enumerate(written):
            if any(cell.data_type == "f" for cell in cells):
                results, n_computed = next(islice(computed, at - n_computed, None)), at + 1
                cells = map(_value_or_formula, results, cells)
            row = list(map(from_sheet, cells))
            while row and row[-1] is None:
                row.pop()
            yield row if any(cell and cell.text.strip() for cell in row) else []


def _value_or_formula(computed: Any, written: Any) -> Any:
    is_unknown = computed.value is None and computed.data_type == "n"
    return written if is_unknown and isinstance(written.value, str) else computed


def _record(row: Row) -> str:
    return json.dumps(row, separators=(",", ":"))


def _row(record: str) -> list[Cell | None]:
    return [cell and Cell(*cell) for cell in json.loads(record)]
