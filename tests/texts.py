"""Small generated tables of free text."""

import numpy as np
import pandas as pd

import noisefilter as nf

SCRIPTS = {
    "Latin": ("abcdefghijklmnopqrstuvwxyzéö", 6, " "),
    "Hindi": ("कखगचजतदनपबमरलसािीुे", 5, " "),
    "Chinese": ("".join(map(chr, range(0x4E00, 0x4F00))), 2, ""),
    "Thai": ("กขคงจชดตทนบปมยรลวสหอะาิีุ่้", 4, ""),
}


def texts(n_rows=600, n_classes=3, script="Latin", seed=0):
    """Twelve words, of which five belong to the class."""
    letters, length, space = SCRIPTS[script]
    words = np.random.default_rng(0).choice(list(letters), (100 + 10 * n_classes, length))
    words, random = np.array(list(map("".join, words))), np.random.default_rng(seed)
    label = random.integers(n_classes, size=n_rows)
    own = 100 + 10 * label[:, None] + random.integers(10, size=(n_rows, 5))
    chosen = random.permuted(np.hstack([own, random.integers(100, size=(n_rows, 7))]), axis=1)
    return pd.DataFrame({"text": list(map(space.join, words[chosen])), "label": label})


def noisy_texts(rate=0.1, **options):
    return nf.add_noise(texts(**options), rate)
