"""Any column rides through any container untouched, and odd types can play any part."""

import datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from tables import flags, noisy_blobs, verdicts

import noisefilter as nf

QUICK = nf.HomogeneousFilter(n_trees=3)
DATA = noisy_blobs(sizes=(20, 20, 20), n_features=3).drop(columns="true_label")
NOISY = flags(QUICK.run(DATA))
seeded = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

ARROW_VALUES = {
    pa.null(): st.none(),
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float16(): st.floats(width=16, allow_nan=False),
    pa.float64(): st.floats(allow_nan=False),
    pa.decimal128(38, 3): st.integers(1 - 10**27, 10**27 - 1).map(lambda n: Decimal(n) / 1000),
    pa.string(): st.text(),
    pa.string_view(): st.text(),
    pa.binary(): st.binary(),
    pa.binary(16): st.binary(min_size=16, max_size=16),
    pa.date32(): st.dates(),
    pa.time64("us"): st.times(),
    pa.timestamp("us"): st.datetimes(),
    pa.duration("us"): st.timedeltas(datetime.timedelta(-9_999), datetime.timedelta(9_999)),
}


def nested(parts):
    """Strategies for a type and for its values."""
    return st.one_of(
        parts.map(lambda part: (pa.list_(part[0]), st.lists(st.none() | part[1], max_size=3))),
        parts.map(lambda part: (pa.struct({"a": part[0]}), st.fixed_dictionaries({"a": part[1]}))),
    )


@st.composite
def arrow_columns(draw):
    kind, values = draw(
        st.recursive(st.sampled_from([*ARROW_VALUES.items()]), nested, max_leaves=2)
    )
    some = draw(st.lists(st.none() | values, min_size=1, max_size=4))
    return pa.array((some * len(DATA))[: len(DATA)], kind)


@settings(seeded, max_examples=40)
@given(arrow_columns())
def test_any_column_rides_through_the_containers_in_memory(column):
    table, values = pa.table(DATA).append_column("extra", column), column.to_pylist()
    kept = [value for value, noisy in zip(values, NOISY, strict=True) if not noisy]
    frame = DATA.assign(extra=pd.Series(values, dtype=object))
    for data, to_list in (
        (table, "to_pylist"),
        (pl.from_arrow(table), "to_list"),
        (frame, "tolist"),
    ):
        if not pa.types.is_list(column.type):  # which is refused as a feature if it is ragged
            assert len(QUICK.run(data).scored) == len(DATA)
        result, kind = QUICK.run(data, exclude="extra"), "type" if data is table else "dtype"
        for rows, wanted in (
            (result.clean, kept),
            (result.relabeled, values),
            (result.scored, values),
        ):
            assert getattr(rows["extra"], to_list)() == wanted
            assert getattr(rows["extra"], kind) == getattr(data["extra"], kind)
        assert len(result.most_suspect(2)) == 2


SPARK_VALUES = [
    "NULL",
    "CAST(id AS tinyint)",
    "4611686018427387904 + id",
    "CAST('NaN' AS float)",
    "CAST(123456789012345678901.12345678 AS decimal(30, 8))",
    "unhex('00ff')",
    "CAST(unhex('4bf66c6e') AS string)",
    "CAST(id AS varchar(9))",
    "DATE '0001-01-01'",
    "TIMESTAMP '0001-01-01 00:00:00'",
    "TIMESTAMP '9999-12-31 23:59:59.999999'",
    "TIMESTAMP_NTZ '2026-03-29 02:30:00'",
    "INTERVAL 1 YEAR",
    "INTERVAL '1-2' YEAR TO MONTH",
    "INTERVAL 3 HOURS",
    "make_interval(1, 2, 0, 3, 4, 5, 6.5)",
    "named_struct('a', id, 'a', 'twice')",
]
SPARK_NESTINGS = [
    "array({0}, NULL)",
    "named_struct('a.b', {0})",
    "map('k', {0})",
    "IF(id % 3 = 0, NULL, {0})",
]


def waves(session, *extras):
    numbers = session.range(0, 90, 1, 2)
    return numbers.selectExpr(
        "id", "sin(id) AS x", "(sin(id) > 0) != (id % 9 = 0) AS label", *extras
    )


def as_text(frame):
    """Python cannot collect every type."""
    quoted = (name.replace("`", "``") for name in frame.columns)
    return frame.selectExpr(*(f"hex(CAST(`{name}` AS string))" for name in quoted)).collect()


@pytest.mark.usefixtures("distributed")
@pytest.mark.parametrize("session", ["spark", "connect"])
@settings(seeded, max_examples=2, phases=[Phase.generate])
@given(nestings=st.lists(st.sampled_from(SPARK_NESTINGS), min_size=17, max_size=17))
def test_any_column_rides_through_spark(session, request, nestings):
    wrapped = [nesting.format(value) for nesting, value in zip(nestings, SPARK_VALUES, strict=True)]
    extras = [
        f"{value} AS `c.{at} ``x`"
        for at, value in enumerate([*SPARK_VALUES, *wrapped, "array()", "IF(id = 1, NULL, map())"])
    ]
    frame = waves(request.getfixturevalue(session), *extras).withMetadata("id", {"note": "kept"})
    with QUICK.run(frame) as result:
        assert result.clean.dtypes == frame.dtypes
        assert result.clean.schema["id"] == frame.schema["id"]
        assert as_text(result.scored.drop(*nf.Verdict._fields)) == as_text(frame)
        assert len(result.most_suspect(2)) == 2


