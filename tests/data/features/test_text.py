import uuid
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from tables import FILTERS, as_frame, assert_same_verdicts, blobs
from texts import SCRIPTS, noisy_texts, texts

import noisefilter as nf
from noisefilter.data.features.strings import StringSketch
from noisefilter.data.features.text import TextFeature

SENTENCES = texts().text.tolist()
ANSWERS = ["Strongly agree", "Neither agree nor disagree", "I would rather not say so here"]
TEXT = {
    "sentences": SENTENCES,
    "some repeat": SENTENCES + SENTENCES[:5] * 40,
    "all repeat": SENTENCES[:40] * 100,
    "mostly blank": SENTENCES[:50] + ["n/a", "", None] * 500,
    "three words": [" ".join(sentence.split()[:3]) for sentence in SENTENCES],
    "ten rows": SENTENCES[:10],
    "Chinese": texts(script="Chinese").text.str[:8].tolist(),
    "Thai": texts(script="Thai").text.tolist(),
}
NOT_TEXT = {
    "answers": ANSWERS * 200,
    "job titles": [f"Head of unit{n}" for n in range(60)] * 50,
    "UUIDs": [str(uuid.UUID(int=n * 7**40)) for n in range(600)],
    "numbered": [f"Customer {n} - {n * 7}" for n in range(600)],
    "addresses": [f"https://example.org/a/b-c/page{n}?q=x" for n in range(600)],
    "times": pd.date_range("2020", periods=600, freq="h").strftime("%d %b %Y %H:%M").tolist(),
    "Chinese names": texts(script="Chinese").text.str[:3].tolist(),
    "empty": ["", None],
}


@pytest.mark.parametrize("name", [*TEXT, *NOT_TEXT])
def test_text_is_told_from_categories_and_ids(name):
    assert StringSketch.of(pa.array((TEXT | NOT_TEXT)[name])).is_text == (name in TEXT)


def test_the_sketch_does_not_depend_on_the_chunks():
    column = pa.array(texts(3_000).text.tolist() + ANSWERS * 9)
    parts = [StringSketch.of(column[start : start + 700]) for start in range(0, len(column), 700)]
    merged, whole = reduce(StringSketch.merge, parts[::-1]), StringSketch.of(column)
    np.testing.assert_equal(vars(merged), vars(whole))


def test_rare_and_repeated_ngrams_weigh_more_in_a_row_of_length_one():
    feature = TextFeature.planned("text", 1)
    condensed = feature.condense(pa.array(["a .", "a .", "b .", "c .", "x a b c c y", None]), True)
    matrix = feature.fitted(condensed).encode(condensed, True)
    a, b, c = (matrix[[4]].multiply(matrix[[row]] > 0).data.max() for row in (1, 2, 3))
    assert a < b < c
    assert (matrix**2).sum(axis=1) == pytest.approx(np.ones(6))


@pytest.mark.parametrize("script", SCRIPTS)
def test_wrong_labels_are_found_in_any_script(script):
    assert nf.evaluate(nf.NoiseFilter().run(noisy_texts(script=script))).f1 > 0.95


@pytest.mark.parametrize("make", FILTERS.values(), ids=FILTERS)
def test_every_filter_reads_text_beside_other_columns(make):
    data = noisy_texts().assign(size=np.random.default_rng(1).normal(size=600), kind=ANSWERS * 200)
    data.loc[::50, "text"] = None
    found = nf.evaluate(make().run(data))
    assert found.recall > 0.85
    assert found.precision > 0.4


def test_text_that_says_nothing_costs_the_other_columns_nothing():
    data = nf.add_noise(blobs(), 0.1)
    alone = nf.evaluate(nf.NoiseFilter().run(data)).f1
    assert nf.evaluate(nf.NoiseFilter().run(data.assign(note=SENTENCES))).f1 > alone - 0.02


def test_text_overrides_what_the_cells_say():
    data = noisy_texts()
    joined = data.assign(text=data.text.str.replace(" ", "_"))
    with pytest.raises(nf.InputError, match="looks like an id"):
        nf.NoiseFilter().run(joined)
    assert nf.evaluate(nf.NoiseFilter().run(joined, text="text")).f1 > 0.95
    with pytest.raises(nf.InputError, match="looks like an id"):
        nf.NoiseFilter().run(data, text=[])


def test_named_text_joins_a_features_column():
    data = noisy_texts().assign(features=list(np.random.default_rng(1).normal(size=(600, 3))))
    assert nf.evaluate(nf.NoiseFilter().run(data, text="text")).f1 > 0.95


@pytest.mark.parametrize(
    "options, message",
    [({"text": "size"}, "only strings"), ({"text": "text", "exclude": "text"}, "excluded")],
)
def test_a_column_that_cannot_be_text_is_refused(options, message):
    with pytest.raises(nf.InputError, match=message):
        nf.NoiseFilter().run(texts().assign(size=1.5), **options)


def test_spark_gives_the_verdicts_of_pandas(spark, distributed):
    data = noisy_texts().assign(size=np.random.default_rng(1).normal(size=600))
    with nf.NoiseFilter().run(as_frame(spark, data, partitions=3)) as result:
        assert_same_verdicts(result, nf.NoiseFilter().run(data))
