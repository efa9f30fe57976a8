"""The two orders of a round. `prepare` chooses one, and it sets up the roles that play it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.model.lots import Lots, marginal_values
from dynvcg.model.market import Floats, Model
from dynvcg.roles.bidder import Bidder, BidderSetup
from dynvcg.roles.rounds import ByCounts, EachRound, PosterSetup
from dynvcg.roles.sealed.bidder import SealedBidder, SealedBidderSetup
from dynvcg.roles.sealed.seller import SealedRounds, SealedSetup
from dynvcg.roles.seller import RoundPlayer, SellerSetup
from dynvcg.strategies.base import Strategy, learns_by_episode, observes


@dataclass(frozen=True, eq=False)
class Order(ABC):
    """How a run's rounds are played."""

    sampling: str  # "rounds" or "counts"
    offline: bool  # whether the mechanism needs the true kernel and the bidders' tables
    missing_is_zero: bool  # whether a bid that misses its deadline counts as 0

    @property
    @abstractmethod
    def sale_terms(self) -> SaleTerms | None:
        """Those of the first sealed-bid sale. None in the poster's order."""

    @property
    @abstractmethod
    def round_player(self) -> Callable[..., RoundPlayer]:
        """The class with which the seller plays the rounds."""

    @abstractmethod
    def seller(
        self, common: SellerSetup, model: Model, keys: tuple[int, int], has_learners: bool
    ) -> SellerSetup:
        """The seller's setup, with what this order adds. `keys` are for two random streams."""

    @abstractmethod
    def bidder(self, common: BidderSetup) -> tuple[type[Bidder], BidderSetup]:
        """A bidder's class, and her setup with what this order adds."""

    @abstractmethod
    def known_to(self, seat: int, model: Model) -> list[Floats]:
        """The tables that a bidder is told of. She hears of a change only if it alters one."""

    @abstractmethod
    def bid_values(self, seat: int, rewards: Floats) -> Floats:
        """[S, A]: the mean values that a strategy sees, given its bidder's `rewards`."""

    @abstractmethod
    def learns(self, strategy: Strategy) -> bool:
        """Whether this strategy learns from its results here."""

    @abstractmethod
    def waits(self, rounds: int, episodes: int, observed: bool) -> int:
        """How often the seller waits for the other roles with nothing else to do."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What this order adds to a run's summary."""


@dataclass(frozen=True, eq=False)
class PosterOrder(Order):
    """The seller allocates, and then the bidders report."""

    @property
    def sale_terms(self) -> None:
        return None

    @property
    def round_player(self) -> Callable[..., RoundPlayer]:
        return ByCounts if self.sampling == "counts" else EachRound

    def seller(
        self, common: SellerSetup, model: Model, keys: tuple[int, int], has_learners: bool
    ) -> SellerSetup:
        return PosterSetup(
            **vars(common),
            missing_is_zero=self.missing_is_zero,
            kernel=model.kernel if self.offline else None,
            records_mean_bids=has_learners,
        )

    def bidder(self, common: BidderSetup) -> tuple[type[Bidder], BidderSetup]:
        return Bidder, common

    def known_to(self, seat: int, model: Model) -> list[Floats]:
        return [model.rewards[seat]]

    def bid_values(self, seat: int, rewards: Floats) -> Floats:
        return rewards.copy()

    def learns(self, strategy: Strategy) -> bool:
        return learns_by_episode(strategy)

    def waits(self, rounds: int, episodes: int, observed: bool) -> int:
        return episodes if self.sampling == "counts" else 0

    def summary(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, eq=False)
class SealedOrder(Order):
    """The bidders bid, and then the seller sells."""

    lots: Lots
    terms: dict[int, SaleTerms]  # by the first round of each stretch
    knows_draw: bool  # whether bidders see their drawn values before they bid

    @property
    def sale_terms(self) -> SaleTerms:
        return self.terms[0]

    @property
    def round_player(self) -> Callable[..., RoundPlayer]:
        return SealedRounds

    def seller(
        self, common: SellerSetup, model: Model, keys: tuple[int, int], has_learners: bool
    ) -> SellerSetup:
        rows = model.kernel.shape[1]
        return SealedSetup(**vars(common), lots=self.lots, terms=self.terms, rows=rows, keys=keys)

    def bidder(self, common: BidderSetup) -> tuple[type[Bidder], BidderSetup]:
        starts = 0, *(start for start, _ in common.changes)
        return SealedBidder, SealedBidderSetup(
            **vars(common),
            terms=tuple(deepcopy(self.terms[start]) for start in starts),
            held=self.lots.held[common.seat],
            alone=self.lots.alone[common.seat],
            most=self.lots.most,
            knows_draw=self.knows_draw,
        )

    def known_to(self, seat: int, model: Model) -> list[Floats]:
        return [model.rewards[seat], model.seller_rewards]  # the reserve is public

    def bid_values(self, seat: int, rewards: Floats) -> Floats:
        """They are those of the last unit that she holds in each allocation."""
        return marginal_values(rewards, self.lots.alone[seat])[:, self.lots.held[seat]]

    def learns(self, strategy: Strategy) -> bool:
        return observes(strategy)

    def waits(self, rounds: int, episodes: int, observed: bool) -> int:
        return rounds if observed or self.lots.sales_move else 0

    def summary(self) -> dict[str, Any]:
        terms = self.sale_terms
        auction = {
            "units": terms.units,
            "reserve": terms.reserve.tolist(),
            "feedback": "bid-to-win" if terms.tells_bid_to_win else "own",
            "value_known": "before" if self.knows_draw else "after",
            "sales_move_market": self.lots.sales_move,
        }
        return {"sealed": auction, "learners": []}
