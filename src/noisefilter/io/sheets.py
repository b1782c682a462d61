"""Review sheets: written for a spreadsheet program, and read as people save them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisefilter.display import shorten
from noisefilter.errors import InputError
from noisefilter.io.arrays import as_text, is_number
from noisefilter.io.columns import plain
from noisefilter.io.formats import output_format, parquet, xlsx
from noisefilter.io.formats.base import BYTE_ORDER_MARK, RecordFormat, is_gzipped
from noisefilter.io.formats.delimited import Delimited
from noisefilter.io.formats.jsonl import JsonLines
from noisefilter.io.formats.xlsx_cells import Cell, from_column
from noisefilter.io.local import LocalBackend
from noisefilter.io.options import ReadOptions
from noisefilter.names import CHECKED_LABEL, ROW_KEY

_FORMULA = r"'*\s*[-+=@]"  # how text starts that a spreadsheet would compute
_LONGEST_TEXT = 4_000
_WIDEST_COLUMN = 60


def sheet_format(name: str) -> RecordFormat | None:
    """The format that a sheet's name asks for, None being Parquet."""
    target = output_format(name)
    if not isinstance(target, xlsx.Xlsx | Delimited | JsonLines | None):
        raise InputError("Write the sheet as .xlsx, .csv, .tsv, .jsonl or .parquet.")
    if isinstance(target, xlsx.Xlsx):
        xlsx.check_installed()
    return target


def write_sheet(sheet: pd.DataFrame, classes: Sequence[Any], name: str, draft: Path) -> None:
    """Write what `Result.to_review` gave, in the format of `name`."""
    table = pa.table({str(column): _from_pandas(cells) for column, cells in sheet.items()})
    target = sheet_format(name)
    if target is None:
        parquet.write([table], draft)
        return
    if isinstance(target, xlsx.Xlsx):
        _write_workbook(table, as_text(pa.array(classes)).to_pylist(), draft)
        return
    if isinstance(target, Delimited):
        names = _without_formulas(pa.array(table.column_names)).to_pylist()
        table = pa.table(list(map(_without_formulas, table.columns)), names)
    target, records = target.describing(table.schema, CHECKED_LABEL, dict), target.render(table)
    is_ascii = target.header.isascii() and pc.all(pc.string_is_ascii(records)).as_py()
    if target.header and not is_ascii:  # Excel needs the mark to read UTF-8
        target = replace(target, header=BYTE_ORDER_MARK + target.header)
    target.save([records], draft, compressed=is_gzipped(name))


def _from_pandas(cells: pd.Series) -> pa.Array:
    try:
        column = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        column = pa.array(cells.map(str, na_action="ignore"), from_pandas=True)
    return column.cast(pa.string()) if pa.types.is_null(column.type) else column


def _without_formulas(column: pa.Array) -> pa.Array:
    """CSV cannot say that a cell is text, but an apostrophe before it keeps it from being run."""
    if is_number(column.type):
        return column
    return pc.replace_substring_regex(as_text(column), f"^{_FORMULA}", r"'\0", max_replacements=1)


def _write_workbook(table: pa.Table, classes: list[str], path: Path) -> None:
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    if table.num_columns > xlsx.MOST_COLUMNS:
        raise InputError(f".xlsx holds {xlsx.MOST_COLUMNS:,} columns. Write the sheet as .csv.")
    columns = {name: list(map(_cut, from_column(table[name]))) for name in table.column_names}
    columns[CHECKED_LABEL] = [Cell("")] * len(table)  # as text, so that a typed 007 stays 007
    with xlsx.new_workbook(path) as book:
        sheet, choices = book.create_sheet("Review"), book.create_sheet("Classes")
        sheet.freeze_panes, choices.sheet_state = "A2", "hidden"
        for position, (name, cells) in enumerate(columns.items(), 1):
            longest = max(len(cell.text) for cell in [Cell(name), *cells] if cell)
            width = min(longest + 2, _WIDEST_COLUMN)
            sheet.column_dimensions[get_column_letter(position)].width = width
        # A list in the rule itself could hold neither commas nor more than 255 characters.
        drop_down = DataValidation("list", f"Classes!$A$1:$A${len(classes)}", allow_blank=True)
        letter = get_column_letter(table.column_names.index(CHECKED_LABEL) + 1)
        drop_down.add(f"{letter}2:{letter}{max(len(table), 1) + 1}")
        sheet.data_validations.append(drop_down)
        xlsx.fill(sheet, [list(map(Cell, columns)), *zip(*columns.values(), strict=True)])
        xlsx.fill(choices, ([Cell(label)] for label in classes))


def _cut(cell: Cell | None) -> Cell | None:
    is_long = cell and len(cell.text) > _LONGEST_TEXT
    return Cell(shorten(cell.text, _LONGEST_TEXT)) if cell and is_long else cell


def read_sheet(path: str) -> pd.DataFrame:
    """A sheet's cells as they were typed, under the row numbers that a spreadsheet shows."""
    if not Path(path).exists():
        raise InputError(f"There is no sheet {path}.")
    try:
        with ExitStack() as stack:
            form = LocalBackend(path, stack).detect(ReadOptions(label=CHECKED_LABEL))
        sheet = _read_records(Path(path), form) if form else parquet.read(Path(path)).to_pandas()
    except InputError as error:
        is_undecoded = isinstance(error.__context__, UnicodeError)
        cause = "Save it as .xlsx or as 'CSV UTF-8'." if is_undecoded else error
        raise InputError(f"The sheet {path} cannot be read. {cause}") from None
    ours = {name: name for name in (CHECKED_LABEL, ROW_KEY) if name not in sheet}
    return sheet.rename(columns=lambda name: ours.get(plain(name), name)).rename_axis(path)


def _read_records(path: Path, form: RecordFormat) -> pd.DataFrame:
    skipped, records, numbers = Counter[str](), [], list[int]()
    for record in form.load(path, skipped):
        records.append(record)
        numbers.append(bool(form.header) + skipped.total() + len(records))
    chunk = pa.array(records, pa.string())
    cells = form.settled(lambda look: [look(chunk)]).cells(chunk)
    if isinstance(form, Delimited):
        unescaped = [pc.replace_substring_regex(c, f"^'({_FORMULA})", r"\1") for c in cells.columns]
        cells = pa.table(unescaped, cells.column_names)
    for position in range(getattr(form, "first_column", 0)):  # so that errors name the right cell
        cells = cells.add_column(position, f"__{position}__", pa.nulls(len(cells)))
    return cells.to_pandas(integer_object_nulls=True).set_axis(numbers)
