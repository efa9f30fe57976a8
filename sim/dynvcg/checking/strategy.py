"""Check a strategy: its bids must not depend on the window or on a checkpoint."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from dynvcg.checking.contract import PLAYS, Check, FirstPlay
from dynvcg.checking.stationary import check_stationary
from dynvcg.engine.backend import LocalBackend
from dynvcg.engine.options import Options
from dynvcg.engine.prepare import load_strategy, prepare
from dynvcg.engine.refusals import NOT_STATIONARY
from dynvcg.engine.run import Run
from dynvcg.engine.setup import Setup
from dynvcg.errors import DynvcgError
from dynvcg.mechanisms.base import (
    BaseMechanism,
    Disclosure,
    Evidence,
    Mechanism,
    Phases,
    SellerView,
    Terms,
)
from dynvcg.mechanisms.sealed import SealedBid
from dynvcg.model.items import ItemAuction
from dynvcg.model.market import Auction, Floats
from dynvcg.model.moves import Blend
from dynvcg.model.possible import Possible
from dynvcg.model.random_allocations import random_menu
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import blame
from dynvcg.scenario.checks import check_runnable
from dynvcg.scenario.scenario import Scenario, Seat
from dynvcg.strategies.base import Strategy, defines, is_stationary, observes

_ROUNDS, _EPISODE = 1200, 150
_NO_LOOKING_AHEAD = (
    "bid_many must not look at later rounds or at the length of its arrays, and must take "
    "its random numbers in one call, the same number for each round"
)


class RandomTerms(Mechanism):
    """Short episodes with random terms, so that a strategy meets every state and allocation."""

    needs_every_transition = False
    needs_listed_market = False

    def prepare(self, view: SellerView) -> None:
        self._view = view

    def phases(self, episode: int, start: int) -> Phases:
        return Phases(10, _EPISODE - 10)

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        auction, rng = self._view.auction, self._view.rng
        states, choices = auction.shape
        policy = rng.dirichlet(np.ones(choices), states)
        prices = rng.random(len(auction.bidders)) * auction.span / 4
        if isinstance(auction, ItemAuction):
            return Terms(policy, prices, menu=random_menu(auction.items, rng, states, choices))
        return Terms(Possible(self._view.seller_rewards).restrict(policy), prices)

    def update(self, evidence: Evidence) -> Terms:
        return self.first_terms(None)


def check_strategy(choice: Choice, scenario: Scenario) -> Check:
    """Play the strategy in the scenario's first three seats, as a coalition."""
    check_runnable(scenario)
    place = f"{scenario.source}: the strategy to check"
    with blame(place):
        strategy = scenario.loader.load(choice, Strategy)
    trial = _trial(scenario, choice, strategy.build())
    load_strategy(scenario.loader, choice, prepare(_truthful(trial)).order, place)
    setup = prepare(trial)
    try:
        bids = FirstPlay(partial(_bids, setup), "its bids differ from round {}".format)
    except DynvcgError as error:
        return Check(strategy.label, {PLAYS: str(error)})
    if np.isnan(bids.expected[:, ::2]).all():
        return Check(strategy.label, {PLAYS: "it never bids: is `return` missing?"})
    problems = bids.common_rules("self.rng")
    if len(problems) > 2:
        in_windows = (bids.differs(_NO_LOOKING_AHEAD, window=window) for window in (1, 7))
        problems["bids alike in every window"] = next(filter(None, in_windows), None)
        built, ways = strategy.build(), ("bid", "bid_many")
        if all(defines(built, way, over=ways) for way in ways):
            advice = "runs use bid_many alone"
            problems["`bid` agrees with `bid_many`"] = bids.differs(advice, per_round=True)
    if not is_stationary(strategy.build()):
        if scenario.sampling == "counts":
            problems["is stationary"] = NOT_STATIONARY.format(choice.name)
    elif not any(problems.values()) and not (setup.sealed and observes(strategy.build())):
        in_posters_order = replace(prepare(_three_seats(scenario, choice)), rounds=scenario.rounds)
        problems |= check_stationary(in_posters_order, setup.order.sale_terms)
    return Check(strategy.label, problems)


def _trial(scenario: Scenario, choice: Choice, strategy: Strategy) -> Scenario:
    """With sealed bids if the scenario has them, or if she observes their results."""
    with blame(f"{scenario.source}: mechanism"):
        own = scenario.loader.load(scenario.mechanism, BaseMechanism).build()
    sealed = isinstance(own, SealedBid)
    if not (sealed or observes(strategy)) or scenario.sampling == "counts":
        return _three_seats(scenario, choice)
    seats = (Seat(choice, coalition="all"),) * 3 + (Seat(),) * len(scenario.seats)
    mechanism = scenario.mechanism if sealed else Choice("first-price", {"feedback": "bid-to-win"})
    return replace(
        scenario, seats=seats[: len(scenario.seats)], mechanism=mechanism, rounds=_ROUNDS
    )


def _truthful(scenario: Scenario) -> Scenario:
    return replace(scenario, seats=(Seat(),) * len(scenario.seats))


def _three_seats(scenario: Scenario, choice: Choice) -> Scenario:
    model, auction = scenario.model, _three_bidders(scenario.model.auction)
    seats = tuple(
        Seat(choice, noise, coalition="all") for noise in ("uniform", "bernoulli", "none")
    )
    return replace(
        scenario,
        model=replace(model, auction=auction, rewards=model.rewards[:3]),
        changes=(),
        seats=seats[: len(auction.bidders)],
        mechanism=Choice(RandomTerms),
        rounds=_ROUNDS,
        sampling="rounds",
        deadline=None,
        value_known="after",
    )


def _three_bidders(auction: Auction) -> Auction:
    if not isinstance(auction, ItemAuction):
        receives = None if auction.receives is None else auction.receives[:3]
        return replace(auction, bidders=auction.bidders[:3], receives=receives)
    items, moves = auction.items, auction.items.moves
    if isinstance(moves, Blend):
        moves = replace(moves, rule_of=moves.rule_of[:3])
    items = replace(items, wanted=items.wanted[:3], moves=moves)
    return replace(auction, bidders=auction.bidders[:3], items=items)


def _bids(
    setup: Setup, window: int = _EPISODE, restore: bool = False, per_round: bool = False
) -> Floats:
    """A row for each round, with each seat's bid and its arrival."""
    options = Options("local", window, trace=range(_ROUNDS))
    run = Run(setup, options)
    for bidder in cast(LocalBackend, run.backend).bidders[:3] if per_round else ():
        bidder.harness.on_arrays = False
    while not (traces := run.step().traces):
        run = Run(setup, options, run.checkpoint()) if restore else run
    columns = ((trace, key) for trace in traces for key in ("bid", "arrival"))
    return np.array([np.concatenate([block[key] for block in trace]) for trace, key in columns]).T
