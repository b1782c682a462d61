"""Input past a limit is refused before the memory that it would need is asked for."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np, pandas as pd, noisefilter as nf

def table(n_rows, n_classes, n_features=2):
    features = np.random.default_rng(0).normal(size=(n_rows, n_features))
    return pd.DataFrame({"features": list(features), "label": np.arange(n_rows) % n_classes})

def words(width):
    from scipy.sparse import csr_array
    rows = [csr_array(([1.0], [at], [0, 1]), (1, width)) for at in range(20)]
    return pd.DataFrame({"features": rows, "label": [0, 1] * 10})

def refusal(learner, data):
    try:
        nf.EnsembleFilter([learner]).run(data)
    except nf.InputError as error:
        print(error)

resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
refusal(nf.RandomForest(), table(100_000, 20_000))
refusal(nf.RandomForest(), table(20, 2, 60_000))
refusal(nf.RandomForest(), words(2**30))
refusal(nf.RandomFerns(depth=16), table(20_000, 1_000))
refusal(nf.BaggedTrees(100_000), table(20_000, 2))
refusal(nf.LogisticRegression(), table(8_000, 4_000, 1_100))
"""
CAUSES = [
    "20000 distinct values",
    "60,000 features",
    "1,073,741,824 features",
    "200 ferns of depth 16 for 1,000 classes",
    "400,000 trees would take",
    "1,100 features and 4,000 classes",
]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_every_limit_is_refused_under_a_memory_cap():
    ended = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    for cause, message in zip(CAUSES, ended.stdout.splitlines(), strict=True):
        assert cause in message
