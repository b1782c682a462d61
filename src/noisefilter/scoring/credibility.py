"""How far to believe that an account has found noise, and not classes that overlap.

The likelihood alone cannot say, since the learners fit the labels either way. The weights here
were set on real and generated tables, with and without planted noise; docs/quality.md says how.
"""

from dataclasses import dataclass
from math import asinh, exp

from noisefilter.scoring.likelihood import Account

COST_OF_MIXUP = 0.45  # in log likelihood, for each entry of the matrix that was read from the rows
FOR_PRECISION, AGAINST_RATE, AGAINST_RECIPROCITY = 6.0, 2.5, 9.0
DISMISSED, PLAIN, COMPELLING = -0.2, 0.4, 1.0
NO_SIGNAL, WEAK = 0.06, 0.3  # separations


@dataclass(frozen=True)
class Claim:
    account: Account
    credibility: float
    """At zero, noise and overlap are about as likely."""
    n_mixups: int = 0

    @property
    def is_dismissed(self) -> bool:
        return self.credibility < DISMISSED or self.account.separation < NO_SIGNAL

    @property
    def is_plain(self) -> bool:
        return self.credibility > PLAIN and not self.is_dismissed

    @property
    def may_swamp(self) -> bool:
        """With weak features, a small class inside a large one looks just like a mix-up."""
        return self.is_plain and (not self.n_mixups or self.account.separation > WEAK)

    @property
    def most_doubted(self) -> float:
        """The share of the rows that may score above a half."""
        return 0.02 * exp(4 * min(self.credibility, COMPELLING))


@dataclass(frozen=True)
class Kind:
    """A way to estimate noise. The freer it is, the better apart its true classes must stand."""

    start: float
    for_separation: float

    def claim(self, account: Account, gain: float, n_mixups: int = 0) -> Claim:
        """`gain` is in log likelihood, over the account that has no noise."""
        return Claim(
            account,
            self.start
            + asinh(2 * (gain - COST_OF_MIXUP * n_mixups))
            + self.for_separation * (account.separation - 0.5)
            + FOR_PRECISION * (account.precision - 0.7)
            - AGAINST_RATE * account.noise_rate
            - AGAINST_RECIPROCITY * account.reciprocity,
            n_mixups,
        )


UNIFORM = Kind(0.5, 1.0)
PROVEN_MIXUPS = Kind(-0.4, 1.0)
MIXUPS = Kind(-2.0, 4.5)
CENSUS = Kind(-3.8, 10.0)


def of_plateau(account: Account, gain: float) -> Claim:
    """Where the true classes stand well apart, the errors are noise even if they gain nothing."""
    return Claim(account, max(UNIFORM.claim(account, gain).credibility, COMPELLING))
