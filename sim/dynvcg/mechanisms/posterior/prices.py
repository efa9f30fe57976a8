"""What each bidder owes for her rounds, and the flat price that collects it.

An allocation's *shortfall* is the welfare lost, now and later, by making it once in place of the
best one. Under VCG a bidder pays, in each round, the shortfall as it would be without her. That
is a price for each state and bundle, which rests on her rivals' bids.

After every episode, all her past rounds are priced again with the latest estimates. So a lie can't
pay by distorting an estimate for a while.
"""

from typing import Any

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.market import Bools, Floats, Ints

REPAYMENT = 0.5  # the share of a debt or a credit that one episode settles


@compiled
def round_prices(bundles: Ints, shortfalls: Floats, without: Floats, bids: Floats) -> Floats:
    """[n, S, A]: what each bidder owes for one round of each state and allocation.

    `bundles` [n, A] numbers her bundles from 0 to A. `shortfalls` is [S, A], and `without` has it
    for the market without each bidder. She doesn't pay for the seller's mistakes: a round is priced
    as the best allocation that gives her the same bundle. If that bundle is not the one that she
    should have had, it costs no more than she `bids` for it.
    """
    prices = np.empty(without.shape)
    best = np.empty(bundles.shape[1] + 1, np.int64)  # by bundle
    for bidder, state in np.ndindex(without.shape[:2]):
        own, lost = bundles[bidder], shortfalls[state]
        best[:], top = -1, 0
        for action, bundle in enumerate(own):
            if best[bundle] < 0 or lost[action] < lost[best[bundle]]:
                best[bundle] = action
            if lost[action] < lost[top]:
                top = action
        for action, bundle in enumerate(own):
            price = without[bidder, state, best[bundle]]
            if bundle != own[top]:
                price = min(price, bids[bidder, state, action])
            prices[bidder, state, action] = max(price, 0.0)
    return prices


class Accounts:
    """What each bidder owes. Rounds before a public event are not priced again after it."""

    def __init__(self, bidders: int) -> None:
        self._closed = np.zeros(bidders)  # for those rounds
        self._closed_visits: Any = 0
        self.costs: Any = 0  # [n, S, A or B]: of one round, by the latest estimates

    def fade(self, kept: float) -> None:
        self._closed, self._closed_visits = kept * self._closed, kept * self._closed_visits

    def close(self, visits: Ints, bidders: Bools) -> None:
        """Fix what these bidders owe for the rounds so far. `visits` is [n or 1, S, A or B]."""
        new = (visits - self._closed_visits) * bidders[:, None, None]
        self._closed = self._closed + (self.costs * new).sum(axis=(1, 2))
        self._closed_visits = self._closed_visits + new

    def prices(self, visits: Ints, coming: Floats, paid: Floats | float, length: int) -> Floats:
        """[n]: flat prices for the next `length` rounds, whose occupancy is `coming`.

        No price is negative, so a credit may have to wait.
        """
        owed = self._closed + (self.costs * (visits - self._closed_visits)).sum(axis=(1, 2))
        per_round = (self.costs * coming).sum(axis=(1, 2))
        return np.asarray(np.maximum(per_round + REPAYMENT * (owed - paid) / length, 0))
