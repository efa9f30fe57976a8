"""Mechanisms that reward a known lie by the first bidder. A match of any takes milliseconds."""

from dataclasses import dataclass

import numpy as np

from dynvcg import Mechanism, Phases, Terms
from dynvcg.mechanisms.offline import solve
from dynvcg.model.items import model_of

EPISODES = 5
PRICED = 1 - 1 / EPISODES  # the share of the run that follows the first update
EXPLORE = 0.2  # the share of rounds with a random allocation, which is free


class FirstPrice(Mechanism):
    """Allocates as offline VCG does, and charges each bidder what she reported."""

    offline = True
    needs_listed_market = False

    def prepare(self, view):
        self.view = view

    def phases(self, episode, start):
        return Phases(0, 10**15)

    def first_terms(self, disclosure):
        view = self.view
        best = solve(
            model_of(view.auction, disclosure.kernel, view.seller_rewards, disclosure.reports)
        )
        return Terms(best.policy, best.prices + best.utilities, menu=best.menu)

    def update(self, evidence):
        raise NotImplementedError("there is only one episode")


@dataclass
class SecondPrice(Mechanism):
    """VCG in each state, on the last episode's mean bids. No lie gains.

    A subclass adds a flaw: a rebate to the first bidder, of at most `amount` per round.
    """

    rounds: int
    amount: float = 0.0

    def prepare(self, view):
        self.shape = (len(view.auction.bidders), *view.auction.shape)
        self.uniform = np.full(view.auction.shape, 1 / self.shape[2])
        self.sums, self.counts, self.means = np.zeros((3, *self.shape))

    def phases(self, episode, start):
        return Phases(0, self.rounds // EPISODES)

    def first_terms(self, disclosure):
        return Terms(self.uniform, np.zeros(self.shape))

    def update(self, evidence):
        sums, counts = evidence.bid_sums - self.sums, evidence.bid_counts - self.counts
        self.sums, self.counts = evidence.bid_sums, evidence.bid_counts
        self.means = sums / np.maximum(counts, 1)
        policy, prices = self.auction(evidence)
        prices[0] -= self.amount * min(max(self.rebate(evidence), 0), 1)
        return Terms(policy, prices)

    def auction(self, evidence):
        welfare = self.means.sum(axis=0)
        best = np.eye(self.shape[2])[welfare.argmax(axis=1)]
        policy = (1 - EXPLORE) * best + EXPLORE * self.uniform
        others = welfare - self.means
        harm = others.max(axis=2, keepdims=True) - others
        return policy, (1 - EXPLORE) * best / policy * harm

    def rebate(self, evidence):
        """The share of `amount` that is paid."""
        return 0


@dataclass
class Slopes(SecondPrice):
    """A slope is (state, allocation, the bid that earns nothing, the bid that earns it all).

    With several, the lowest decides.
    """

    slopes: tuple[tuple[int, int, float, float], ...] = ()

    def rebate(self, evidence):
        return min((self.means[0, s, a] - none) / (full - none) for s, a, none, full in self.slopes)


@dataclass
class Window(SecondPrice):
    """Pays only while her mean bid in one state is within 0.03 of `bid`."""

    state: int = 0
    bid: float = 0.0

    def rebate(self, evidence):
        return abs(self.means[0, self.state, 0] - self.bid) <= 0.03


@dataclass
class Trial(SecondPrice):
    """A short first episode decides no allocation. Low bids in it earn a rebate for good."""

    trial: int = 0  # rounds
    state: int = 0
    value: float = 1.0

    def phases(self, episode, start):
        return Phases(0, self.trial) if episode == 1 else super().phases(episode, start)

    def auction(self, evidence):
        if evidence.episode > 1:
            return super().auction(evidence)
        self.first_bid = self.means[0, self.state, 0]
        return self.uniform, np.zeros(self.shape)

    def rebate(self, evidence):
        return 1 - self.first_bid / self.value


@dataclass
class Frozen(SecondPrice):
    """After `last` updates the terms stay, but nobody pays more than her latest mean bid."""

    last: int = 1

    def auction(self, evidence):
        if evidence.episode <= self.last:
            self.policy, self.prices = super().auction(evidence)
        return self.policy, np.minimum(self.prices, self.means)


@dataclass
class Missing(SecondPrice):
    """Pays for her bids on the first allocation in one state that have not been counted yet."""

    state: int = 0
    enough: float = 1.0  # the number of them that earns it all, as a share of an episode's

    def rebate(self, evidence):
        due = evidence.transitions[self.state, 0].sum()
        missing = due - evidence.bid_counts[0, self.state, 0]
        return missing / (self.enough * due / evidence.episode)
