"""Give each role its part of a run's setup, and nothing that it may not know."""

import math
import pickle
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from dynvcg.engine.options import Options
from dynvcg.engine.setup import Sealed, Setup
from dynvcg.mechanisms.base import SellerView
from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.mechanisms.stretches import Stretch
from dynvcg.model.market import Bools, Model
from dynvcg.roles.bidder import Bidder, BidderSetup
from dynvcg.roles.market import Market
from dynvcg.roles.rounds import ByCounts, EachRound, PosterSetup
from dynvcg.roles.sealed.bidder import SealedBidder, SealedBidderSetup
from dynvcg.roles.sealed.seller import SealedRounds, SealedSetup
from dynvcg.roles.seller import Conditions, Seller, SellerSetup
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
    presence = tuple((stretch.start, stretch.present) for stretch in setup.stretches)
    changed = [(a, b) for a, b in pairwise(setup.stretches) if a.model is not b.model]
    for seat, (name, player) in enumerate(zip(model.auction.bidders, setup.players, strict=True)):
        allies.append(tuple(s for s in coalitions.get(player.coalition or "", ()) if s != seat))
        auction = model.auction.seen_by(seat)
        starts = _changes_for(setup, seat, changed)
        # Copies, as a view would lead to the others' values.
        tables = [
            (s.start, s.model.rewards[seat, :, : len(auction.actions)].copy()) for s in starts
        ]
        own = BidderSetup(
            auction,
            seat,
            tables[0][1],
            tuple(tables[1:]),
            presence,
            player.limits,
            player.noise,
            player.strategy,
            player.network,
            allies[seat],
            keys=_keys(setup.seed, 1 + seat, count=5),
            horizon=setup.rounds,
            time_limit=limit,
            trace=options.trace,
        )
        kind, own = _sealed_bidder(own, setup, setup.sealed) if setup.sealed else (Bidder, own)
        bidders[name] = partial(kind.restore, own, saved[2 + seat]) if saved else partial(kind, own)
    if saved:
        market = partial(pickle.loads, saved[1])
        return Roles(partial(Seller.restore, seller, saved[0]), market, bidders, allies)
    kernels = [
        (b.start, b.model.kernel) for a, b in changed if (a.model.kernel != b.model.kernel).any()
    ]
    market = partial(Market, model.kernel, _keys(setup.seed, 0, count=2)[0], kernels)
    return Roles(partial(Seller, seller), market, bidders, allies)


def _changes_for(setup: Setup, seat: int, changed: list[tuple[Stretch, Stretch]]) -> list[Stretch]:
    """The first stretch, and those that change her values or the reserve that she is told."""

    def known(model: Model) -> tuple[bytes, bytes]:
        return model.rewards[
            seat
        ].tobytes(), model.seller_rewards.tobytes() if setup.sealed else b""

    return [setup.stretches[0], *(b for a, b in changed if known(a.model) != known(b.model))]


def _seller_setup(setup: Setup) -> SellerSetup:
    model, sealed = setup.model, setup.sealed
    view = seller_view(model, setup.seed, setup.stretches[0].present)
    stretches = tuple(
        Conditions(s.stop, s.present, s.model.seller_rewards) for s in setup.stretches
    )
    budgets = np.array([player.limits.budget for player in setup.players])
    facts = setup.rounds, setup.deadline, setup.timeout, stretches, budgets
    if sealed:
        *_, ties, rows = _keys(setup.seed, 0, count=4)
        common, terms = (view, setup.mechanism, SealedRounds, *facts), _sale_terms(setup, sealed)
        return SealedSetup(*common, sealed.lots, terms, model.kernel.shape[1], (ties, rows))
    player = ByCounts if setup.sampling == "counts" else EachRound
    kernel = model.kernel if setup.offline else None
    own = setup.missing_is_zero, kernel, any(player.learns for player in setup.players)
    return PosterSetup(view, setup.mechanism, player, *facts, *own)


def _sale_terms(setup: Setup, sealed: Sealed) -> dict[int, SaleTerms]:
    return {s.start: terms for s, terms in zip(setup.stretches, sealed.by_stretch, strict=True)}


def _sealed_bidder(
    own: BidderSetup, setup: Setup, sealed: Sealed
) -> tuple[type[Bidder], BidderSetup]:
    lots, public = sealed.lots, _sale_terms(setup, sealed)
    terms = tuple(deepcopy(public[start]) for start in (0, *(at for at, _ in own.changes)))
    held, alone, draw = lots.held[own.seat], lots.alone[own.seat], sealed.knows_draw
    return SealedBidder, SealedBidderSetup(
        **vars(own), terms=terms, held=held, alone=alone, most=lots.most, knows_draw=draw
    )


def seller_view(model: Model, seed: int, present: Bools | None = None) -> SellerView:
    """A new copy each time, because a mechanism may write to it."""
    rng = np.random.Generator(np.random.SFC64(_keys(seed, 0, count=2)[1]))
    own = model.seller_rewards.copy()
    present = np.ones(len(model.rewards), np.bool_) if present is None else present.copy()
    return SellerView(replace(model.auction), model.alpha, own, rng, present)


def _keys(seed: int, role: int, count: int) -> tuple[int, ...]:
    """Independent keys for random streams. They have 63 bits, so that numba sees a single type."""
    words = np.random.SeedSequence(seed, spawn_key=(role,)).generate_state(count, "uint64")
    return tuple(word >> 1 for word in words.tolist())
