"""`check` tests the claim `stationary = True`. test_built_in.py has it for every built-in."""

import numpy as np
import pytest

import dynvcg
from dynvcg import Bid, Strategy
from helpers import two_bidders

LONG = two_bidders(rounds=10**12, sampling="counts")


class SwitchesLate(Strategy):
    stationary = True

    def bid_many(self, outcomes):
        return outcomes.value * np.where(outcomes.round < self.horizon // 2, 1, 0.999)


class DeclaresTheWrongRound(SwitchesLate):
    def switching_rounds(self):
        return [self.horizon // 2 + 1]


class DeclaresItsSwitch(SwitchesLate):
    def switching_rounds(self):
        return [self.horizon // 2]


class Alternates(Strategy):
    stationary = True

    def bid(self, outcome):
        return outcome.value * (outcome.round % 2)


class RepeatsTheLastValue(Strategy):
    stationary, last = True, 0.0

    def bid(self, outcome):
        bid, self.last = self.last, outcome.value
        return bid


class TiresAfterAMillionBids(Strategy):
    stationary, calls = True, 0

    def bid(self, outcome):
        self.calls += 1
        return outcome.value if self.calls < 10**6 else 0.0


class LearnsHerHighestValue(Strategy):
    stationary, highest, cap = True, 0.0, 1.0

    def bid(self, outcome):
        self.highest = max(self.highest, outcome.value)
        return min(outcome.value, self.cap)

    def end_episode(self, episode):
        self.cap = self.highest


class DelaysLater(DeclaresItsSwitch):
    stationary = True

    def bid_many(self, outcomes):
        return Bid(outcomes.value, delay=outcomes.round >= self.horizon // 2)


class RandomShare(Strategy):
    stationary = True

    def bid_many(self, outcomes):
        return outcomes.value * self.rng.random(len(outcomes))

    def report(self, table):
        return table / 2


class ReportsTooMuch(RandomShare):
    def report(self, table):
        return table * 0.6


class HidesBetweenGridPoints(Strategy):
    """Truthful at each multiple of 1/160, and so on the grid of values from 0.2 to 1."""

    stationary = True

    def bid_many(self, outcomes):
        on_grid = np.abs(outcomes.value * 160 - np.round(outcomes.value * 160)) < 1e-3
        return outcomes.value * on_grid


class SometimesSilent(Strategy):
    stationary = True

    def start(self):
        self.draw = self.rng.random

    def bid(self, outcome):
        return None if self.draw() < 0.3 else outcome.value**2


class CachesAndAdapts(Strategy):
    stationary = True

    def start(self):
        self.cache, self.factor = {}, 1.0

    def bid(self, outcome):
        self.latest = self.cache.setdefault(outcome.state, self.rewards[outcome.state].max())
        return self.factor * min(outcome.value, self.latest) + outcome.price / 10

    def end_episode(self, episode):
        self.factor = self.rng.random()


class Undeclared(Strategy):
    def bid_many(self, outcomes):
        return outcomes.value


@pytest.mark.parametrize(
    ("strategy", "advice"),
    [
        (SwitchesLate, "from `switching_rounds`"),
        (DeclaresTheWrongRound, "and 500,000,000,000 of one episode"),
        (Alternates, "in rounds 0 and 1 of one episode"),
        (RepeatsTheLastValue, "rounds that it was asked about before"),
        (TiresAfterAMillionBids, "`self.calls` changes each time"),
        (LearnsHerHighestValue, "single rounds of the episode before"),
        (DelaysLater, "give no `delay`"),
        (ReportsTooMuch, "make it return the mean bid"),
        (HidesBetweenGridPoints, "by counts and"),
        (Undeclared, "write `stationary = True`"),
    ],
)
def test_each_false_claim_gets_one_line_of_advice(strategy, advice):
    [problem] = filter(None, dynvcg.check(strategy, LONG).problems.values())
    assert advice in problem
    assert "\n" not in problem


@pytest.mark.parametrize(
    "strategy", [DeclaresItsSwitch, RandomShare, SometimesSilent, CachesAndAdapts]
)
def test_a_true_claim_passes(strategy):
    verdict = dynvcg.check(strategy, LONG)
    assert verdict, str(verdict)
    assert "same mean bids by counts" in str(verdict)


def test_a_strategy_that_claims_nothing_passes_where_rounds_are_played():
    assert dynvcg.check(Undeclared, two_bidders())


def test_an_unlisted_market():
    verdict = dynvcg.check("ring", "carbon-large", overrides={"sampling": "counts", "rounds": 1e12})
    assert verdict, str(verdict)


def test_a_mechanism_is_checked_by_counts():
    verdict = dynvcg.check("ihmdp-vcg", LONG)
    assert verdict, str(verdict)


def test_the_environment_refuses_counts():
    with pytest.raises(dynvcg.InputError, match="can't simulate the agent"):
        dynvcg.BidderEnv(LONG)
    assert dynvcg.BidderEnv(LONG, overrides={"sampling": "rounds", "rounds": 2000})
