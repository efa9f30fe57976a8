"""The seller's posterior: a mean and a standard deviation for everything that she learns.

An *arm* is a bidder with one of her bundles. Where `receives` isn't public, every allocation counts
as a bundle of its own. There are K arms.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dynvcg.jit import compiled
from dynvcg.mechanisms.base import Evidence
from dynvcg.model.market import Auction, Bools, Floats, Ints

PRIOR_BIDS = 3.0  # imagined bids at each end of the range, for each arm and state
TYPICAL_REACH = 1.25  # an arm's range reaches at least this many times the median bidder's bids
PRIOR_VISITS = 2.0  # imagined visits to each pair, which lead to all states equally


class Arms:
    """Which arms each allocation consists of."""

    def __init__(self, auction: Auction, pool: bool) -> None:
        self.bidders, (self._states, self._actions) = len(auction.bidders), auction.shape
        self.private = pool and auction.receives is not None  # values depend on own bundles only
        every_action = np.broadcast_to(
            np.arange(1, self._actions + 1), (self.bidders, self._actions)
        )
        bundles = (
            auction.receives if self.private and auction.receives is not None else every_action
        )
        self.bundles: Ints = np.array(bundles, np.int32)  # [n, A]
        # An entry for each bidder and each allocation in which she has a bundle.
        self._bidder, self._action = (np.ascontiguousarray(index) for index in np.nonzero(bundles))
        keys = self._bidder * (self._actions + 1) + bundles[self._bidder, self._action]
        arms, self._arm = np.unique(keys, return_inverse=True)
        self.owners: Ints = arms // (self._actions + 1)  # [K]

    def pooled(self, table: Floats) -> Floats:
        """[S, K]: sums of a table [n, S, A] over the allocations that each arm is part of."""
        sums = np.zeros((self._states, len(self.owners)))
        _pool(table, self._bidder, self._action, self._arm, sums)
        return sums

    def tables(self, values: Floats) -> Floats:
        """[n, S, A]: each bidder's value of each allocation, from the arms' values [S, K]."""
        tables = np.zeros((self.bidders, self._states, self._actions))
        tables[self._bidder, :, self._action] = values.T[self._arm]
        return tables

    def welfare(self, values: Floats) -> Floats:
        """[m, S, A]: each allocation's total value, for m tables of arms' values [m, S, K]."""
        totals = np.zeros((len(values), self._states, self._actions))
        _add_up(values, self._action, self._arm, totals)
        return totals


@dataclass(frozen=True, eq=False)
class ValuePosterior:
    """The posterior of each arm's mean value. All tables are [S, K]."""

    mean: Floats
    deviation: Floats  # of the mean
    variance: Floats  # of a single bid
    average_bid: Floats  # without the prior, where there are bids

    @classmethod
    def of(
        cls, evidence: Evidence, arms: Arms, value_range: tuple[float, float]
    ) -> "ValuePosterior":
        """The moments of a Bayesian bootstrap of the bids, with imagined ones at both ends.

        For bids of 0 or 1 that is the usual Beta posterior. For quiet bids it is far narrower.
        """
        assert evidence.bid_squares is not None
        tables = evidence.bid_counts, evidence.bid_sums, evidence.bid_squares
        counts, sums, squares = (arms.pooled(np.asarray(table, np.float64)) for table in tables)
        low, high = _plausible_range(counts, sums, squares, arms.owners, value_range)
        # If every bidder has an arm in every allocation, they share one prior between them.
        prior = PRIOR_BIDS / (1 if arms.private else arms.bidders)
        weight = counts + 2 * prior
        mean = (sums + prior * (low + high)) / weight
        variance = np.maximum((squares + prior * (low**2 + high**2)) / weight - mean**2, 0)
        average = np.divide(sums, counts, out=mean.copy(), where=counts > 0)
        return cls(mean, np.sqrt(variance / (weight + 1)), variance, average)

    def only(self, arms: Bools) -> "ValuePosterior":
        """This posterior, with a value of exactly 0 for the other arms."""
        return self if arms.all() else ValuePosterior(*(t * arms for t in vars(self).values()))

    @property
    def width(self) -> float:
        """Four standard deviations of a mean, on average."""
        return 4 * float(self.deviation.sum()) / max(self.deviation.size, 1)


