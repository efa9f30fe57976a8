"""Give each role its part of a run's setup, and nothing that it may not know."""

import math
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from dynvcg.engine.options import Options
from dynvcg.engine.setup import Setup
from dynvcg.mechanisms.base import SellerView
from dynvcg.mechanisms.stretches import Stretch
from dynvcg.model.market import Bools, Model
from dynvcg.roles.bidder import Bidder, BidderSetup
from dynvcg.roles.market import Market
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
    """Make new roles, or restore those that a backend has `saved`. `limit` is per strategy."""
    # In real time a slow bidder is not stopped. She only misses rounds.
    limit = replace(limit, per_call=math.inf if options.realtime else setup.timeout)
    changes = [(a.model, b) for a, b in pairwise(setup.stretches) if a.model is not b.model]
    bidders: dict[str, Callable[..., Bidder]] = {}
    allies = []
    for common in _bidder_setups(setup, changes, limit, options.trace):
        kind, own = setup.order.bidder(common)
        make = partial(kind.restore, own, saved[2 + own.seat]) if saved else partial(kind, own)
        bidders[own.auction.bidders[own.seat]] = make
        allies.append(own.allies)
    seller = _seller_setup(setup)
    if saved:
        market = partial(pickle.loads, saved[1])
        return Roles(partial(Seller.restore, seller, saved[0]), market, bidders, allies)
    kernels = [
        (new.start, new.model.kernel)
        for old, new in changes
        if (old.kernel != new.model.kernel).any()
    ]
    market = partial(Market, setup.model.kernel, _keys(setup.seed, 0, count=1)[0], kernels)
    return Roles(partial(Seller, seller), market, bidders, allies)


def _bidder_setups(
    setup: Setup, changes: list[tuple[Model, Stretch]], limit: TimeLimit, trace: range
) -> Iterator[BidderSetup]:
    """`changes` has each stretch that brings a new market, with the market before it."""
    known_to, coalitions = setup.order.known_to, setup.coalitions()
    presence = tuple((stretch.start, stretch.present) for stretch in setup.stretches)
    for seat, player in enumerate(setup.players):
        auction = setup.model.auction.seen_by(seat)
        own = np.s_[seat, :, : len(auction.actions)]  # copied, as a view leads to others' values
        yield BidderSetup(
            auction=auction,
            seat=seat,
            rewards=setup.model.rewards[own].copy(),
            changes=tuple(
                (new.start, new.model.rewards[own].copy())
                for old, new in changes
                if not all(map(np.array_equal, known_to(seat, old), known_to(seat, new.model)))
            ),
            presence=presence,
            limits=player.limits,
            noise=player.noise,
            strategy=player.strategy,
            network=player.network,
            allies=tuple(s for s in coalitions.get(player.coalition or "", ()) if s != seat),
            keys=_keys(setup.seed, 1 + seat, count=5),
            horizon=setup.rounds,
            time_limit=limit,
            trace=trace,
        )


def _seller_setup(setup: Setup) -> SellerSetup:
    stretches, players = setup.stretches, setup.players
    common = SellerSetup(
        view=seller_view(setup.model, setup.seed, stretches[0].present),
        mechanism=setup.mechanism,
        player=setup.order.round_player,
        horizon=setup.rounds,
        deadline=setup.deadline,
        timeout=setup.timeout,
        stretches=tuple(Conditions(s.stop, s.present, s.model.seller_rewards) for s in stretches),
        budgets=np.array([player.limits.budget for player in players]),
    )
    _market, _mechanism, ties, rows = _keys(setup.seed, 0, count=4)
    return setup.order.seller(common, setup.model, (ties, rows), any(p.learns for p in players))


def seller_view(model: Model, seed: int, present: Bools | None = None) -> SellerView:
    """What a mechanism is told at first. It is a new copy, as a mechanism may write to it."""
    rng = np.random.Generator(np.random.SFC64(_keys(seed, 0, count=2)[1]))
    own = model.seller_rewards.copy()
    present = np.ones(len(model.rewards), np.bool_) if present is None else present.copy()
    return SellerView(replace(model.auction), model.alpha, own, rng, present)


def _keys(seed: int, role: int, count: int) -> tuple[int, ...]:
    """Independent keys for random streams. They have 63 bits, so that numba sees a single type."""
    words = np.random.SeedSequence(seed, spawn_key=(role,)).generate_state(count, "uint64")
    return tuple(word >> 1 for word in words.tolist())
