"""`X` as scikit-learn takes it. Results are given beside it, and not as more columns of it."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from noisefilter.containers.in_memory import InMemory, NewColumn, Reader
from noisefilter.containers.pandas_frame import PandasFrame
from noisefilter.data.chunk import Chunk
from noisefilter.data.vectors import from_matrix
from noisefilter.engines.protocol import Dataset
from noisefilter.errors import InputError


def open_matrix(data: Any) -> InMemory:
    """Numbers become the one vector column `features`, and other values a column each."""
    if hasattr(data, "tocsr") and data.ndim == 2:
        return Matrix(data.tocsr(copy=True))
    if isinstance(data, np.ma.MaskedArray) and data.dtype.kind in "biuf":
        data = np.ma.filled(data.astype(float), np.nan)
    values = np.array(data, object if isinstance(data, list) else None)
    if values.ndim == 2 and values.dtype.kind in "biuf":
        return Matrix(values)
    if values.ndim not in (1, 2) or (values.ndim == 1 and values.dtype.kind in "biuf"):
        raise InputError(
            f"X must have a row for each label and a column for each feature; got the shape "
            f"{np.shape(data)}. For a single feature, pass X.reshape(-1, 1)."
        )
    frame = pd.DataFrame(values).infer_objects()
    if values.ndim == 2 and all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return Matrix(frame.to_numpy(float), values)
    return MixedMatrix(frame, data if hasattr(data, "dtype") and values.ndim == 1 else values)


class Matrix(InMemory):
    def __init__(self, numbers: Any, given: Any = None) -> None:
        super().__init__(["features"], numbers.shape[0])
        if not numbers.shape[1]:
            raise InputError("X has no columns.")
        self.numbers, self.given = numbers, numbers if given is None else given

    def reader(self, name: Hashable, as_key: bool) -> Reader:
        return lambda start, stop: from_matrix(self.numbers[start:stop].astype(float, copy=False))

    def cached(self, chunks: Dataset[Chunk]) -> Dataset[Chunk]:
        return chunks  # they may be wider copies

    def rows_where(self, mask: np.ndarray) -> Any:
        return self.given[np.flatnonzero(mask)]

    def pandas_where(self, mask: np.ndarray) -> pd.DataFrame:
        rows = np.flatnonzero(mask)
        is_dense = isinstance(self.numbers, np.ndarray)
        vectors = [self.numbers[row if is_dense else [row]] for row in rows]
        return pd.Series(vectors, rows, object, "features").to_frame()

    def with_columns(self, added: dict[str, NewColumn]) -> pd.DataFrame:
        return PandasFrame(pd.DataFrame(index=range(self.n_rows))).with_columns(added)

    def with_labels(self, new: pa.ChunkedArray, label: Hashable, keep_true_label: bool) -> Any:
        raise InputError("X holds no labels. Pass them beside it.")


class MixedMatrix(PandasFrame):
    """Strings, or columns of several types."""

    def __init__(self, frame: pd.DataFrame, given: Any) -> None:
        super().__init__(frame.set_axis(given.index) if isinstance(given, pd.Series) else frame)
        self.given = given

    def rows_where(self, mask: np.ndarray) -> Any:
        return rows_of(self.given, mask)

    def pandas_where(self, mask: np.ndarray) -> pd.DataFrame:
        return self.frame[mask]

    def with_columns(self, added: dict[str, NewColumn]) -> pd.DataFrame:
        return pd.DataFrame(self.new_columns(added))


def rows_of(array: Any, mask: np.ndarray) -> Any:
    """Of a NumPy, pandas, Polars or Arrow array, as the same kind of thing."""
    is_indexed_by_masks = isinstance(array, np.ndarray | pd.Series | pd.Index | pd.Categorical)
    return array[mask] if is_indexed_by_masks else array.filter(mask)
