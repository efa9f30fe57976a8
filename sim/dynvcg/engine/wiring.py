"""Give each role its part of a run's setup, and nothing that it may not know."""

import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dynvcg.engine.options import Options
from dynvcg.engine.setup import Sealed, Setup
from dynvcg.mechanisms.base import SellerView
from dynvcg.model.market import Model
from dynvcg.roles.bidder import Bidder, BidderSetup
from dynvcg.roles.market import Market
from dynvcg.roles.rounds import ByCounts, EachRound, PosterSetup
from dynvcg.roles.sealed.bidder import SealedBidder, SealedBidderSetup
from dynvcg.roles.sealed.seller import SealedRounds, SealedSetup
from dynvcg.roles.seller import Seller, SellerSetup
from dynvcg.time_limits import TimeLimit


@dataclass(frozen=True)
class Roles:
    """Functions that make each role, in whichever process a backend chooses for it."""

    seller: Callable[[], Seller]
    market: Callable[[], Market]
    bidders: dict[str, Callable[..., Bidder]]  # by name, in the order of seats
    allies: list[tuple[int, ...]]  # by seat


def wire(
    setup: Setup, options: Options, limit: TimeLimit, saved: list[bytes] | None = None
) -> Roles:
    """New roles, or those that a backend has `saved`. `limit` is for each user's strategy."""
    model, coalitions, seller = setup.model, setup.coalitions(), _seller_setup(setup)
    # In real time a slow bidder is not stopped. She only misses rounds.
    limit = replace(limit, per_call=math.inf if options.realtime else setup.timeout)
    bidders: dict[str, Callable[..., Bidder]] = {}
    allies = []
    for seat, (name, player) in enumerate(zip(model.auction.bidders, setup.players, strict=True)):
        allies.append(tuple(s for s in coalitions.get(player.coalition or "", ()) if s != seat))
        auction = model.auction.seen_by(seat)
        own = BidderSetup(
            auction,
            seat,
            model.rewards[seat, :, : len(auction.actions)].copy(),  # a view leads to the others'
            player.noise,
            player.strategy,
            player.network,
            allies[seat],
            keys=_keys(setup.seed, 1 + seat, count=5),
            horizon=setup.rounds,
            time_limit=limit,
            trace=options.trace,
        )
        kind, own = _sealed_bidder(own, setup.sealed) if setup.sealed else (Bidder, own)
        bidders[name] = partial(kind.restore, own, saved[2 + seat]) if saved else partial(kind, own)
    if saved:
        market = partial(pickle.loads, saved[1])
        return Roles(partial(Seller.restore, seller, saved[0]), market, bidders, allies)
    market = partial(Market, model.kernel, _keys(setup.seed, 0, count=2)[0])
    return Roles(partial(Seller, seller), market, bidders, allies)


def _seller_setup(setup: Setup) -> SellerSetup:
    model, sealed = setup.model, setup.sealed
    view, times = seller_view(model, setup.seed), (setup.rounds, setup.deadline, setup.timeout)
    if sealed:
        *_, ties, rows = _keys(setup.seed, 0, count=4)
        common = view, setup.mechanism, SealedRounds, *times
        return SealedSetup(*common, sealed.lots, sealed.terms, model.kernel.shape[1], (ties, rows))
    player = ByCounts if setup.sampling == "counts" else EachRound
    kernel = model.kernel if setup.offline else None
    return PosterSetup(view, setup.mechanism, player, *times, setup.missing_is_zero, kernel)


def _sealed_bidder(own: BidderSetup, sealed: Sealed) -> tuple[type[Bidder], BidderSetup]:
    lots, terms = sealed.lots, sealed.terms._replace(reserve=sealed.terms.reserve.copy())
    held, alone, draw = lots.held[own.seat], lots.alone[own.seat], sealed.knows_draw
    return SealedBidder, SealedBidderSetup(
        **vars(own), terms=terms, held=held, alone=alone, most=lots.most, knows_draw=draw
    )


def seller_view(model: Model, seed: int) -> SellerView:
    """A new copy each time, because a mechanism may write to it."""
    rng = np.random.Generator(np.random.SFC64(_keys(seed, 0, count=2)[1]))
    return SellerView(replace(model.auction), model.alpha, model.seller_rewards.copy(), rng)


def _keys(seed: int, role: int, count: int) -> tuple[int, ...]:
    """Independent keys for random streams. They have 63 bits, so that numba sees a single type."""
    words = np.random.SeedSequence(seed, spawn_key=(role,)).generate_state(count, "uint64")
    return tuple(word >> 1 for word in words.tolist())
