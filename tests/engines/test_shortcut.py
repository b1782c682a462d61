"""Small Spark input is filtered on the driver. That must not hide what would fail at scale."""

import importlib
import threading

import pytest
from tables import as_frame, noisy_blobs

import noisefilter as nf


@pytest.mark.parametrize("imports_late", [False, True])
def test_a_vote_that_executors_cannot_import_fails_at_any_size(
    spark, tmp_path, monkeypatch, imports_late
):
    (tmp_path / "only_on_driver.py").write_text("def vote(b):\n    return b.wrong[:, 0]\n")
    monkeypatch.syspath_prepend(tmp_path)
    vote = importlib.import_module("only_on_driver").vote
    if imports_late:
        vote = lambda ballots: importlib.import_module("only_on_driver").vote(ballots)  # noqa: E731
    with pytest.raises(nf.InputError, match=r"^[^\n]*only_on_driver[^\n]*--py-files[^\n]*$"):
        nf.HomogeneousFilter(vote=vote).run(as_frame(spark, noisy_blobs()))


def test_a_vote_that_cannot_be_pickled_fails_at_any_size(spark):
    lock = threading.Lock()
    with pytest.raises(nf.InputError, match="cannot be sent to the executors"):
        nf.HomogeneousFilter(vote=lambda ballots: ballots.wrong[:, 0] | lock.locked()).run(
            as_frame(spark, noisy_blobs())
        )


def test_a_setting_turns_the_shortcut_off(spark):
    from pyspark import TaskContext

    def on_executor(ballots):
        return ballots.label >= (0 if TaskContext.get() else 99)

    noise_filter = nf.HomogeneousFilter(n_trees=2, vote=on_executor, protect_classes=False)
    frame = as_frame(spark, noisy_blobs())
    with noise_filter.run(frame) as result:
        assert result.summary.n_noisy == 0
    spark.conf.set("spark.noisefilter.maxDriverRows", 0)
    try:
        with noise_filter.run(frame) as result:
            assert result.summary.n_noisy == 600
    finally:
        spark.conf.unset("spark.noisefilter.maxDriverRows")
