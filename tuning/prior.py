"""How much each kind of case counts in training. This is the score's prior belief in noise."""

import numpy as np

# Against a large clean table. People's mistakes count for more among many classes, where they can
# be told from overlap, than between two or three.
BY_NOISE = {  # with up to three classes, and with more
    "none": (1, 0.9),
    "uniform": (7, 7),
    "stray": (15, 15),
    "stray_batch": (15, 15),
    "far_bands": (10, 10),
    "one_sided": (5, 3),
    "by_class": (1, 2),
    "hard": (0.3, 2),
    "crowd": (0.4, 8),
    "rules": (0.7, 0.7),
}
BY_FAMILY = {
    ("outcome", "none"): 3.5,
    ("attribute", "none"): 2,
    ("skewed_outcome", "none"): 2,
    ("ideal", "one_sided"): 2,
}
# Chance can make a small table look noisy, and removing right rows is the worst mistake. So a clean
# table of 1,000 rows counts this many times more, and one of 300 or fewer six times as many again.
SMALL_AND_CLEAN = 9, 5
# The same for weak features, which leave the most rows to lose: this times the share disputed.
WEAK_AND_CLEAN = 5
CAUTION = 0.3  # in log odds
UNDISPUTED = 0.3  # such rows seldom score near a half, where the verdicts are made


def weighted(case):
    examples, noise = case.examples, case.noise
    many_classes = int(case.n_classes > 3)
    weight = examples.weight * BY_NOISE[noise][many_classes]
    weight *= BY_FAMILY.get((case.family, noise), 1)
    weight *= np.where(examples.inputs[1] > 0, 1, UNDISPUTED)
    # Small tables and those with many disputes would drown out the rest.
    weight *= (case.n_rows / 1_500) ** 0.25 / (case.disputed + 0.002) ** 0.6
    if noise == "none":
        weight *= 1 + SMALL_AND_CLEAN[many_classes] * (1_000 / max(case.n_rows, 300)) ** 1.5
        weight *= 1 + WEAK_AND_CLEAN * case.disputed
        smallness = np.clip(-examples.figures["size_of_label"], 0, 3)  # it has few rows to lose
        weight *= np.exp(0.6 * smallness)[examples.pair]
    elif noise != "uniform" and case.disputed_if_clean is not None:
        weight *= 2.2 * (1 - case.disputed_if_clean) ** 4  # people label what can be told apart
    return examples._replace(weight=weight)


def with_caution(network):
    """Lower the odds of both kinds of noise against none, which settles close calls for keeping."""
    for *_, last in network.members:
        last[-1, :2] = (last[-1, :2] - CAUTION).round(3)
    return network
