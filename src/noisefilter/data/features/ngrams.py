"""Kernels that read Arrow's UTF-8 buffers: they count words, and hash n-grams.

A token is a run of letters and digits, a symbol, or one character of a script without spaces. The
n-grams of a text are its tokens, its pairs of tokens, and every four characters in a row.
"""

import unicodedata
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64, uintp

from noisefilter.jit import kernel, step

MAX_TOKEN_NGRAMS, MAX_CHARACTER_NGRAMS = 3072, 512
"""The most different ones that are taken from a text. Repeats of those count to its end."""
COUNT_BITS = 8
"""An n-gram is packed into 32 bits: its column, then how often it occurs."""
MAX_COUNT = (1 << COUNT_BITS) - 1

SPACE, LETTER, DIGIT, SYMBOL, IDEOGRAPH, UNSPACED_LETTER = range(6)
UNSPACED_SCRIPTS = [
    (0x0E00, 0x10A0, UNSPACED_LETTER),  # Thai, Lao, Tibetan, Myanmar
    (0x1780, 0x1800, UNSPACED_LETTER),  # Khmer
    (0x3040, 0x3100, IDEOGRAPH),  # kana, which are about as many to a word
    (0x3400, 0xA000, IDEOGRAPH),
]
N_TABULATED = 0x10000
"""Later characters, such as emoji, are all symbols."""
REPLACEMENT = 0xFFFD

# Saved models depend on these, as on everything else that decides an n-gram's column.
MULTIPLIER, PAIR_MULTIPLIER = uint64(0x9E3779B97F4A7C15), uint64(0xD1342543DE82EF95)
EDGE = uint64(1)
"""Pairs with the first token and the last, so that even an empty text has an n-gram."""


@cache
def character_table() -> np.ndarray:
    """For each code point, that of its plain lower-case form, shifted left by 3, and its type."""
    forms = (unicodedata.normalize("NFKC", chr(code)).lower() for code in range(N_TABULATED))
    plain = [form if len(form) == 1 else chr(code) for code, form in enumerate(forms)]
    by_category = {"Z": SPACE, "C": SPACE, "L": LETTER, "M": LETTER, "N": DIGIT}
    types = np.array([by_category.get(unicodedata.category(form)[0], SYMBOL) for form in plain])
    codes = np.where(types == SPACE, ord(" "), list(map(ord, plain)))
    for first, end, script_type in UNSPACED_SCRIPTS:
        types[(types == LETTER) & (first <= codes) & (codes < end)] = script_type
    return (codes << 3 | types).astype(np.int32)


