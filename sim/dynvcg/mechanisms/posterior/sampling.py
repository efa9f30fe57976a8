"""What the samplers for listed and unlisted markets share."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from dynvcg.mechanisms.base import Evidence, SellerView
from dynvcg.model.market import Bools, Floats, Ints

COSTLY = 1.5  # an allocation is explored less if its noise is under this many times its shortfall
EARLY = 1000  # added to N in `explore`, because the draws explore enough at first
HOPE = 2.5  # in half of the draws, a newcomer's values are this many standard deviations higher
UNIFORM = 0.05  # in a state met N times, any allocation is tried with probability this / √N

# From an estimated kernel and the visits to each state: the kernel to plan with, and the share of
# the differences between its rows that is kept.
Outlook: TypeAlias = Callable[[Floats, Floats], tuple[Floats, float]]


class Policy(NamedTuple):
    probabilities: Floats  # [S, A], or [S, J] over a menu
    menu: Ints | None = None  # [S, J, n]


class Decision(NamedTuple):
    """What a sampler concludes from the evidence."""

    policy: Policy
    costs: Floats  # [n, S, A or B]: what a round costs each bidder
    coming: Floats  # [n or 1, S, A or B]: the occupancy under the policy
    reward_width: float  # four standard deviations of an estimate, on average
    kernel_width: float


class Sampler(Protocol):
    """Draws markets from the posterior, and turns their best policies into a decision."""

    def first_policy(self) -> Policy:
        """Allocate at random."""

    def see(self, view: SellerView) -> None:
        """Take in who is present, and the seller's own rewards."""

    def decide(self, evidence: Evidence, newcomers: Bools, kept: float) -> Decision:
        """`kept` is the share of the last decision's evidence that has not faded."""


def highest_bound(earlier: Floats | float, now: Floats, kept: float) -> Floats:
    """The highest lower bound so far on each mean bid. It sinks as the evidence fades."""
    faded = earlier if kept == 1 else np.where(np.less(0, earlier), kept * earlier, earlier)
    return np.asarray(np.maximum(faded, now))


def worth_exploring(noise: Floats, shortfalls: Floats) -> Floats:
    """From 0 to 1, given the standard deviation of a round's welfare and the expected loss."""
    return np.asarray(noise / np.maximum(COSTLY * shortfalls, noise + 1e-300))


def mix(
    played: Floats, explored: Floats, uniform: Floats, worth: Floats, met: Floats, explore: float
) -> Floats:
    """One policy from three: the draws' best, their best without a bidder, and a random one.

    `worth` scales how often each allocation is explored, and `met` [S] counts the states' visits.
    """
    others, met = explored * (worth > 0), met[:, None] + 1.0
    found = others.sum(axis=1, keepdims=True)
    rate = np.minimum(explore / np.cbrt(met + EARLY), 1)
    chances = rate * worth * others / np.where(found, found, 1)
    policy = (1 - chances.sum(axis=1, keepdims=True)) * played + chances
    return np.asarray(policy + UNIFORM / np.sqrt(met) * (uniform - policy))
