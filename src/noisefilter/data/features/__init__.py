"""The kinds of feature, a class for each."""

import pyarrow as pa

from noisefilter.data.features.base import Feature
from noisefilter.data.features.category import CategoryFeature
from noisefilter.data.features.number import NumberFeature
from noisefilter.data.features.time import TimeFeature
from noisefilter.data.features.vector import VectorFeature

KINDS: tuple[type[Feature], ...] = NumberFeature, TimeFeature, CategoryFeature, VectorFeature


def kind_of(column: pa.DataType) -> type[Feature] | None:
    return next((kind for kind in KINDS if kind.reads(column)), None)
