import json

import pyarrow.parquet as pq
import pytest

from noisefilter.errors import InputError


@pytest.mark.parametrize("large", [2**63, -(2**63) - 1, 2**100])
def test_large_integers_stay_whole(convert, folder, large):
    rows = [{"id": large, "in": [large], "label": 0}, {"id": 1, "in": [], "label": 1}]
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    convert("in.jsonl", "out.parquet", "out.csv")
    assert pq.read_table("out.parquet")["id"].to_pylist() == [large, 1]
    assert (folder / "out.csv").read_text().split()[1] == f"{large},[{large}],0"


def test_new_labels_and_columns_leave_the_other_values_as_they_are_spelt(cli, folder):
    line = '{"in": {"label": 1}, "label" : %s, "x": 1.10, "big": 1e400%s}\n'
    (folder / "in.jsonl").write_text(line % (0, "") + '{"label":1}\n{}\n')
    cli("add-noise in.jsonl -o out.jsonl --rate 1")
    expected = (
        line % (1, ', "true_label": 0') + '{"label":0, "true_label": 1}\n{"true_label": null}\n'
    )
    assert (folder / "out.jsonl").read_text() == expected


def test_numbers_in_quotes_are_numbers_as_in_csv(read):
    assert read('{"x": 1, "label": 0}\n{"x": "2.5", "label": "1"}')["x"].tolist() == [1, 2.5]


def test_half_an_emoji_does_not_stop_the_run(read):
    assert read('{"note": "cut \\ud83d", "label": 0}')["note"].tolist() == ["cut ?"]


@pytest.mark.parametrize("line", ["null", "[1]", '{"label": 0} {"label": 1}', '{"label":'])
def test_a_line_that_is_not_one_object_is_named(read, line):
    with pytest.raises(InputError, match="one whole object on each line"):
        read(f'{{"label": 0}}\n{line}\n')
