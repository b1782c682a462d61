import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from noisefilter.data.features import ngrams

WIDTH = 1 << 20


def counted(*cells, kind=None):
    packed, offsets = ngrams.count_ngrams(pa.array(cells, kind), WIDTH)
    return [[divmod(int(n), 256) for n in packed[start:end]] for start, end in pairwise(offsets)]


def mix(*values, state=0):
    for value in values:
        state = (state + value) * int(ngrams.MULTIPLIER) % 2**64
        state ^= state >> 29
    return state


def naive_ngrams(text):
    def column(state, n_columns):
        return (state * int(ngrams.MULTIPLIER) % 2**64 >> 32) * n_columns >> 32

    text = text.lower()
    tokens = [mix(*map(ord, token)) for token in re.findall(r"[a-zéя0-9]+|\S", text)]
    pairs = [mix(b, state=a * int(ngrams.PAIR_MULTIPLIER)) for a, b in pairwise([1, *tokens, 1])]
    spaced = " " + re.sub(r"\d", "0", " ".join(text.split())) + " "
    fours = [spaced[at : at + 4] for at in range(len(spaced) - 3)]
    fours = [sum(ord(c) % 2**16 << 16 * n for n, c in enumerate(four[::-1])) for four in fours]
    columns = [column(state, WIDTH // 4 * 3) for state in tokens + pairs]
    columns += [WIDTH // 4 * 3 + column(mix(four), WIDTH // 4) for four in fours]
    return sorted(Counter(columns).items())


def test_ngrams_match_a_naive_twin():
    random, characters = np.random.default_rng(0), list("aabBÉЯ07   \n.!€中文ก้😀")
    cells = ["".join(random.choice(characters, random.integers(40))) for _ in range(300)]
    assert counted(*cells) == list(map(naive_ngrams, cells))


def test_columns_stay_where_saved_models_expect_them():
    [row] = counted("Hi!")
    columns = [column for column, _ in row]
    assert columns == [39403, 246855, 271357, 273512, 355412, 1003556, 1029116]


def test_case_width_and_spacing_do_not_matter():
    plain, *others = counted("free pass", "FREE\tPass ", "ｆｒｅｅ\u3000\xa0pass")  # noqa: RUF001
    assert others == [plain, plain]


@pytest.mark.parametrize("kind", [pa.large_string(), pa.string_view(), "dictionary"])
def test_storage_does_not_matter(kind):
    cells = ["skipped", "one two", None, "", "one two", "three"]
    column = pa.array(cells).dictionary_encode() if kind == "dictionary" else pa.array(cells, kind)
    for read in (ngrams.describe_cells, lambda column: ngrams.count_ngrams(column, WIDTH)):
        for found, expected in zip(read(column[1:]), read(pa.array(cells[1:])), strict=True):
            assert found.tolist() == expected.tolist()


def test_invalid_bytes_are_replacement_characters_and_stay_within_their_cell():
    cells = [b"K\xf6ln am", b"cut \xe4\xb8", b"\xad next"]
    assert counted(*cells) == counted(*(cell.decode(errors="replace") for cell in cells))


def test_any_bytes_give_no_more_ngrams_than_were_foreseen():
    random = np.random.default_rng(0)
    column = pa.array([random.bytes(random.integers(9)) for _ in range(5_000)])
    found = np.diff(ngrams.count_ngrams(column, WIDTH)[1])
    assert (found <= ngrams.describe_cells(column)[2]).all()


def test_a_long_document_gives_a_bounded_row_and_is_read_to_its_end():
    varied, repetitive = " ".join(f"w{n}{chr(97 + n % 26)}" for n in range(50_000)), "la " * 50_000
    rows = counted(varied, repetitive, repetitive + "refund")
    assert 3_000 < len(rows[0]) <= ngrams.MAX_TOKEN_NGRAMS + ngrams.MAX_CHARACTER_NGRAMS
    assert max(count for _, count in rows[1]) == ngrams.MAX_COUNT
    assert len(rows[2]) > len(rows[1])
