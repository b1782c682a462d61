"""Detect and classify shunt faults during a power swing, from wavelet packet energies.

The three-phase currents are simulated by the simple model below, and are not measurements: the
accuracy says nothing of a real line. It needs PyWavelets.
"""

import numpy as np
import pandas as pd
import pywt

import noisefilter as nf

GRID_HZ, SAMPLE_HZ = 50, 3_200
TIME = np.arange(2 * SAMPLE_HZ // GRID_HZ) / SAMPLE_HZ  # two cycles
PHASE_SHIFT = np.array([[0], [-2 * np.pi / 3], [2 * np.pi / 3]])
FAULTS = ["AG", "BG", "CG", "AB", "BC", "CA", "ABG", "BCG", "CAG", "ABC"]
random = np.random.default_rng(0)


def simulate(event: str) -> np.ndarray:
    """Per-unit currents between two sources that slip against each other, and any fault."""
    angle = 2 * np.pi * GRID_HZ * TIME + PHASE_SHIFT + random.uniform(0, 2 * np.pi)
    slip = 2 * np.pi * random.uniform(0.5, 5) * TIME + random.uniform(0, 2 * np.pi)
    current = np.sin(angle) - random.uniform(0.9, 1.1) * np.sin(angle - slip)
    if event != "swing":
        start = random.integers(len(TIME) // 8, len(TIME) // 2)
        since = (TIME - TIME[start]).clip(0)
        steady = np.sin(angle - random.uniform(1.1, 1.5))
        offset = -steady[:, [start]] * np.exp(-since / random.uniform(0.01, 0.05))
        ringing = np.sin(2 * np.pi * random.uniform(400, 1_200) * since) * np.exp(-since / 0.004)
        fault = random.uniform(2, 8) * (steady + offset + 0.3 * np.sin(angle[:, [start]]) * ringing)
        involved = np.array([phase in event for phase in "ABC"])
        if "G" not in event:  # with no path to ground, what leaves by one phase returns by another
            fault -= fault[involved].mean(axis=0)
        current += fault * involved[:, None] * (since > 0)
    return current + random.normal(0, 0.05, current.shape)


def packet_energies(current: np.ndarray) -> dict[str, float]:
    """The energy in eight frequency bands, for each phase and for their sum."""
    signals = dict(zip("ABC", current, strict=True)) | {"ground": current.sum(axis=0)}
    return {
        f"{name} band {band}": float(np.sum(node.data**2))
        for name, signal in signals.items()
        for band, node in enumerate(pywt.WaveletPacket(signal, "db4").get_level(3, "freq"))
    }


events = random.choice(["swing"] * 5 + FAULTS, 3_000)
table = pd.DataFrame([packet_energies(simulate(event)) for event in events]).assign(label=events)
train, test = table[:2_000], table[2_000:]

# Taking a fault for a swing keeps the breaker closed, which is the costly mistake.
trees = nf.BaggedTrees(n_trees=100, cost={fault: {"swing": 10} for fault in FAULTS})
model = nf.train(trees, train)
predicted = model.predict(test).prediction

print(f"On simulated signals, the out-of-bag error is {model.oob_error:.3f}.")
print(model.oob_confusion.to_string())
print(
    "Most important:",
    *sorted(model.importances, key=model.importances.get, reverse=True)[:4],
    sep="\n  ",
)
print(
    f"Fault or swing told right: {np.mean((predicted == 'swing') == (test.label == 'swing')):.1%}"
)
print(f"Accuracy {np.mean(predicted == test.label):.2f}")
