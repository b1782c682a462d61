"""A pandas DataFrame: no JVM, and the index and order are kept."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from noisefilter.containers.arrow_columns import readable
from noisefilter.containers.in_memory import InMemory, NewColumn, Reader
from noisefilter.data.hashing import key_texts
from noisefilter.data.objects import OBJECT, needs_object_type, object_array
from noisefilter.data.vectors import from_objects
from noisefilter.errors import InputError
from noisefilter.names import TRUE_LABEL


class PandasFrame(InMemory):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(list(frame.columns), len(frame))
        # Results are built later, and must not see edits made to the frame meanwhile.
        copies_on_write = int(pd.__version__.split(".")[0]) >= 3
        self.frame = frame.copy(deep=not copies_on_write)
        self.converted: dict[tuple[Hashable, bool], pa.Array] = {}

    def reader(self, name: Hashable, as_key: bool) -> Reader:
        if (name, as_key) not in self.converted:
            self.converted[name, as_key] = readable(_to_arrow(self.frame[name], as_key), as_key)
        column = self.converted[name, as_key]
        return lambda start, stop: column[start:stop]

    def label_type(self, name: Hashable) -> pa.DataType:
        kind = self.column_type(name)
        mixed = pd.api.types.infer_dtype(self.frame[name]) in ("mixed", "mixed-integer")
        if mixed and kind != OBJECT:
            raise InputError(
                f"The labels in {name!r} must be plain values, all of one type. Convert them."
            )
        return kind

    def rows_where(self, mask: np.ndarray) -> pd.DataFrame:
        swapped = {name: kind for name, kind in self.frame.dtypes.items() if _is_swapped(kind)}
        if not swapped:
            return self.frame.take(np.flatnonzero(mask))
        native = self.frame.astype({name: _native(kind) for name, kind in swapped.items()})
        return native.take(np.flatnonzero(mask)).astype(swapped)

    def pandas_where(self, mask: np.ndarray) -> pd.DataFrame:
        rows = self.rows_where(mask)
        return rows.astype({name: _native(k) for name, k in rows.dtypes.items() if _is_swapped(k)})

    def with_columns(self, added: dict[str, NewColumn]) -> pd.DataFrame:
        return _assign(self.frame, self.new_columns(added))

    def with_labels(
        self, new: pa.ChunkedArray, label: Hashable, keep_true_label: bool
    ) -> pd.DataFrame:
        given = self.frame[label]
        mended = self._series(NewColumn(new.drop_null(), label))
        column = _computable(given.astype(mended.dtype)).array.copy()
        column[new.is_valid().to_numpy()] = _computable(mended).array
        changed = self.frame.copy()
        changed[label] = pd.Series(column, self.frame.index, column.dtype).astype(mended.dtype)
        return _assign(changed, {TRUE_LABEL: given}) if keep_true_label else changed

    def new_columns(self, added: dict[str, NewColumn]) -> dict[str, pd.Series]:
        return {name: self._series(new).set_axis(self.frame.index) for name, new in added.items()}

    def _series(self, column: NewColumn) -> pd.Series:
        values, like = column
        if values.type == OBJECT:
            series = pd.Series(objects := values.to_pylist(), dtype=object)
            series = series if str in map(type, objects) else series.infer_objects()
        else:
            series = values.to_pandas()
        return series if like is None else series.astype(_holding(self.frame[like].dtype, series))


def _holding(dtype: Any, labels: pd.Series) -> Any:
    """A fitted filter may suggest a label that is beyond the type of the new rows' own."""
    known = labels.dropna()
    if isinstance(dtype, pd.CategoricalDtype):
        unseen = pd.Index(known[~known.isin(dtype.categories)].unique())
        return (
            pd.CategoricalDtype(dtype.categories.append(unseen), dtype.ordered)
            if len(unseen)
            else dtype
        )
    if dtype.kind in "biu" and len(known) and known.dtype.kind in "iuf":
        plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
        if (known.to_numpy().astype(plain) != known.to_numpy()).any():
            return known.convert_dtypes().dtype if plain is not dtype else known.dtype
    return dtype


def _assign(frame: pd.DataFrame, added: dict[str, pd.Series]) -> pd.DataFrame:
    # A wide frame from Parquet counts as fragmented, through no doing of the user's.
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        return frame.assign(**added)


def _is_swapped(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.isnative


def _native(dtype: np.dtype) -> np.dtype:
    return dtype.newbyteorder("=")


def _computable(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    return column.astype(_native(column.dtype)) if _is_swapped(column.dtype) else column


def _to_arrow(column: pd.Series, as_key: bool) -> pa.Array | pa.ChunkedArray:
    column = _computable(column)
    dtype = column.dtype
    if len(column) and pd.isna(column.iat[0]) is True and column.isna().all():
        return pa.nulls(len(column))  # its dtype says nothing of what it stands for
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":  # NaN stays NaN, and nothing is copied
        return pa.array(column.to_numpy(np.float64 if dtype.itemsize > 8 else None))
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(column, as_key)
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return _objects(column)
    if pd.api.types.is_object_dtype(dtype):
        first = next(iter(column.dropna()[:1]), None)
        if hasattr(first, "toArray") or hasattr(first, "tocsr"):
            return from_objects(column.to_numpy(), column.name)
        if needs_object_type(first) and _is_of_one_class(column):
            return _objects(column)
        if as_key and not pd.api.types.is_scalar(first):
            return _key_texts(column)
    try:
        return pa.array(column, from_pandas=True)
    except UnicodeEncodeError:  # lone surrogates
        return _objects(column) if as_key else _key_texts(column)
    except (pa.ArrowException, TypeError, OverflowError):
        if pd.api.types.infer_dtype(column.dropna()) == "integer":
            return _objects(column)
        if as_key:
            return _key_texts(column)
        if dtype.kind == "c" or not column.map(pd.api.types.is_scalar).all():
            return pa.nulls(len(column), pa.struct([]))  # of no one type: fit only to pass through
        return pa.array(column.map(str, na_action="ignore"), from_pandas=True)


def _categories(column: pd.Series, as_key: bool) -> pa.Array:
    codes = column.cat.codes.to_numpy()
    codes = pa.array(codes, mask=codes < 0)
    categories = _to_arrow(column.cat.categories.to_series(), as_key=True)
    categories = readable(categories, as_key=True)
    if categories.type == OBJECT and as_key:
        return categories.take(codes)
    plain = key_texts(categories.to_pylist()) if categories.type == OBJECT else categories
    return pa.DictionaryArray.from_arrays(codes, plain)


def _is_of_one_class(column: pd.Series) -> bool:
    return len(set(map(type, column.dropna()))) == 1


def _objects(column: pd.Series) -> pa.Array:
    codes, distinct = pd.factorize(column)
    return object_array(distinct).take(pa.array(codes, mask=codes < 0))


def _key_texts(column: pd.Series) -> pa.Array:
    return key_texts(column.astype(object).where(column.notna(), None).tolist())
