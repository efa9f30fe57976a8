"""Estimate the kernel and the mean bids, with confidence intervals, from the seller's counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynvcg.jit import compiled
from dynvcg.mechanisms.base import Evidence, SellerView
from dynvcg.mechanisms.bounds import Bounds
from dynvcg.mechanisms.constants import Constants
from dynvcg.model.market import Floats, Ints
from dynvcg.model.possible import Possible


class Estimate(NamedTuple):
    """A point estimate and its confidence interval, for each entry of a table."""

    low: Floats
    point: Floats
    high: Floats

    @property
    def width(self) -> float:
        """The mean width of the intervals, leaving out the entries that are known exactly."""
        widths = self.high - self.low
        return float(widths.sum()) / max(1, int(np.count_nonzero(widths)))

    def narrowed(self, share: float) -> "Estimate":
        """A copy with each bound's distance from the point estimate multiplied by `share`."""
        if share == 1:
            return self
        centre = (1 - share) * self.point
        return Estimate(centre + share * self.low, self.point, centre + share * self.high)


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What the seller believes after an episode."""

    kernel: Estimate  # [S, A, S]
    rewards: Estimate  # [n, S, A]: mean bids, in the user's units
    seller_rewards: Floats  # [S, A]: her own, which she knows
    visits: Ints  # [S, A]
    restarts: int  # rows of the kernel's set that came out empty in this update


class Learner:
    """Keeps the running intersection of the kernel's confidence sets."""

    def __init__(self, view: SellerView, constants: Constants, bounds: Bounds, pool: bool) -> None:
        self._view, self._constants, self._bounds = view, constants, bounds
        self.possible = Possible(view.seller_rewards)
        self._seller_rewards = self.possible.fill_rewards(view.seller_rewards)
        states, actions = view.auction.shape
        self._low = np.full((states, actions, states), constants.alpha)
        self._high = np.full_like(
            self._low, max(constants.alpha, 1 - (states - 1) * constants.alpha)
        )
        # With pooling, [n, S, A]: one number for each bidder, state and bundle; 0 for nothing.
        self._pools: Ints | None = None
        if pool and (receives := view.auction.receives) is not None:
            first = np.arange(len(receives) * states).reshape(-1, states, 1) * actions
            self._pools = np.where(receives[:, None] > 0, first + receives[:, None], 0)

    def prior(self) -> Beliefs:
        """The beliefs before the first round."""
        none = np.zeros((self._constants.bidders, *self._view.auction.shape), np.int64)
        moves = np.zeros(self._low.shape, np.int64)
        return self.update(Evidence(1, 0, moves, none, np.zeros(none.shape)))

    def update(self, evidence: Evidence) -> Beliefs:
        visits = evidence.transitions.sum(axis=2)
        counts = visits[..., None].astype(np.float64)
        seen = evidence.transitions / np.maximum(counts, 1)
        low, high = self._bounds.transitions(self._constants, evidence.episode, seen, counts)
        restarts = _intersect(self._low, self._high, low, high)
        # A pseudo-count of one visit, spread evenly, keeps every probability above 0.
        point = (evidence.transitions + 1 / self._constants.states) / (counts + 1)
        box = Estimate(*map(self.possible.fill_kernel, (self._low, point, self._high)))
        rewards = Estimate(*map(self.possible.fill_rewards, self._rewards(evidence)))
        return Beliefs(box, rewards, self._seller_rewards, visits, restarts)

    def _rewards(self, evidence: Evidence) -> Estimate:
        counts, sums = evidence.bid_counts.astype(np.float64), evidence.bid_sums
        if (pools := self._pools) is not None:
            counts = np.bincount(pools.ravel(), counts.ravel()).astype(np.float64)[pools]
            sums = np.bincount(pools.ravel(), sums.ravel()).astype(np.float64)[pools]
        least, span = self._view.auction.value_range[0], self._view.auction.span
        means = sums / np.maximum(counts, 1)
        unit = (means - least) / span
        low, high = self._bounds.rewards(self._constants, evidence.episode, unit, counts)
        low, high = least + span * np.maximum(low, 0), least + span * np.minimum(high, 1)
        if pools is not None:  # receiving nothing has the value 0
            low, means, high = (np.where(pools, table, 0.0) for table in (low, means, high))
        return Estimate(low, means, high)


@compiled
def _intersect(low: Floats, high: Floats, new_low: Floats, new_high: Floats) -> int:
    """Intersect the intervals with the new ones in place, and return the number of restarts.

    A row restarts from its new intervals if no distribution fits the intersection.
    """
    restarts = 0
    for s, a in np.ndindex(low.shape[:2]):
        crossed, least, most = False, 0.0, 0.0
        for t in range(low.shape[2]):
            low[s, a, t] = max(low[s, a, t], new_low[s, a, t])
            high[s, a, t] = min(high[s, a, t], new_high[s, a, t])
            crossed |= low[s, a, t] > high[s, a, t]
            least += low[s, a, t]
            most += high[s, a, t]
        if crossed or least > 1 + 1e-12 or most < 1 - 1e-12:
            restarts += 1
            for t in range(low.shape[2]):
                low[s, a, t] = max(new_low[s, a, t], 0.0)
                high[s, a, t] = min(new_high[s, a, t], 1.0)
    return restarts
