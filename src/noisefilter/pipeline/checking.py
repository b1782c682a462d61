"""From what the user passed as `checked` to the rows that it means."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from noisefilter.containers.base import Container
from noisefilter.data.checks import Round, without_repeats
from noisefilter.data.chunk import Chunk
from noisefilter.data.columns import Roles, is_bookkeeping
from noisefilter.data.finding_checks import find_sheets, read_column
from noisefilter.data.labels import class_numbers
from noisefilter.data.numbering import NumberedRows
from noisefilter.data.row_keys import RowHasher
from noisefilter.data.sheets import ClassNames, read_sheet
from noisefilter.errors import InputError
from noisefilter.names import CHECKED_LABEL, OUR_COLUMNS

if TYPE_CHECKING:
    import pandas as pd


def split_checked(checked: Any) -> tuple[Any, list[pd.DataFrame]]:
    """The column of checked labels, by its name or as an array, and the review sheets."""
    is_list = isinstance(checked, list | tuple) and (not checked or any(map(_is_table, checked)))
    parts = list(checked) if is_list else [checked]
    columns = [part for part in parts if not _is_table(part)]
    if len(columns) > 1:
        raise InputError("checked takes any number of review sheets, but only one column.")
    return next(iter(columns), None), [_as_pandas(part) for part in parts if _is_table(part)]


def read_rounds(
    container: Container, rows: NumberedRows, frames: Sequence[pd.DataFrame]
) -> list[Round]:
    """The sheets in order, and then the column."""
    roles, rounds = rows.roles, []
    if not frames and roles.checked is None:
        return []
    classes, _ = rows.survey.classes(roles)
    names, labels = ClassNames(classes.to_pylist()), partial(_labels, str(roles.label), classes)
    with rows.engine.stage("finding the checked rows"):
        if frames:
            sheets = [
                read_sheet(frame, f"Sheet {at}" if frames[1:] else "The sheet", roles.label, names)
                for at, frame in enumerate(frames, 1)
            ]
            rounds = find_sheets(rows.chunks, sheets, row_hasher(container, roles), labels)
        if roles.checked is not None:
            read = container.column_reader(roles.checked)
            name = f"Column {str(roles.checked).strip('_')!r}"
            rounds.append(read_column(rows.chunks, read, name, labels, names))
    return without_repeats(rounds)


def row_hasher(container: Container, roles: Roles) -> RowHasher:
    """A key covers the user's own columns, but for those that hold a label of the row."""
    skipped = {roles.label, roles.checked, CHECKED_LABEL, *OUR_COLUMNS}
    names: list[Hashable] = [n for n in container.names if not (n in skipped or is_bookkeeping(n))]
    return RowHasher({str(name): container.column_reader(name) for name in names})


def _labels(label: str, classes: pa.Array, chunk: Chunk) -> np.ndarray:
    return class_numbers(chunk.batch[label], classes)


def _is_table(value: Any) -> bool:
    return hasattr(value, "columns")


def _as_pandas(table: Any) -> pd.DataFrame:
    convert = getattr(type(table), "toPandas", None) or getattr(type(table), "to_pandas", None)
    return convert(table) if convert else table
