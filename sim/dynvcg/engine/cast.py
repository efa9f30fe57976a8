"""Who plays a run: how to make each role, new or from a checkpoint, wherever it is to live."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from numpy.random import SeedSequence

from dynvcg.engine.options import Options
from dynvcg.engine.setup import Setup
from dynvcg.plugins.pickling import loads_afresh
from dynvcg.roles.bidder import Bidder, BidderBrief
from dynvcg.roles.market import Market
from dynvcg.roles.records import Progress
from dynvcg.roles.seller import Seller, SellerBrief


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


def new_cast(setup: Setup, options: Options) -> Cast:
    model, players = setup.model, setup.players
    allies = _allies(setup)
    bidders: dict[str, Callable[[], Bidder]] = {}
    for seat, (name, player) in enumerate(zip(model.auction.bidders, players, strict=True)):
        brief = BidderBrief(
            model.auction,
            seat,
            model.rewards[seat].copy(),  # a view would lead to the others' tables
            player.noise,
            player.strategy,
            player.network,
            allies[seat],
            keys=_keys(setup.seed, 1 + seat, count=5),
            horizon=setup.rounds,
            timeout=math.inf if options.realtime else setup.timeout,  # there, a stall is silence
            trace=options.trace,
        )
        bidders[name] = partial(Bidder, brief)
    kernel = model.kernel if setup.mechanism.build().offline else None
    terms = setup.view, setup.mechanism, setup.rounds, setup.deadline, setup.missing_is_zero
    return Cast(
        partial(Seller, SellerBrief(*terms, kernel, setup.mechanism_timeout)),
        partial(Market, model.kernel, *_keys(setup.seed, 0, count=1)),
        bidders,
        allies,
    )


def saved_cast(setup: Setup, roles: list[bytes]) -> Cast:
    seller, market, *bidders = (partial(loads_afresh, saved) for saved in roles)
    names = setup.model.auction.bidders
    return Cast(seller, market, dict(zip(names, bidders, strict=True)), _allies(setup))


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
