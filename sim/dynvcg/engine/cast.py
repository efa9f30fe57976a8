"""Who plays a run: how to make each role, new or from a checkpoint, wherever it is to live."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from numpy.random import SeedSequence

from dynvcg.engine.options import Options
from dynvcg.engine.setup import Setup
from dynvcg.roles.bidder import Bidder, BidderBrief
from dynvcg.roles.market import Market
from dynvcg.roles.records import Progress
from dynvcg.roles.seller import Seller, SellerBrief
from dynvcg.time_limits import TimeLimit


@dataclass(frozen=True)
class Cast:
    """Each maker holds only what its role may know."""

    seller: Callable[[], Seller]
    market: Callable[[], Market]
    bidders: dict[str, Callable[[], Bidder]]  # by name, in the order of seats
    allies: list[tuple[int, ...]]  # by seat


class Stage(Protocol):
    """A backend with a cast on it. Its module offers `session(options)`, a context that holds
    what all stages share, and `open_stage(cast, options)`, a context that holds one."""

    def advance(self, until: int, seconds: float) -> Progress: ...

    def save(self) -> list[bytes]:
        """The seller, the market and each bidder, pickled."""

    def take_traces(self) -> list[list[dict[str, Any]]]:
        """What each bidder has recorded since the last call."""

    def outgrown(self) -> bool:
        """Whether a new stage would spread over more nodes."""


def new_cast(setup: Setup, options: Options, match_limit: TimeLimit | None = None) -> Cast:
    """`match_limit` limits the total time of each user's strategy."""
    briefs = _bidder_briefs(setup, options, match_limit or TimeLimit())
    return Cast(
        partial(Seller, _seller_brief(setup)),
        partial(Market, setup.model.kernel, *_keys(setup.seed, 0, count=1)),
        {name: partial(Bidder, brief) for name, brief in briefs.items()},
        _allies(setup),
    )


def saved_cast(setup: Setup, options: Options, roles: list[bytes]) -> Cast:
    seller, market, *bidders = roles
    briefs = _bidder_briefs(setup, options, TimeLimit())
    return Cast(
        partial(Seller.restore, _seller_brief(setup), seller),
        partial(pickle.loads, market),
        {name: partial(Bidder.restore, b, bidders[b.seat]) for name, b in briefs.items()},
        _allies(setup),
    )


def _seller_brief(setup: Setup) -> SellerBrief:
    kernel = setup.model.kernel if setup.mechanism.build().offline else None
    terms = setup.view, setup.mechanism, setup.rounds, setup.deadline, setup.missing_is_zero
    return SellerBrief(*terms, kernel, setup.mechanism_timeout)


def _bidder_briefs(setup: Setup, options: Options, limit: TimeLimit) -> dict[str, BidderBrief]:
    model, allies = setup.model, _allies(setup)
    if not options.realtime:  # in real time, a slow bidder only misses rounds
        limit = replace(limit, per_call=setup.timeout)
    return {
        model.auction.bidders[seat]: BidderBrief(
            model.auction,
            seat,
            model.rewards[seat].copy(),  # a view would lead to the others' tables
            player.noise,
            player.strategy,
            player.network,
            allies[seat],
            keys=_keys(setup.seed, 1 + seat, count=5),
            horizon=setup.rounds,
            time_limit=limit,
            trace=options.trace,
        )
        for seat, player in enumerate(setup.players)
    }


def _allies(setup: Setup) -> list[tuple[int, ...]]:
    coalitions = setup.coalitions()
    return [
        tuple(ally for ally in coalitions.get(player.coalition or "", ()) if ally != seat)
        for seat, player in enumerate(setup.players)
    ]


def _keys(seed: int, role: int, count: int) -> tuple[int, ...]:
    """Independent keys for one role's streams; 63 bits, so that numba sees a single type."""
    words = SeedSequence(seed, spawn_key=(role,)).generate_state(count, "uint64")
    return tuple(word >> 1 for word in words.tolist())
