"""Sealed-bid auctions for one item: the K highest bids at or above the reserve win a unit each."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from dynvcg.jit import compiled
from dynvcg.mechanisms.base import BaseMechanism, Phases, Promises
from dynvcg.mechanisms.constants import Positive
from dynvcg.mechanisms.schedules import Geometric
from dynvcg.model.lots import Lots
from dynvcg.model.market import Floats

Weights = tuple[float, float, float]  # of her bid, the lowest winning and the highest losing one


class Sale(NamedTuple):
    """One round's bids, once the winners are known."""

    round: int
    state: int
    bids: list[float]  # all those at or above the reserve, highest first
    sold: int  # the first `sold` of them win
    reserve: float
    lowest_winning: float
    highest_losing: float  # or the reserve, if no bid at or above it loses


class SaleTerms(NamedTuple):
    """What every bidder knows about the auction."""

    units: int
    reserve: Floats  # [S]
    tells_bid_to_win: bool
    known_price: bool  # whether `weights` give the price, as they do in the built-in auctions
    weights: Weights


@dataclass
class SealedBid(BaseMechanism):
    """An auction that is held in every round, and never looks ahead. Define `price`."""

    needs_every_transition = False
    needs_listed_market = False
    reserve: float | None = None  # by default the seller's own value of a unit, in each state
    feedback: Literal["own", "bid-to-win"] = "own"
    episode_scale: Positive = 1.0  # episodes serve only to record the run

    @abstractmethod
    def price(self, rank: int, sale: Sale) -> float:
        """What the winning bid `sale.bids[rank]` pays for its unit."""

    def phases(self, episode: int, start: int) -> Phases:
        return Geometric().after(start, self.episode_scale)

    def sale_terms(self, lots: Lots) -> SaleTerms:
        reserve = lots.own_reserve if self.reserve is None else self.reserve
        known = type(self).price is WeightedPrice.price
        weights = getattr(self, "weights", ()) if known else (0.0, 0.0, 0.0)
        by_state = np.full(len(lots.own_reserve), reserve, np.float64)
        own, lowest, losing = map(float, weights)
        tells = self.feedback == "bid-to-win"
        return SaleTerms(lots.units, by_state, tells, known, (own, lowest, losing))


@compiled
def unit_price(weights: Weights, bid: float, lowest_winning: float, highest_losing: float) -> float:
    """The rule of the built-in auctions. The seller uses it, and so do bidders who learn."""
    return weights[0] * bid + weights[1] * lowest_winning + weights[2] * highest_losing


class WeightedPrice(SealedBid):
    weights: ClassVar[Weights]

    def price(self, rank: int, sale: Sale) -> float:
        return unit_price(self.weights, sale.bids[rank], sale.lowest_winning, sale.highest_losing)


class FirstPrice(WeightedPrice):
    """Sealed bids. Each winning bid pays itself."""

    name = "first-price"
    weights = (1.0, 0.0, 0.0)


class UniformPrice(WeightedPrice):
    """Sealed bids. Each unit costs the lowest winning bid, as in the EU ETS."""

    name = "uniform-price"
    weights = (0.0, 1.0, 0.0)


class SecondPrice(WeightedPrice):
    """Sealed bids. Each unit costs the highest losing bid, or else the reserve."""

    name = "second-price"
    weights = (0.0, 0.0, 1.0)

    def promises(self) -> Promises:
        return Promises(truthful_for_one_unit=True)
