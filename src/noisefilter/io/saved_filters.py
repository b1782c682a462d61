"""A new batch may be too small to show how it is to be read, so a saved filter remembers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from noisefilter.data.features import kind_of
from noisefilter.io.cell_types import DAY_FIRST, MONTH_FIRST
from noisefilter.io.formats.libsvm import Libsvm
from noisefilter.io.options import ReadOptions
from noisefilter.io.reading import Reader
from noisefilter.result import FittedFilter


def with_reading(fitted: FittedFilter, reader: Reader | None) -> FittedFilter:
    """The filter, with the `ReadOptions` that its training file settled."""
    if reader is None:
        return fitted
    settled: dict[str, Any] = {"missing": list(reader.missing)}
    for name in fitted.features:
        cell_type = reader.conversions[name].cell_type if name in reader.conversions else ""
        if cell_type in ("point", "comma"):
            settled["decimal"] = cell_type
        elif cell_type.startswith((*DAY_FIRST, *MONTH_FIRST)):
            settled["day_first"] = cell_type.startswith(DAY_FIRST)
    if isinstance(reader.format, Libsvm):
        settled["first_index"] = reader.format.first_index
    return replace(fitted, read_options=list(map(list, settled.items())))


def as_in_training(options: ReadOptions, fitted: FittedFilter) -> ReadOptions:
    """The options, with what the user left out taken from a fitted filter."""
    rows, encoder = fitted.fit.row_encoder, fitted.fit.encoder
    trained = {"label": rows.label, "group": rows.group, **dict(fitted.read_options)}
    trained["source"] = rows.sources.column if rows.sources else None
    kinds = {feature.name: feature.kind for feature in encoder.features}
    return replace(
        options,
        trained_kinds=kinds,
        trained_label_kind=getattr(kind_of(rows.classes.type), "kind", None),
        trained_width=encoder.width,
        **{name: value for name, value in trained.items() if getattr(options, name) in (None, ())},
    )
