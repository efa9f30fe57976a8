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
        return _mean_width(self.low, self.high)

    def narrowed(self, share: float) -> "Estimate":
        """A copy with each bound's distance from the point estimate multiplied by `share`."""
        if share == 1:
            return self
        centre = (1 - share) * self.point
        return Estimate(centre + share * self.low, self.point, centre + share * self.high)


@dataclass(eq=False)
class Beliefs:
    """What the seller believes after an episode."""

    kernel: Estimate  # [S, A, S]
    rewards: Estimate  # [n, S, A]: mean bids, in the user's units
    seller_rewards: Floats  # [S, A]: her own, which she knows
    visits: Ints  # [S, A]
    restarts: int  # rows of the kernel's set that came out empty in this update


class Learner:
    """Keeps the running intersection of the kernel's confidence sets."""

    def __init__(
        self, view: SellerView, constants: Constants, bounds: Bounds, pool: bool, forgets: bool
    ) -> None:
        self._constants, self._bounds, self._forgets = constants, bounds, forgets
        states, actions = view.auction.shape
        self._low, self._high = np.empty((2, states, actions, states))
        self._widen()
        # [n, S, A]: bids with the same number share an estimate. 0 is for receiving nothing.
        self._pools = 1 + np.arange(constants.bidders * constants.pairs).reshape(
            -1, states, actions
        )
        if pool and (receives := view.auction.receives) is not None:
            first = self._pools[..., :1] - 1
            self._pools = np.where(receives[:, None] > 0, first + receives[:, None], 0)
        self._pools_of_all = self._pools
        self.see(view)

    def see(self, view: SellerView) -> None:
        """Take in who is present, and the seller's own rewards."""
        self._view, own = view, view.among_present()[1]
        self.possible = Possible(own)
        self._seller_rewards = self.possible.fill_rewards(own)
        self._pools = self._pools_of_all * view.present[:, None, None]

    def _widen(self) -> None:
        alpha, states = self._constants.alpha, len(self._low)
        self._low[:], self._high[:] = alpha, max(alpha, 1 - (states - 1) * alpha)

    def prior(self) -> Beliefs:
        """The beliefs before the first round."""
        none = np.zeros((self._constants.bidders, *self._view.auction.shape), np.int64)
        moves = np.zeros(self._low.shape, np.int64)
        return self.update(Evidence(1, 0, moves, none, np.zeros(none.shape)))

    def update(self, evidence: Evidence) -> Beliefs:
        visits, counts, seen, point = _frequencies(evidence.transitions)
        ends = self._bounds.transitions(self._constants, evidence.episode, seen, counts)
        if self._forgets:
            self._widen()
        restarts = _intersect(self._low, self._high, *_shaped(ends, seen))
        box, rewards = Estimate(self._low, point, self._high), self._rewards(evidence)
        if not self.possible.everything:
            box = Estimate(*map(self.possible.fill_kernel, box))
            rewards = Estimate(*map(self.possible.fill_rewards, rewards))
        return Beliefs(box, rewards, self._seller_rewards, visits, restarts)

    def _rewards(self, evidence: Evidence) -> Estimate:
        least, span = float(self._view.auction.value_range[0]), float(self._view.auction.span)
        counts, means, unit = _means(
            evidence.bid_counts, evidence.bid_sums, self._pools, least, span
        )
        ends = self._bounds.rewards(self._constants, evidence.episode, unit, counts)
        low, high = _in_users_units(*_shaped(ends, unit), self._pools, least, span)
        return Estimate(low, means, high)


def _shaped(ends: tuple[Floats, Floats], means: Floats) -> tuple[Floats, Floats]:
    """A user's bounds may have another shape, and compiled code does not check its indices."""
    low, high = ends
    if getattr(low, "shape", None) == getattr(high, "shape", None) == means.shape:
        return low, high
    return np.broadcast_to(low, means.shape), np.broadcast_to(high, means.shape)


@compiled
def _mean_width(low: Floats, high: Floats) -> float:
    total, count = 0.0, 0
    for at, end in np.ndenumerate(high):
        total, count = total + float(end - low[at]), count + int(end != low[at])
    return total / max(count, 1)


@compiled
def _frequencies(transitions: Ints) -> tuple[Ints, Floats, Floats, Floats]:
    """The visits [S, A], the same as floats [S, A, 1], the frequencies, and a point estimate.

    The estimate adds one visit, spread evenly, which keeps every probability above 0.
    """
    states, actions = transitions.shape[:2]
    visits, counts = np.zeros((states, actions), np.int64), np.zeros((states, actions, 1))
    seen, point = np.empty(transitions.shape), np.empty(transitions.shape)
    for s, a in np.ndindex(states, actions):
        for count in transitions[s, a]:
            counts[s, a, 0] += count
        visits[s, a] = round(counts[s, a, 0])  # faded counts are not whole
        for t, count in enumerate(transitions[s, a]):
            seen[s, a, t] = count / (counts[s, a, 0] or 1.0)
            point[s, a, t] = (count + 1 / states) / (counts[s, a, 0] + 1)
    return visits, counts, seen, point


@compiled
def _means(
    bid_counts: Ints, bid_sums: Floats, pools: Ints, least: float, span: float
) -> tuple[Floats, Floats, Floats]:
    """For each entry: the number of bids in its pool, their mean, and that scaled to [0, 1]."""
    totals = np.zeros((pools.max() + 1, 2))
    for at, pool in np.ndenumerate(pools):
        totals[pool, 0] += bid_counts[at]
        totals[pool, 1] += bid_sums[at]
    counts, means, unit = np.empty(pools.shape), np.empty(pools.shape), np.empty(pools.shape)
    for at, pool in np.ndenumerate(pools):
        counts[at] = totals[pool, 0]
        means[at] = totals[pool, 1] / (counts[at] or 1.0) if pool else 0.0
        unit[at] = (means[at] - least) / span
    return counts, means, unit


@compiled
def _in_users_units(
    low: Floats, high: Floats, pools: Ints, least: float, span: float
) -> tuple[Floats, Floats]:
    """Clip intervals to [0, 1], and undo the scaling. Receiving nothing has the value 0."""
    lower, upper = np.zeros(pools.shape), np.zeros(pools.shape)
    for at, pool in np.ndenumerate(pools):
        if pool:
            lower[at] = least + span * np.maximum(low[at], 0.0)
            upper[at] = least + span * np.minimum(high[at], 1.0)
    return lower, upper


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
