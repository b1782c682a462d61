import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from tables import blobs

import noisefilter as nf
from noisefilter.report import render
from noisefilter.summary import ClassCount, SourceCount

MARKUP = "<script>alert(1)</script>"
FORMULA = r"$\frac{1}$ {{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data.strip())

    def after(self, text, n):
        return self.texts[self.texts.index(text) + 1 :][:n]


@pytest.fixture(scope="module")
def result():
    x = np.arange(200) % 10
    labels = np.where((x < 5) ^ (np.arange(200) == 42), MARKUP, FORMULA)
    frame = pd.DataFrame({"<b>x</b>": x, "label": labels}, index=[f"row {i}" for i in range(200)])
    return nf.HomogeneousFilter(n_trees=20).run(frame)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.report(path)
    return Page(path.read_text(encoding="utf-8"))


def test_the_page_gives_the_verdict_the_removals_and_the_suspect(page, result):
    assert result.summary.headline in page.texts
    assert page.after(FORMULA, 3) == ["101", "1", "1.0%"]
    assert page.after("row 42", 2) == [FORMULA, MARKUP]


def test_users_text_stays_text(page):
    assert {MARKUP, FORMULA, "<b>x</b>"} <= set(page.texts)
    assert not page.tags & {"script", "b"}


def test_the_page_needs_no_other_file(page):
    assert "svg" in page.tags
    assert all(address.startswith("#") for address in page.addresses)


def test_a_row_of_the_noise_matrix_is_a_true_class(result):
    summary = replace(
        result.summary,
        classes=[ClassCount("a", 1, 0, False), ClassCount("b", 1, 0, False)],
        noise_matrix=np.array([[0.7, 0.3], [0.1, 0.9]]),
    )
    page = Page(render(summary, result.most_suspect(1), "label"))
    assert page.after("Noise matrix", 9)[3:] == ["a", "70", "30", "b", "10", "90"]


def test_many_classes_get_their_commonest_confusions_in_place_of_the_matrix():
    frame = blobs((40,) * 10, n_features=10, gap=12)
    truth = frame["label"].to_numpy(copy=True)
    for true, given, n_rows in (3, 7, 6), (5, 1, 4):
        frame.loc[frame.index[frame["label"] == true][:n_rows], "label"] = given
    result = nf.EnsembleFilter([nf.LogisticRegression()]).run(frame, checked=truth)
    page = Page(render(result.summary, result.most_suspect(1), "label"))
    assert page.after("The commonest confusions", 10)[4:] == ["7", "3", "6", "1", "5", "4"]
    assert "Noise matrix" not in page.texts


def test_the_page_gives_the_range_the_sources_and_the_copies(result):
    summary = replace(
        result.summary,
        noise_range=(0.031, 0.12),
        sources=[SourceCount(MARKUP, 1_200, 30, 0.025)],
        n_copies=17,
        n_conflicting=4,
    )
    page = Page(render(summary, result.most_suspect(1), "label"))
    assert page.after("95% range", 1) == ["3.1% to 12.0%"]
    assert page.after("Noise by source", 9)[5:] == [MARKUP, "1,200", "30", "2.5%"]
    assert page.after("Copies", 5)[2::2] == ["17", "4"]
    assert "script" not in page.tags


def test_a_text_is_shown_at_length_with_the_reasons(result):
    text = "A long complaint about a card that never came. " * 5 + MARKUP
    suspects = result.most_suspect(1).assign(body=text)
    page = Page(render(replace(result.summary, text=["body"]), suspects, "label"))
    assert text in page.texts
    for reasons in suspects.iloc[0][["learners_say", "similar_rows"]]:
        assert set(reasons.split("\n")) <= set(page.texts)


def test_the_size_is_bounded_whatever_the_data(result):
    long, n = "long " * 2000, 3000
    summary = replace(
        result.summary,
        classes=[ClassCount(f"{i} {long}", 10_000, i, False) for i in range(n)],
        noise_matrix=np.full((n, n), 1 / n),
        features=[long] * n,
        left_out={f"{i} {long}": "excluded" for i in range(n)},
    )
    suspects = result.most_suspect(25)
    wide = pd.DataFrame(long, suspects.index, [f"{i} {long}" for i in range(300)])
    html = render(summary, suspects.join(wide), "label")
    assert len(html) < 300_000
    assert f"{n - 1} long" in html  # the class that loses most rows


def test_the_report_imports_neither_spark_nor_the_command_line():
    code = "import sys, noisefilter.report.page; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "matplotlib" in modules
    assert not {"pyspark", "typer"} & set(modules)