def describe_cells(column: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each string: a hash, about how many words it has, and at most how many n-grams."""
    if pa.types.is_dictionary(column.type):
        distinct = pa.concat_arrays([column.dictionary, pa.nulls(1, column.type.value_type)])
        at = column.indices.cast(pa.int64()).fill_null(len(distinct) - 1).to_numpy()
        hashes, words, n_ngrams = describe_cells(distinct)
        return hashes[at], words[at], n_ngrams[at]
    hashes, words = np.empty(len(column), uint64), np.empty(len(column))
    n_ngrams = np.empty(len(column), np.int64)
    _describe(*_buffers(column), character_table(), hashes, words, n_ngrams)
    return hashes, words, n_ngrams


def count_ngrams(column: pa.Array, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each string's packed n-grams, in the order of their columns, and the offsets of the strings.

    `width` is a power of two from 4,096. Tokens and their pairs take its first three quarters.
    """
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
        column = column.dictionary_decode()
    text, starts = _buffers(column)
    most = np.minimum(3 * np.diff(starts) + 1, MAX_TOKEN_NGRAMS + MAX_CHARACTER_NGRAMS).sum()
    packed, offsets = np.empty(most, np.uint32), np.zeros(len(starts), np.int64)
    seen = np.zeros(width >> 12, uint64), np.zeros(width >> 6, uint64), np.zeros(width, np.uint8)
    _count_ngrams(text, starts, character_table(), seen, packed, offsets)
    return packed[: offsets[-1]], offsets


def first_character_column(width: int) -> int:
    """Where the columns of tokens end."""
    return width // 4 * 3


def _buffers(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes, and where each string starts. A null is an empty string."""
    column = column.cast(pa.large_binary()).fill_null(b"")
    _, offsets, text = column.buffers()
    starts = np.frombuffer(offsets, np.int64)[column.offset : column.offset + len(column) + 1]
    # Read-only or not, it must be always the same, or Numba compiles for both.
    return np.frombuffer(memoryview(text or b"").toreadonly(), np.uint8), starts.copy()


@step
def _read(text: np.ndarray, at: int, end: int, table: np.ndarray) -> tuple[int, int, int]:
    """The character's plain form, its type, and where the next one starts."""
    code: Any = np.int64(text[uintp(at)])
    at += 1
    if code >= 0x80:
        n_more = 3 if code >= 0xF0 else 2 if code >= 0xE0 else 1
        is_lead = code >= 0xC0
        code &= 0x3F >> n_more
        while is_lead and n_more and at < end and text[uintp(at)] >> 6 == 2:
            code = code << 6 | text[uintp(at)] & 0x3F
            at, n_more = at + 1, n_more - 1
        if n_more:
            code = REPLACEMENT
        if code >= N_TABULATED:
            return code, SYMBOL, at
    return table[uintp(code)] >> 3, table[uintp(code)] & 7, at


@step
def _mix(state: uint64, value: int | uint64) -> uint64:
    state = (state + uint64(value)) * MULTIPLIER
    return state ^ (state >> uint64(29))


@kernel
def _describe(
    text: np.ndarray, starts: np.ndarray, table: np.ndarray,
    hashes: np.ndarray, words: np.ndarray, n_ngrams: np.ndarray,
) -> None:  # fmt: skip
    """A word is what stands between spaces, if it has a letter: not a number, a date or a dash."""
    for row in range(len(hashes)):
        at, end = starts[row], starts[row + 1]
        state, quarter_words, n_characters, n_tokens = uint64(0), 0, 0, 0
        counted = in_token = False
        while at < end:
            code, kind, at = _read(text, at, end, table)
            state = _mix(state, code)
            quarter_words += 4 * ((kind == LETTER) & (not counted))
            quarter_words += 2 * (kind == IDEOGRAPH) + (kind == UNSPACED_LETTER)
            counted = (counted | (kind == LETTER)) & (kind != SPACE)
            n_characters += 1
            n_tokens += (kind >= SYMBOL) | ((kind != SPACE) & (not in_token))
            in_token = (kind == LETTER) | (kind == DIGIT)
        hashes[row], words[row] = state, quarter_words / 4
        n_ngrams[row] = min(2 * n_tokens + 1, MAX_TOKEN_NGRAMS)
        n_ngrams[row] += min(n_characters, MAX_CHARACTER_NGRAMS)


Seen = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The columns that a text has set: a bit for each 64, a bit for each one, and their repeats.
Reading the bits back sorts the columns, at a fraction of the cost of a sort."""


@step
def _add(seen: Seen, state: uint64, first: int, n_columns: int, room: int) -> int:
    """Count an n-gram, if it is known or there is room for a new one. Gives the room left."""
    groups, bits, repeats = seen
    column = uint64(first) + ((state * MULTIPLIER >> uint64(32)) * uint64(n_columns) >> uint64(32))
    group, bit = column >> uint64(6), uint64(1) << (column & uint64(63))
    if bits[group] & bit:
        repeats[column] = min(repeats[column] + 1, MAX_COUNT - 1)
    elif room:
        bits[group] |= bit
        groups[group >> uint64(6)] |= uint64(1) << (group & uint64(63))
        return room - 1
    return room


@step
def _add_token(seen: Seen, previous: uint64, token: uint64, n_columns: int, room: int) -> int:
    room = _add(seen, token, 0, n_columns, room)
    return _add(seen, _mix(previous * PAIR_MULTIPLIER, token), 0, n_columns, room)


@step
def _add_text(seen: Seen, text: np.ndarray, at: int, end: int, table: np.ndarray) -> None:
    character_columns = len(seen[2]) // 4
    token_columns = 3 * character_columns
    token_room, character_room = MAX_TOKEN_NGRAMS, MAX_CHARACTER_NGRAMS
    previous, word = EDGE, uint64(0)
    last_four, after_space = uint64(32), True  # 16 bits a character
    while at <= end:
        code, kind, at = _read(text, at, end, table) if at < end else (32, SPACE, at + 1)
        if kind == LETTER or kind == DIGIT:  # noqa: SIM109 (Numba would build the tuple)
            word = _mix(word, code)
        else:
            if word:
                token_room = _add_token(seen, previous, word, token_columns, token_room)
                previous, word = word, uint64(0)
            if kind != SPACE:
                symbol = _mix(uint64(0), code)
                token_room = _add_token(seen, previous, symbol, token_columns, token_room)
                previous = symbol
        if kind != SPACE or not after_space:
            # With all digits alike, prices and telephone numbers are known by their shape.
            last_four = last_four << uint64(16) | uint64(48 if kind == DIGIT else code & 0xFFFF)
            if last_four >> uint64(48):
                state = _mix(uint64(0), last_four)
                character_room = _add(seen, state, token_columns, character_columns, character_room)
        after_space = kind == SPACE
    _add(seen, _mix(previous * PAIR_MULTIPLIER, EDGE), 0, token_columns, token_room)


@step
def _move_out(seen: Seen, packed: np.ndarray, n_packed: int) -> int:
    groups, bits, repeats = seen
    for high in range(len(groups)):
        while groups[high]:
            group = uint64(high << 6) + trailing_zeros(groups[high])
            groups[high] &= groups[high] - uint64(1)
            while bits[group]:
                column = (group << uint64(6)) + trailing_zeros(bits[group])
                bits[group] &= bits[group] - uint64(1)
                packed[uintp(n_packed)] = (column << uint64(COUNT_BITS)) + repeats[column] + 1
                repeats[column] = 0
                n_packed += 1
    return n_packed


@kernel
def _count_ngrams(
    text: np.ndarray, starts: np.ndarray, table: np.ndarray, seen: Seen,
    packed: np.ndarray, offsets: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(starts) - 1):
        _add_text(seen, text, starts[row], starts[row + 1], table)
        offsets[row + 1] = _move_out(seen, packed, offsets[row])
