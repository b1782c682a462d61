"""How much each case and row counts in training, which sets the prior of the score."""

import numpy as np

# Removing right rows is the worse mistake, so clean tables count for most. People's mistakes count
# for more among many classes, where they can be told from overlap, than between two or three.
BY_NOISE = {  # with up to three classes, and with more
    "none": (2.5, 2.2),
    "uniform": (2.25, 2.25),
    "stray": (6, 6),
    "far_bands": (10, 10),
    "one_sided": (1.8, 1.8),
    "by_class": (1.3, 2.4),
    "hard": (0.55, 2.4),
    "crowd": (0.8, 5),
}
BY_FAMILY = {
    ("outcome", "none"): 3.5,
    ("ideal", "one_sided"): 2,
    ("ideal", "crowd"): 1.3,
    ("ideal", "none"): 0.7,
}
CAUTION = 0.6  # in log odds
UNDISPUTED = 0.09  # such rows seldom score near a half, where the verdicts are made


def weighted(examples, family, noise, n_rows):
    figures = examples.figures
    weight = examples.weight * BY_NOISE[noise][int(figures["classes"][0] < 0.3)]
    weight *= np.where(examples.inputs[1] > 0, 1, UNDISPUTED)
    # Small tables and those with many disputes would drown out the rest.
    weight *= (n_rows / 1_500) ** 0.25 / (np.exp(figures["disputed"][0]) + 0.002) ** 0.6
    if noise == "none":  # chance makes a small table look noisy, and a small class has few to lose
        weight *= 1 + min((450 / n_rows) ** 4, 3)
        weight *= np.exp(0.6 * np.clip(-figures["label_size"], 0, 3))[examples.pair]
    weight *= BY_FAMILY.get((family, noise), 1)
    return examples._replace(weight=weight)


def by_learnability(parts):
    """People label what can be told apart. The first part is the table with its right labels."""
    factor = 2.2 * (1 - np.exp(parts[0].figures["disputed"][0])) ** 4
    return [
        part._replace(weight=part.weight * np.where(part.kind == 1, factor, 1)) for part in parts
    ]


def with_caution(network):
    """Lower the odds of both kinds of noise against none, which settles close calls for keeping."""
    network.output[-1, :2] = (network.output[-1, :2] - CAUTION).round(3)
    return network
