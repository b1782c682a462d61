import os
import subprocess
import sys

KERNEL = """
from constants import FACTOR
from noisefilter.jit import kernel, step

@step
def scaled(x):
    return FACTOR * x

@kernel
def run(x):
    return scaled(x)

print(run(1), sum(run.stats.cache_hits.values()))
"""


def python(*arguments, **environment):
    command = [sys.executable, "-B", *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | environment, text=True).split()


def test_a_kernel_is_compiled_again_only_when_a_constant_that_it_imports_changes(tmp_path):
    (tmp_path / "script.py").write_text(KERNEL)
    outputs = []
    for factor in (2, 2, 3):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        outputs.append(python(tmp_path / "script.py"))
    assert outputs == [["2", "0"], ["2", "1"], ["3", "0"]]


def test_the_filters_run_with_numba_switched_off():
    script = """
import numpy as np, pandas as pd, noisefilter as nf
x = np.append(np.linspace(0, 1, 30), np.linspace(5, 6, 30))
frame = pd.DataFrame({"x": x, "label": (x > 3) ^ (np.arange(60) == 9)})
learners = [nf.RandomForest(3, 1), nf.BoostedTrees(3, 1), nf.NearestNeighbors(3)]
print(*nf.EnsembleFilter(learners, vote=nf.consensus).run(frame).noisy.index)
"""
    assert python("-c", script, NUMBA_DISABLE_JIT="1") == ["9"]
