"""A pretrained sentence embedding, as an array column beside the text.

It knows that two sentences mean the same when they share no word, which n-grams cannot.

    pip install onnxruntime "tokenizers>=1" huggingface_hub
    python examples/text_embedding.py texts.parquet --plant 0.12

The first run downloads all-MiniLM-L6-v2 (Reimers and others; English; 90 MB).
"""

import argparse

import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Padding, Tokenizer, Truncation

import noisefilter as nf

MODEL, MAX_TOKENS, BATCH_ROWS = "Xenova/all-MiniLM-L6-v2", 256, 32


def embed(texts: list[str]) -> np.ndarray:
    """The mean of each text's token vectors, scaled to length one."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    vectors = np.empty((len(texts), 384), np.float32)
    by_length = np.argsort(list(map(len, texts)))  # so that a batch needs little padding
    for start in range(0, len(texts), BATCH_ROWS):
        rows = by_length[start : start + BATCH_ROWS]
        batch = tokenizer.encode_batch(
            [texts[row] for row in rows], padding=Padding(), truncation=Truncation(MAX_TOKENS)
        )
        ids = np.array([text.ids for text in batch], np.int64)
        mask = np.array([text.attention_mask for text in batch], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        vectors[rows] = (model.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("path", help="a Parquet file with the columns text and label")
parser.add_argument("--rows", type=int, default=2_000, help="the size of the sample")
parser.add_argument("--plant", type=float, help="make this share of the labels wrong first")
options = parser.parse_args()

table = pd.read_parquet(options.path, columns=["text", "label"])
table = table.sample(min(options.rows, len(table)), random_state=0)
table["embedding"] = list(embed(table.text.fillna("").tolist()))
if options.plant:
    table = nf.add_noise(table, rate=options.plant)

for features in (["text"], ["text", "embedding"]):
    result = nf.NoiseFilter().run(table, features=features)
    print(f"{' and '.join(features)}: {result.summary.headline}")
    if options.plant:
        print(f"  F1 on the planted labels: {nf.evaluate(result).f1:.2f}")
