"""What the seller asks of a mechanism, and all that she tells it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from dynvcg.model.market import Auction, Bools, Floats, Ints
from dynvcg.model.presence import among
from dynvcg.plugins.base import Pluggable


@dataclass(frozen=True, eq=False)
class SellerView:
    """What the seller knows before the first round, or after a public event."""

    auction: Auction
    alpha: float  # no transition is less likely than this
    seller_rewards: Floats  # [S, A]; -inf where an allocation is impossible. See also `ItemModel`
    rng: np.random.Generator  # the mechanism's own, seeded from the run's seed
    present: Bools  # [n]: who has joined, has not left, and is not out of budget

    def among_present(self) -> tuple[Auction, Floats]:
        """`auction` and `seller_rewards`, in which an absent bidder can't receive anything."""
        return among(self.auction, self.seller_rewards, self.present)


@dataclass(frozen=True, eq=False)
class Disclosure:
    """The true kernel and the bidders' reports. Only an offline mechanism gets them."""

    kernel: Floats  # [S, A, S]
    reports: Floats  # [n, S, A]: the table that each bidder reported


class UnlistedCounts(NamedTuple):
    """What `transitions` doesn't tell in an unlisted market."""

    visits: Ints  # [n, S, B]: the rounds in which each bidder had each bundle
    move_products: Floats  # [S, R, R]: the total of each product of two rules' weights


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the seller has counted, from the first round to the end of an episode.

    In an unlisted market, bids are counted by bundle, [n, S, B], and `transitions` by rule,
    [S, R, S]: each round adds its move's weight to every rule.
    """

    episode: int  # the one just ended, from 1
    rounds: int
    transitions: Ints  # [S, A, S]: times that s' followed (s, a)
    bid_counts: Ints  # [n, S, A]: bids counted so far, missed ones among them
    bid_sums: Floats  # [n, S, A]: their total, in the user's units
    bid_squares: Floats | None = None  # [n, S, A]: the total of their squares, if it is needed
    unlisted: UnlistedCounts | None = field(default=None, kw_only=True)
    paid: Floats | float = field(default=0.0, kw_only=True)  # [n]: in all


class Phases(NamedTuple):
    """The lengths of an episode's two phases, in rounds."""

    mixing: int  # free of charge
    stationary: int  # priced; at least 1


@dataclass(frozen=True, eq=False)
class Terms:
    """The allocation policy and prices for one episode."""

    policy: Floats  # [S, A]: π(a | s)
    prices: Floats  # [n] flat, or [n, S, A] by state and allocation
    # Figures for the episode table: kernel_width, reward_width, delta, restarts, fallbacks...
    notes: Mapping[str, float] = field(default_factory=dict)
    # [S, J, n], in an unlisted market only: the allocations that the policy [S, J] chooses among.
    menu: Ints | None = None


@dataclass(frozen=True)
class Promises:
    """What a mechanism claims about itself. Audits and findings read this, and never its name."""

    epsilon: float | None = None  # the share of the welfare at stake that it may lose for ever
    tends_to_vcg: bool = False  # with truthful bidders, its outcome approaches offline VCG's
    overcharges: bool = False  # its prices are too high on purpose until it has learned
    faster: str | None = None  # the name of a mechanism that learns the same in fewer rounds
    truthful: bool = False  # truthful bidding is best, even if the outcome is not VCG's
    truthful_for_one_unit: bool = False  # in one sealed-bid sale, for a bidder who wants one unit


class BaseMechanism(Pluggable, ABC):
    """What `Mechanism` and `SealedBid` share. The constructor's parameters are scenario keys."""

    kind = "mechanism"
    homes = ("dynvcg.mechanisms.builtin", "dynvcg.mechanisms.sealed")
    # What it needs. A market that can't provide it is refused before the run.
    offline: ClassVar[bool] = False  # a Disclosure: the true kernel and the bidders' tables
    needs_every_transition: ClassVar[bool] = True  # α > 0, unless it is offline
    needs_listed_market: ClassVar[bool] = True  # if not, it also takes an `ItemAuction`
    needs_bid_squares: ClassVar[bool] = False  # `Evidence.bid_squares`, which costs some time

    def promises(self) -> Promises:
        """By default, nothing is promised."""
        return Promises()

    def remembers_for(self) -> float | None:
        """Its setting `memory`, which may be infinite. None if it has no such setting."""
        return None

    def prepare(self, view: SellerView) -> None:
        """Called first. Raises InputError if the settings can't work in this market."""

    def check_kernel(self, kernel: Floats) -> None:
        """Raise InputError if the settings can't work under the true kernel [S, A, S].

        It is called before the run, on a prepared instance that never plays.
        """

    @abstractmethod
    def phases(self, episode: int, start: int) -> Phases:
        """The lengths of an episode (from 1) that follows `start` rounds.

        The seller asks before the first round, so the answer can't depend on any evidence.
        """


class Mechanism(BaseMechanism):
    """Sets the terms of each episode: a policy, and prices. Bidders report after the allocation."""

    @abstractmethod
    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        """The terms of the first episode."""

    @abstractmethod
    def update(self, evidence: Evidence) -> Terms:
        """The terms of the next episode."""

    def revise(
        self, view: SellerView, evidence: Evidence, disclosure: Disclosure | None
    ) -> Terms | None:
        """New terms for the rest of an episode, once `view.present` or her own rewards change.

        `evidence` has the bids as of the last episode's end, and all else up to now. With None,
        the terms stay. In any case, what an absent bidder would get is left unsold.
        """
        return self.first_terms(disclosure) if disclosure else None
