"""Checked rows in every container, on every engine."""

from functools import cache

import pandas as pd
import pytest
from containers.test_contract import CLEAN, CONTAINERS, NOISY, kind, over  # noqa: F401
from tables import assert_same_verdicts, matrix

import noisefilter as nf

QUICK = nf.EnsembleFilter([nf.RandomForest(10)], vote="likely_wrong(0.5)")
SAME_EVERYWHERE = ["label", "best_other_label", "noise_score", "learners_say", "chance_of_pick"]


@cache
def in_pandas(as_vectors):
    frame = NOISY[["label"]].assign(features=list(matrix(NOISY))) if as_vectors else NOISY
    sheet = QUICK.run(frame).to_review(40)
    sheet["checked_label"] = CLEAN.label[sheet.index]
    return sheet, QUICK.run(frame, checked=sheet)


@over(CONTAINERS)
def test_a_sheet_and_its_verdicts_are_those_of_pandas(kind):  # noqa: F811
    sheet, expected = in_pandas(kind.is_rdd or kind.name == "arrays")
    with QUICK.run(kind.make(NOISY), checked=sheet) as result:
        assert_same_verdicts(result, expected)
        assert result.summary.noise_range == expected.summary.noise_range is not None
        columns = ["row_key", *SAME_EVERYWHERE]
        ours, theirs = (r.to_review(20)[columns].to_numpy().tolist() for r in (result, expected))
        assert ours == theirs


@over(["classic", "connect"])
def test_a_column_of_checks_counts_where_no_sample_holds_it(kind, monkeypatch):  # noqa: F811
    monkeypatch.setattr("noisefilter.data.training_set.BASE_SAMPLE_ROWS", 100)
    seen = [str(label) if at % 5 == 0 else None for at, label in enumerate(CLEAN.label)]
    frame = NOISY.assign(seen=pd.Series(seen, dtype=object))
    with QUICK.run(kind.make(frame), checked="seen") as result:
        assert_same_verdicts(result, QUICK.run(frame, checked="seen"))
        assert result.summary.n_checked == 48 and result.summary.noise_range
    with pytest.raises(nf.InputError, match=r"Column 'seen', row 0 .*'x' is not one"):
        QUICK.run(
            kind.make(frame.assign(seen=pd.Series(["x", *seen[1:]], dtype=object))), checked="seen"
        )
