"""The bidders that `fit` assumes. A price history doesn't show their values."""

from dataclasses import dataclass

import numpy as np

from dynvcg.model.market import Floats


@dataclass(frozen=True)
class AssumedBidders:
    """Their values of single lots are evenly spaced, and the highest losing one is the price."""

    count: int
    lots: int  # on offer in each round
    demand: int  # the lots that each bidder would take

    @property
    def gap(self) -> float:
        """The distance between neighbouring values, as a share of the price."""
        wanted = self.count * self.demand
        if wanted > 100:
            return float(f"{0.5 / wanted:.1g}")
        return max(0.01, round(min(0.1, 0.5 / wanted), 2))

    def marginal_values(self, prices: Floats) -> Floats:
        """[n, demand, S], from each regime's price [S]. Every first lot ranks above any second."""
        places = (np.arange(self.count)[:, None] - np.arange(len(prices))) % self.count
        ranks = places[:, None] + self.count * np.arange(self.demand)[:, None]
        return np.asarray(prices + np.abs(prices) * self.gap * (self.lots - ranks))

    def description(self) -> str:
        """The assumption in words."""
        wanted = "one lot each"
        if self.demand > 1:
            wanted = f"up to {self.demand:,} lots each, with less value for each further lot"
        return (
            f"{self.count:,} truthful bidders want {wanted}, and {self.lots:,} "
            f"{'is' if self.lots == 1 else 'are'} on offer. Their values are not from the data: "
            f"they lie {100 * self.gap:g}% apart, their order changes with the regime, and the "
            "highest losing value is the regime's mean price"
        )