def test_many_numbers_of_one_type_keep_their_places_and_their_nulls(spark):
    kinds = ["long", "double", "decimal(38, 10)", "tinyint", "string"]
    frame = spark.range(0, 101, 1, 2).selectExpr(
        "id % 2 AS label",
        *(
            f"CAST(IF(id % {n + 2} = 1, NULL, id % 7 + {n}) AS {kind}) AS `{letter} {kind}`"
            for n, letter in enumerate("aAbBc")
            for kind in kinds
        ),
    )
    with QUICK.run(frame) as result:
        assert [row[:-3] for row in result.scored.collect()] == list(map(tuple, frame.collect()))


def test_timestamps_are_groups_and_labels_in_any_time_zone(spark):
    frame = waves(spark, "timestamp_seconds(id DIV 3) AS at")
    frame = frame.withColumn("label", frame.label.cast("int").cast("timestamp"))
    expected = verdicts(QUICK.run(frame, group="at"))
    spark.conf.set("spark.sql.session.timeZone", "GMT+8")
    try:
        with QUICK.run(frame, group="at") as result:
            assert verdicts(result).equals(expected)
    finally:
        spark.conf.unset("spark.sql.session.timeZone")


ODD_TYPES = {
    "period": lambda n: pd.Series(pd.period_range("2020-01", periods=99, freq="M")[n]),
    "cut": lambda n: pd.cut(n * 5 + 1, range(0, 500, 5)),
    "interval": lambda n: pd.Series(pd.interval_range(pd.Timestamp("2020-01-01"), periods=99)[n]),
    "uuid": lambda n: n.map(lambda at: UUID(int=at)),
    "float16": lambda n: n.astype(np.float16),
    "big-endian": lambda n: pd.Series(n.to_numpy().astype(">i4")),
    "long double": lambda n: n.astype(np.longdouble),
    "uint64": lambda n: n.astype(np.uint64) + np.uint64(2**63),
    "over 64 bits": lambda n: pd.Series([int(at) << 70 for at in n]),
}


@pytest.mark.parametrize("convert", ODD_TYPES.values(), ids=ODD_TYPES)
def test_odd_types_serve_as_labels_groups_and_features(convert, tmp_path):
    def assert_converted(found, plain):
        wanted = convert(plain.reset_index(drop=True))
        assert (found.tolist(), found.dtype) == (wanted.tolist(), wanted.dtype)

    odd, expected = DATA.assign(label=convert(DATA.label)), QUICK.run(DATA)
    result = QUICK.run(odd)
    assert_converted(result.clean.label, expected.clean.label)
    assert_converted(result.relabeled.label, expected.relabeled.label)
    assert_converted(result.scored.suggested_label, expected.scored.suggested_label)
    assert_converted(nf.add_noise(odd).label, nf.add_noise(DATA).label)
    assert set(result.most_suspect(9).suggested_label) <= set(odd.label)
    nf.train(nf.RandomForest(3), odd).save(tmp_path / "model")
    model = nf.load(tmp_path / "model")
    assert model.classes == convert(pd.Series([0, 1, 2])).tolist()
    assert (np.array(model.predict(odd).prediction.tolist()) == odd.label.tolist()).mean() > 0.8

    with pytest.raises(nf.InputError, match="only 3 groups"):
        QUICK.run(DATA.assign(site=odd.label), group="site")
    only_odd = pd.DataFrame({"odd": odd.label, "label": DATA.label})
    assert nf.train(nf.RandomForest(9), only_odd).oob_error == 0


@pytest.mark.parametrize(
    "labels",
    [
        pa.array([UUID(int=at).bytes for at in DATA.label], pa.uuid()),
        pa.array(DATA.label.astype(str), pa.string_view()),
        pa.array(DATA.label.astype(np.float16)),
        pa.array(DATA.label.astype(str)).dictionary_encode(),
        pl.Series([int(at) << 70 for at in DATA.label], dtype=pl.Int128),
        pl.Series(DATA.label.astype(str).tolist(), dtype=pl.Enum(["2", "1", "0"])),
    ],
    ids=lambda labels: str(getattr(labels, "type", None) or labels.dtype),
)
def test_labels_keep_their_type_in_arrow_and_polars(labels):
    is_arrow = isinstance(labels, pa.Array)
    table = pa.table(DATA.drop(columns="label"))
    data = (
        table.append_column("label", labels)
        if is_arrow
        else pl.from_arrow(table).with_columns(label=labels)
    )
    values = labels.to_pylist() if is_arrow else labels.to_list()
    wanted = [sorted(set(values))[at] for at in QUICK.run(DATA).relabeled.label]
    relabeled = QUICK.run(data).relabeled
    assert relabeled.schema == data.schema
    assert (relabeled["label"].to_pylist() if is_arrow else relabeled["label"].to_list()) == wanted


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table, pl.from_pandas])
def test_a_suggested_label_may_be_one_that_the_new_rows_lack(container):
    names = np.array(["a", "b", "c"])
    training = noisy_blobs(n_features=3)
    fitted = QUICK.run(training.assign(label=names[training.label])).fitted
    new = DATA.assign(label=pd.Categorical(["a"] * len(DATA)))
    mended = np.array(fitted.run(container(new)).relabeled["label"])
    assert list(mended) == list(fitted.run(new.astype({"label": str})).relabeled.label)
    assert set(mended) == set(names)


def test_a_string_that_is_not_unicode_is_a_category():
    names = pd.Series([f"{at}\udce9" for at in DATA.label], dtype=object)
    assert nf.train(nf.RandomForest(9), DATA[["label"]].assign(name=names)).oob_error == 0
