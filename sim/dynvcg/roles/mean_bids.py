"""Each bidder's mean bid in an episode, which shows how learners' bids change."""

from typing import Any

import numpy as np

from dynvcg.model.items import ItemAuction
from dynvcg.model.market import Auction, Floats, Ints


class MeanBids:
    """Over the rounds in which she received something, or all rounds if that isn't public."""

    def __init__(self, auction: Auction) -> None:
        self._counted: Any = True if auction.receives is None else auction.receives[:, None] > 0
        if isinstance(auction, ItemAuction):
            self._counted = auction.items.sizes[:, None] > 0
        self._before: Any = 0.0

    def since_last(self, counts: Ints, sums: Floats) -> Floats:
        """[n], from the totals [n, S, A] of all bids so far."""
        totals = (np.array([counts, sums]) * self._counted).sum(axis=(2, 3))
        (count, total), self._before = totals - self._before, totals
        return np.asarray(total / np.where(count > 0, count, np.nan))
