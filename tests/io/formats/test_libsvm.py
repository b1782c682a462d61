import pytest

from noisefilter.errors import InputError


def test_query_ids_and_missing_values_survive_a_conversion(convert, folder):
    content = "1 qid:7 1:NaN 2:0.5\n0 2:-inf\n"
    (folder / "in.libsvm").write_text(f"# about\n{content}")
    assert convert("in.libsvm", "a.parquet", "a.csv") == {"comment": 1}
    assert (folder / "a.csv").read_text().split()[:2] == [
        "label,qid,features_1,features_2",
        "1,7,nan,0.5",
    ]
    convert("a.parquet", "back.libsvm")
    assert (folder / "back.libsvm").read_text() == content


def test_integers_that_a_float_would_round_are_refused(convert, folder):
    (folder / "ids.csv").write_text(f"id,label\n{2**60 + 1},0\n")
    with pytest.raises(InputError, match="'id' are too large"):
        convert("ids.csv", "out.libsvm")
