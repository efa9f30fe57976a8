"""What each bidder pays in the stationary phase."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from dynvcg.jit import compiled
from dynvcg.mechanisms.constants import NonNegative
from dynvcg.mechanisms.learner import Beliefs
from dynvcg.mechanisms.offline import welfare_tables
from dynvcg.model.market import Floats
from dynvcg.model.occupancy import occupancy
from dynvcg.plugins.base import Pluggable


class Plans(NamedTuple):
    """Row 0 is the plan that will be played, and row i + 1 the plan without bidder i."""

    occupancies: Floats  # [n + 1, S, A]: the LPs' solutions, each under its own optimistic kernel
    policies: Floats  # [n + 1, S, A]


class PriceRule(Pluggable, ABC):
    """Computes the prices of the next episode from the estimates and the plans."""

    kind = "price rule"
    homes = (__name__,)
    tends_to_vcg: ClassVar[bool] = False  # see `Promises`
    overcharges: ClassVar[bool] = False

    @abstractmethod
    def prices(self, beliefs: Beliefs, plans: Plans) -> Floats:
        """[n] for flat prices, or [n, S, A] for prices by state and allocation."""


@dataclass(frozen=True)
class Externality(PriceRule):
    """What the others would get without the bidder, less what they get with her."""

    tends_to_vcg = True
    per_pair: bool = False  # subtract their value of each round's allocation, not its average

    def charge(self, beliefs: Beliefs, rho: Floats, absent: Floats, present: Floats) -> Floats:
        """Prices from two reward tables [n, S, A]. `absent` values the plans without each
        bidder, and `present` values the plan that is played.
        """
        without = _others_welfare(rho[1:], beliefs.seller_rewards, absent)
        if self.per_pair:
            return without[:, None, None] - welfare_tables(beliefs.seller_rewards, present)[1:]
        return without - _others_welfare(rho[:1], beliefs.seller_rewards, present)


@dataclass(frozen=True)
class PosterPrice(Externality):
    """⟨q̂_−i, R̂_−i⟩ − ⟨q̂, Ř_−i⟩: an upper bound less a lower one, which favours the seller."""

    name = "poster"
    overcharges = True

    def prices(self, beliefs: Beliefs, plans: Plans) -> Floats:
        return self.charge(beliefs, plans.occupancies, beliefs.rewards.high, beliefs.rewards.low)


@dataclass(frozen=True)
class MirrorPrice(Externality):
    """⟨q̂_−i, Ř_−i⟩ − ⟨q̂, R̂_−i⟩: a lower bound less an upper one, which favours the bidders."""

    name = "mirror"

    def prices(self, beliefs: Beliefs, plans: Plans) -> Floats:
        return self.charge(beliefs, plans.occupancies, beliefs.rewards.low, beliefs.rewards.high)


@dataclass(frozen=True)
class PointPrice(Externality):
    """Both policies, exploration included, valued by the mean bids and the frequencies seen."""

    name = "point"

    def prices(self, beliefs: Beliefs, plans: Plans) -> Floats:
        rho = occupancy(beliefs.kernel.point, plans.policies)
        return self.charge(beliefs, rho, beliefs.rewards.point, beliefs.rewards.point)


@dataclass(frozen=True)
class ShrunkPrice(Externality):
    """`point`, with a correction because the highest of many noisy means is too high.

    A mean above the middle of its interval moves 1 − (`few` / n)² of the way down to it.
    """

    name = "shrunk"
    few: NonNegative = 16.0  # with this many bidders or fewer, nothing is corrected

    def prices(self, beliefs: Beliefs, plans: Plans) -> Floats:
        low, means, high = beliefs.rewards
        if len(means) > self.few:
            share = 1 - (self.few / len(means)) ** 2
            means = means - share * np.maximum(means - (low + high) / 2, 0)
        return self.charge(beliefs, occupancy(beliefs.kernel.point, plans.policies), means, means)


@dataclass(frozen=True)
class OwnBid(PriceRule):
    """The bidder's own mean bids, averaged over the new occupancy measure."""

    name = "own-bid"

    def prices(self, beliefs: Beliefs, plans: Plans) -> Floats:
        return np.asarray(np.einsum("sa,isa->i", plans.occupancies[0], beliefs.rewards.point))


@compiled
def _others_welfare(rho: Floats, own: Floats, rewards: Floats) -> Floats:
    """[n]: ⟨ρ_i, R_−i⟩, for a measure for each bidder or one for all."""
    welfare, averages = own.copy(), np.zeros(len(rewards))
    for (_, s, a), reward in np.ndenumerate(rewards):
        welfare[s, a] += reward
    for (i, s, a), reward in np.ndenumerate(rewards):
        averages[i] += rho[min(i, len(rho) - 1), s, a] * (welfare[s, a] - reward)
    return averages
