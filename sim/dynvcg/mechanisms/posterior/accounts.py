"""Prices that let each bidder keep her contribution to welfare, over the whole run.

Under VCG, a bidder's utility is her *contribution*: the best welfare with her, less the best
without her. So she owes all that she has bid so far, less her contribution in each round. Both are
estimated anew after every episode, which makes good the errors of earlier prices. A lie therefore
can't pay by distorting an estimate for a while.
"""

import numpy as np

from dynvcg.model.market import Floats

BIDDERS_SHARE = 0.5  # of the welfare lost to learning; the seller bears the rest
REPAYMENT = 0.5  # the share of a debt or a credit that one episode settles


class Accounts:
    def __init__(self, bidders: int) -> None:
        self._paid, self._prices = np.zeros(bidders), np.zeros(bidders)
        self._rounds = 0

    def next_prices(
        self,
        rounds: int,
        length: int,
        received: Floats,
        expected: Floats,
        contributions: Floats,
        regret: float,
    ) -> Floats:
        """[n]: flat prices for the `length` priced rounds that follow `rounds` earlier ones.

        By her bids, each bidder has `received` so much in all, and is `expected` to receive so much
        in each coming round. `regret` is the welfare lost to learning per round.
        """
        self._paid += self._prices * self._rounds
        gains = np.maximum(contributions, 0)
        share = min(max(regret, 0) / gains.sum(), 1) if gains.any() else 0.0
        keeps = contributions - BIDDERS_SHARE * share * gains
        debt = received - rounds * keeps - self._paid
        self._prices = np.maximum(expected - keeps + REPAYMENT * debt / length, 0)
        self._rounds = length
        return self._prices
