"""Arrays that are passed beside the data, such as `y`, as more columns of it."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from noisefilter.containers.arrow_table import ArrowTable
from noisefilter.containers.in_memory import InMemory, NewColumn, Reader
from noisefilter.containers.matrix import Matrix, MixedMatrix
from noisefilter.containers.pandas_frame import PandasFrame
from noisefilter.data.chunk import Chunk
from noisefilter.engines.protocol import Dataset
from noisefilter.errors import InputError


class WithArrays(InMemory):
    """Where the labels are an array, rows come back as `(X, y)` and verdicts on their own."""

    def __init__(self, table: InMemory, arrays: dict[Hashable, InMemory], label: Hashable) -> None:
        super().__init__(list(dict.fromkeys([*table.names, *arrays])), table.n_rows)
        self.table, self.arrays, self.label = table, arrays, label

    def reader(self, name: Hashable, as_key: bool) -> Reader:
        holder, own_name = self._holder(name)
        return holder.reader(own_name, as_key)

    def label_type(self, name: Hashable) -> pa.DataType | None:
        holder, own_name = self._holder(name)
        holder.key_columns = [own_name]
        return holder.label_type(own_name)

    def cached(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        return self.table.cached(chunks)

    def column_reader(self, name: Any) -> Callable[[Chunk], pa.Array]:
        if isinstance(name, Hashable) and not hasattr(name, "__array__"):
            return super().column_reader(name)
        return _column_of(name, "truth", self.table).column_reader("truth")

    def rows_where(self, mask: np.ndarray) -> Any:
        rows = self.table.rows_where(mask)
        return rows if self.label is None else (rows, self.arrays[self.label].rows_where(mask))

    def pandas_where(self, mask: np.ndarray) -> pd.DataFrame:
        frame = self.table.pandas_where(mask).copy()
        for name, array in self.arrays.items():
            if not isinstance(array, Matrix):
                frame[name] = array.pandas_where(mask)[name].set_axis(frame.index)
        return frame

    def with_columns(self, added: dict[str, NewColumn]) -> Any:
        return (self.table if self.label is None else self.arrays[self.label]).with_columns(added)

    def with_labels(self, new: pa.ChunkedArray, label: Hashable, keep_true_label: bool) -> Any:
        if self.label is None:
            return self.table.with_labels(new, label, keep_true_label)
        every_row = self.table.rows_where(np.ones(self.n_rows, bool))
        return every_row, self.arrays[label].with_labels(new, label, keep_true_label)

    def _holder(self, name: Hashable) -> tuple[InMemory, Hashable]:
        holder = self.arrays.get(name, self.table)
        return holder, holder.names[0] if name in self.arrays else name


class Column(MixedMatrix):
    """One value a row, which comes back in the kind of array that went in."""

    def with_labels(self, new: pa.ChunkedArray, label: Hashable, keep_true_label: bool) -> Any:
        given = self.given
        if isinstance(given, pa.Array | pa.ChunkedArray):
            mended = ArrowTable(pa.table([given], [label])).with_labels(new, label, False)[0]
            return mended.combine_chunks() if isinstance(given, pa.Array) else mended
        mended = super().with_labels(new, label, keep_true_label=False)[label]
        if isinstance(given, np.ndarray):
            return mended.to_numpy(given.dtype, copy=True).reshape(given.shape)
        if isinstance(given, pd.Series):
            return mended.rename(given.name).set_axis(given.index)
        return type(given)(given.name, pa.array(mended, from_pandas=True)).cast(given.dtype)


def with_arrays(
    table: InMemory, arrays: dict[str, Any], needs_label: bool
) -> tuple[InMemory, dict[str, Hashable]]:
    """The table with the arrays, and the name that the array of each role got."""
    if needs_label and "label" not in arrays and isinstance(table, Matrix | MixedMatrix):
        raise InputError("A matrix has no label column. Pass the labels beside it, as in (X, y).")
    names = {role: _name(role, values, table) for role, values in arrays.items()}
    columns: dict[Hashable, InMemory] = {
        names[role]: (_matrix_of if role == "probabilities" else _column_of)(
            values, names[role], table
        )
        for role, values in arrays.items()
    }
    return WithArrays(table, columns, names.get("label")), names


def _name(role: str, values: Any, table: InMemory) -> Hashable:
    """A column that is also in the table plays the part there, so that it is no feature."""
    own = getattr(values, "name", None)
    if role != "probabilities" and own in table.names and len(values) == table.n_rows:
        in_table = table.reader(own, as_key=True)(0, table.n_rows)
        beside = _column_of(values, own, table).reader(own, as_key=True)(0, table.n_rows)
        if pd.Series(in_table.to_pylist()).equals(pd.Series(beside.to_pylist())):
            return own
    name = "label" if role == "label" else f"__{role}__"
    while name in table.names:
        name += "_"
    return name


def _column_of(values: Any, name: Hashable, table: InMemory) -> Column:
    what = str(name).strip("_")
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, list | range | pd.Index | pd.api.extensions.ExtensionArray):
        series = pd.Series(values, dtype=object if _has_gaps(values) else None)
        given = series.to_numpy()
    elif hasattr(values, "to_arrow") or isinstance(values, pa.Array | pa.ChunkedArray):
        arrow = values.to_arrow() if hasattr(values, "to_arrow") else values
        series, given = arrow.to_pandas(integer_object_nulls=True), values
    elif isinstance(values, pd.Series):
        series = given = values.copy()
    else:
        given = np.array(values)
        if given.shape[1:] not in ((), (1,)):
            raise InputError(f"{what} must hold one value a row; got the shape {given.shape}.")
        series = pd.Series(given.ravel())
    table.check_length(what, len(series))
    _check_order(what, values, table)
    index = table.frame.index if isinstance(table, PandasFrame) else pd.RangeIndex(table.n_rows)
    column = Column(series.to_frame(name), given)
    column.frame.index = index
    return column


def _has_gaps(values: Any) -> bool:
    """pandas would turn whole numbers beside None into floats."""
    return isinstance(values, list) and any(value is None for value in values)


def _matrix_of(values: Any, name: Hashable, table: InMemory) -> Matrix:
    try:
        numbers = np.array(values if np.ndim(values) == 2 else list(values), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"probabilities must be a matrix of numbers: {error}") from None
    if numbers.ndim != 2 or len(numbers) != table.n_rows:
        raise InputError(
            f"probabilities must have {table.n_rows:,} rows and a column for each class; got the "
            f"shape {numbers.shape}."
        )
    _check_order("probabilities", values, table)
    return Matrix(numbers)


def _check_order(what: str, values: Any, table: InMemory) -> None:
    """Arrays are matched by position, which is surely wrong if the same index is reordered."""
    if isinstance(table, PandasFrame) and isinstance(values, pd.Series | pd.DataFrame):
        ours, theirs = table.frame.index, values.index
        if not ours.equals(theirs) and theirs.isin(ours).all():
            raise InputError(
                f"{what} has the rows' index in another order. Reorder it with .loc[frame.index], "
                "or pass .to_numpy() to match it by position."
            )
