from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq


def save_as_spark_does(columns):
    table = pa.table(columns | {"label": [0]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)


def test_int96_timestamps_keep_their_value_at_any_depth(convert):
    first, last = datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    by_key = pa.array([[("k", last)]], pa.map_(pa.string(), pa.timestamp("us", "UTC")))
    save_as_spark_does({"to": [last], "spans": [[{"n": 1, "from": first}]], "by_key": by_key})
    convert("in.parquet", "out.parquet")
    row = {"to": last, "spans": [{"n": 1, "from": first}], "by_key": [("k", last)], "label": 0}
    assert pq.read_table("out.parquet").to_pylist() == [row]


def test_int96_nanoseconds_are_kept_where_a_file_has_them(convert):
    save_as_spark_does({"at": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))})
    convert("in.parquet", "out.parquet")
    assert pq.read_table("out.parquet")["at"][0].value == 1_700_000_000_123_456_789