@dataclass(frozen=True, eq=False)
class KernelPosterior:
    """A Dirichlet distribution for each row of the kernel."""

    mean: Floats  # [S, A, S]
    variance_share: Floats  # [S, A]: a row's posterior variance, over that of a single transition

    @classmethod
    def of(cls, transitions: Ints, prior: Ints | float) -> "KernelPosterior":
        """`prior` holds imagined transitions, besides a few that lead to all states equally."""
        counts = transitions + prior + PRIOR_VISITS / transitions.shape[2]
        weight = counts.sum(axis=2)
        return cls(counts / weight[..., None], 1 / (weight + 1))

    def variance(self, bias: Floats) -> Floats:
        """[S, A]: the variance of the next state's bias, in a single transition.

        Times `variance_share`, it is that of the expected bias. To first order, drawing a kernel is
        the same as adding such noise to the rewards. So all draws can be solved with the mean one.
        """
        centred = bias - bias.mean()
        return np.asarray(np.maximum(self.mean @ centred**2 - (self.mean @ centred) ** 2, 0))

    @property
    def width(self) -> float:
        """Four standard deviations of a probability, on average."""
        variances = self.mean * (1 - self.mean) * self.variance_share[..., None]
        return 4 * float(np.sqrt(variances).sum()) / variances.size


def borrowed_transitions(transitions: Ints) -> Ints | None:
    """[S, A, S]: the other allocations' transitions, unless there is a sign that rows differ.

    Where states change rarely, noise in separate rows would look like a large effect of sales.
    The sign is a G statistic more than three standard deviations above its degrees of freedom.
    """
    visits, totals = transitions.sum(axis=2, keepdims=True), transitions.sum(axis=1, keepdims=True)
    expected = visits * (totals / np.maximum(visits.sum(axis=1, keepdims=True), 1))
    seen = (transitions > 0) & (expected > 0)  # a product of faded counts may round to 0
    g = 2 * transitions[seen] @ np.log(transitions[seen] / expected[seen])
    rows, columns = ((counts > 0).sum(axis=(1, 2)) for counts in (visits, totals))
    freedom = np.maximum(rows - 1, 0) @ np.maximum(columns - 1, 0)
    others: Ints = totals - transitions
    return others if g <= freedom + 3 * np.sqrt(2 * freedom) else None


def _plausible_range(
    counts: Floats, sums: Floats, squares: Floats, owners: Ints, value_range: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Each arm's range, cut to twice the size of its bids, but not below the median bidder's.

    So neither a wide range nor one large bidder distorts the prior of the others. Each bidder
    counts once, or she could narrow her rivals' priors with tiny bids on many arms.
    """
    sizes = _sizes(abs(sums), squares)
    totals: list[Any] = [np.bincount(owners, table.sum(axis=0)) for table in (abs(sums), squares)]
    by_bidder = _sizes(*totals)
    known = np.sort(by_bidder[by_bidder > 0])
    typical, largest = (known[(len(known) - 1) // 2], sizes.max()) if len(known) else (np.inf,) * 2
    reach = np.where(counts > 0, np.maximum(2 * sizes, TYPICAL_REACH * typical), 2 * largest)
    low = np.where(sums < 0, np.maximum(value_range[0], -reach), 0)  # a low prior stops exploring
    return low, np.minimum(value_range[1], reach)


def _sizes(sums: Floats, squares: Floats) -> Floats:
    """The size of a bid that is not 0, in which large bids count most. It is 0 if all are 0."""
    sizes: Floats = np.divide(squares, sums, out=np.where(squares > 0, np.inf, 0), where=sums > 0)
    return sizes


@compiled
def _pool(table: Floats, bidder: Ints, action: Ints, arm: Ints, sums: Floats) -> None:
    for state in range(len(sums)):
        for entry in range(len(arm)):
            sums[state, arm[entry]] += table[bidder[entry], state, action[entry]]


@compiled
def _add_up(values: Floats, action: Ints, arm: Ints, totals: Floats) -> None:
    for table, state in np.ndindex(totals.shape[:2]):
        for entry in range(len(arm)):
            totals[table, state, action[entry]] += values[table, state, arm[entry]]
