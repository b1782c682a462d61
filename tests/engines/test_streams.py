"""A fitted filter and a model on a real file stream."""

import pandas as pd
import pytest
from tables import noisy_blobs

import noisefilter as nf

SCHEMA = "x0 double, x1 double, x2 double, x3 double, label long, true_label long, id long"


@pytest.fixture(scope="module")
def fitted():
    return nf.HomogeneousFilter(n_trees=10).run(noisy_blobs()).fitted


@pytest.mark.parametrize("session", ["spark", "connect"])
def test_each_row_is_judged_once_across_a_restart(session, request, fitted, tmp_path):
    spark, new = request.getfixturevalue(session), noisy_blobs(seed=1).assign(id=range(600))
    model = nf.train(nf.RandomForest(5), noisy_blobs())
    (tmp_path / "in").mkdir()
    for day, rows in enumerate((new[:599], new[599:])):
        rows.to_parquet(tmp_path / "in" / f"{day}.parquet", index=False)
        stream = spark.readStream.schema(SCHEMA).parquet(str(tmp_path / "in"))
        result = fitted.run(stream)
        both = model.predict(result.scored).drop("probability")
        writer = both.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
        writer.trigger(availableNow=True).start(str(tmp_path / "out")).awaitTermination()
    assert result.clean.isStreaming
    assert result.noisy.isStreaming
    written = pd.read_parquet(tmp_path / "out").sort_values("id", ignore_index=True)
    expected = model.predict(fitted.run(new).scored).drop(columns="probability")
    pd.testing.assert_frame_equal(written, expected, check_exact=True)


def test_what_needs_all_rows_is_refused(spark, fitted, tmp_path):
    stream = spark.readStream.schema(SCHEMA).parquet(str(tmp_path))
    result = fitted.run(stream)
    for step in (
        lambda: nf.NoiseFilter().run(stream),
        lambda: nf.add_noise(stream.drop("true_label")),
        lambda: result.summary,
        result.most_suspect,
    ):
        with pytest.raises(nf.InputError, match="streaming DataFrame"):
            step()


def test_a_batch_is_judged_in_one_pass_of_python(spark, fitted):
    clean = fitted.run(spark.createDataFrame([], SCHEMA)).clean
    assert clean._jdf.queryExecution().optimizedPlan().toString().count("MapInArrow") == 1
