import pytest


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "delta"),
        (".hoodie/p", "hudi"),
        ("metadata/v1.metadata.json", "iceberg"),
    ],
)
@pytest.mark.parametrize("given", ["lake", "lake/table", "lake/table/data"])
def test_a_table_with_a_log_is_refused_with_the_way_that_works(cli, folder, log, name, given):
    for file in (log, "data/part-0.parquet"):
        (folder / "lake/table" / file).parent.mkdir(parents=True)
        (folder / "lake/table" / file).touch()
    run = cli(f"suspects {given}")
    assert run.status == 1
    assert f'spark.read.format("{name}")' in run.err
