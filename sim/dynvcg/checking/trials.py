"""The short runs in which a strategy is checked. It plays in three seats, as a coalition."""

from dataclasses import replace

import numpy as np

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
from dynvcg.model.market import Auction
from dynvcg.model.moves import Blend
from dynvcg.model.possible import Possible
from dynvcg.model.random_allocations import random_menu
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import blame
from dynvcg.scenario.scenario import Scenario, Seat
from dynvcg.strategies.base import Strategy, observes

ROUNDS, EPISODE = 1200, 150


class RandomTerms(Mechanism):
    """Short episodes with random terms, so that a strategy meets every state and allocation."""

    needs_every_transition = False
    needs_listed_market = False

    def prepare(self, view: SellerView) -> None:
        self._view = view

    def phases(self, episode: int, start: int) -> Phases:
        return Phases(10, EPISODE - 10)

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


def trial_of(scenario: Scenario, choice: Choice, strategy: Strategy) -> Scenario:
    """The run has sealed bids if the scenario has them, or if she observes their results."""
    with blame(f"{scenario.source}: mechanism"):
        own = scenario.loader.load(scenario.mechanism, BaseMechanism).build()
    sealed = isinstance(own, SealedBid)
    if not (sealed or observes(strategy)) or scenario.sampling == "counts":
        return with_random_terms(scenario, choice)
    seats = (Seat(choice, coalition="all"),) * 3 + (Seat(),) * len(scenario.seats)
    mechanism = scenario.mechanism if sealed else Choice("first-price", {"feedback": "bid-to-win"})
    return replace(scenario, seats=seats[: len(scenario.seats)], mechanism=mechanism, rounds=ROUNDS)


def with_random_terms(scenario: Scenario, choice: Choice) -> Scenario:
    """Only the first three bidders, in the poster's order. Each has another kind of noise."""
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
        rounds=ROUNDS,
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
