import pandas as pd
import pytest


def test_a_saved_filter_judges_a_batch_too_small_to_show_its_types(cli, folder, sample):
    def german(text):
        return text.replace(",", ";").replace(".", ",").replace(";label", ";kind")

    (folder / "in.csv").write_text(german(sample.text()))
    assert cli("clean in.csv --label kind --save-filter f.filter").status == 0
    # Alone, these cells would be a number for a city, no date, and about 1.5 for 1,500.
    rows = ["1;;7;3,02;1.502;007", "2;;7;1,00;900;007"]
    (folder / "new.csv").write_text("\n".join([german(sample.header), *rows]))
    run = cli("clean new.csv --filter f.filter --scored out.parquet")
    assert run.status == 0, run.err
    scored = pd.read_parquet("out.parquet")
    assert scored["weight"].tolist() == [1502, 900]
    assert scored["suggested_label"].tolist() == ["007", "NA"]


def test_a_libsvm_batch_keeps_the_indices_of_the_training_rows(cli, folder):
    rows = [f"{i % 2} {i % 2 + 1}:{1 + i % 5}" for i in range(100)]
    (folder / "in.libsvm").write_text("\n".join(["0 0:1 1:1", *rows]))
    cli("clean in.libsvm --save-filter f.filter")
    for batch in ("0 1:3\n1 1:3\n", "0 1:3 9:1\n1 1:3\n"):
        (folder / "new.libsvm").write_text(batch)
        assert cli("clean new.libsvm --filter f.filter --scored out.csv --overwrite").status == 0
        assert pd.read_csv("out.csv")["suggested_label"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--filter in.csv", 1, "not a noisefilter model"),
        ("--filter absent", 1, "no file absent"),
        ("--filter f.filter --trees 5", 2, "--trees is for training"),
    ],
)
def test_what_cannot_be_a_filter_is_refused(cli, options, status, cause):
    run = cli(f"clean in.csv -o out.csv {options}")
    assert run.status == status
    assert cause in run.err
