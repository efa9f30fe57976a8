"""A bidder's totals for a frame of counts, against closed forms and against single rounds."""

import random

import numpy as np
import pytest
from scipy import stats

import dynvcg
from dynvcg import Bid, Strategy
from dynvcg.engine.options import Options
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.engine.wiring import wire
from dynvcg.protocol.messages import RoundCounts, Rounds
from dynvcg.time_limits import TimeLimit
from helpers import run_local, two_bidders

WINS = 1  # the pair in which steel has the permit and a mean value of 0.6


class Threshold(Strategy):
    stationary = True

    def bid(self, outcome):
        return None if outcome.value < 0.3 else 2 * outcome.value


class OwnGenerator(Strategy):
    stationary = True

    def start(self):
        self.random = random.Random(int(self.rng.integers(2**32)))

    def bid(self, outcome):
        return outcome.value * self.random.random()


class Seldom(Strategy):
    stationary = True

    def bid_many(self, outcomes):
        return 1.0 * (self.rng.random(len(outcomes)) < 0.001)

    def report(self, table):
        return np.full_like(table, 0.001)


class WrongReport(Seldom):
    def report(self, table):
        return table


class BidsThePrice(Strategy):
    stationary = True

    def bid_many(self, outcomes):
        return outcomes.price


class Late(Strategy):
    stationary = True

    def bid(self, outcome):
        return Bid(outcome.value, delay=3)


def steel(**keys):
    setup = prepare(dynvcg.load(two_bidders(keys, sampling="counts")))
    return wire(setup, Options("local"), TimeLimit()).bidders["steel"]()


def totals(bidder, rounds, frames, first=0):
    """By frame, at one pair: the bids that arrive, their sum and squares, and those clipped."""
    visits = np.zeros((2, 2, 3), np.int64)
    visits[1].flat[WINS] = rounds
    starts = range(first, first + frames * rounds, rounds)
    answers = [bidder.handle(RoundCounts(1, start, visits, 0.0, None)) for start in starts]
    return np.array([[*a.totals.reshape(3, -1)[:, WINS], a.clipped] for a in answers])


@pytest.mark.parametrize(
    ("keys", "mean", "variance"),
    [
        ({"noise": "bernoulli"}, 0.6, 0.24),
        ({"noise": "uniform"}, 0.6, 0.8**2 / 12),
        ({"noise": {"relative": 0.1}, "strategy": "shade"}, 0.48, 0.096**2 / 12),
        ({"noise": "none", "network": {"loss": 0.25}}, 0.45, 0.36 * 0.25 * 0.75),
        ({"noise": "bernoulli", "strategy": "noisy"}, 0.57, 0.49 * 0.24 + 0.09 / 12),
        ({"noise": "none", "strategy": Seldom}, 0.001, 0.001 * 0.999),
    ],
)
def test_sums_of_10_to_the_11_bids_have_the_closed_form_law(keys, mean, variance):
    rounds = 10**11
    found = totals(steel(**keys), rounds, 600, first=40 * rounds)
    scores = (found[:, 1] - rounds * mean) / np.sqrt(rounds * variance)
    assert abs(scores.mean()) < 0.16
    assert scores.var() == pytest.approx(1, abs=0.25)
    assert found[:, 2].mean() / rounds == pytest.approx(variance + mean**2, rel=0.005, abs=8e-5)
    assert not found[:, 3].any()
    if keys.get("strategy") is not Seldom:  # whose sample has the rare bid only a few times
        assert stats.kstest(scores, stats.norm().cdf).pvalue > 1e-4


@pytest.mark.parametrize("rounds", [40, 300])
@pytest.mark.parametrize("strategy", ["truthful", "noisy", Threshold, OwnGenerator])
def test_totals_have_the_law_of_single_rounds(strategy, rounds):
    keys = {"strategy": strategy, "noise": "uniform", "network": {"loss": 0.1}}
    frames = 400
    pairs = np.full(frames * rounds, WINS, np.uint8)
    bids = steel(**keys).handle(Rounds(1, 0, pairs, 0.0, 0, None)).amounts.reshape(frames, -1)
    kept = np.nan_to_num(bids.clip(0, 1))
    expected = [table.sum(axis=1) for table in (bids == bids, kept, kept**2, bids > 1)]
    found = totals(steel(**keys), rounds, frames, first=10**5)
    for one, other in zip(found.T, expected, strict=True):
        assert stats.ks_2samp(one, other, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize(
    ("strategy", "noise", "mean", "error"),
    [
        (Threshold, "uniform", (0.5**2 - 0.3**2 + 0.5) / 0.8, 2e-5),
        (OwnGenerator, "bernoulli", 0.3, 1e-3),
        (WrongReport, "none", 0.001, 2e-4),
    ],
)
def test_other_rules_have_the_right_mean_within_the_stated_error(strategy, noise, mean, error):
    found = totals(steel(strategy=strategy, noise=noise), 10**11, 1, first=10**11)
    assert found[0, 1] / 10**11 == pytest.approx(mean, abs=error)


@pytest.mark.parametrize("missing", ["zero", "ignore"])
@pytest.mark.parametrize("deadline", [None, 0, 70, 900])
@pytest.mark.parametrize("strategy", ["sandbagger", "late-switching", BidsThePrice])
def test_the_seller_gets_the_same_evidence_where_nothing_is_random(strategy, deadline, missing):
    """Switches, outages, deadlines and the mixing phase all take effect in the same round."""

    class Fixed(dynvcg.Mechanism):
        def prepare(self, view):
            self.seen = []

        def phases(self, episode, start):
            return dynvcg.Phases(17, 383)

        def first_terms(self, disclosure):
            return dynvcg.Terms(np.array([[1.0]]), np.array([0.25]))

        def update(self, evidence):
            self.seen.append([evidence.bid_counts.item(), evidence.bid_sums.item()])
            return self.first_terms(None)

    network = {"outages": [[350, 420], [700, 1234]]}
    scenario = {
        "rounds": 3000,
        "noise": "none",
        "market": {"states": 1, "actions": 1, "transitions": [[[1.0]]]},
        "seller": {"deadline": deadline, "missing": missing},
        "mechanism": Fixed,
        "bidders": [{"name": "one", "rewards": [[0.5]], "strategy": strategy, "network": network}],
    }
    runs = [Run(prepare(dynvcg.load(scenario, {"sampling": way}))) for way in ("rounds", "counts")]
    assert runs[0].finish().summary() == runs[1].finish().summary()
    by_rounds, by_counts = (run.backend.seller.harness.mechanism.seen for run in runs)
    assert len(by_rounds) == 7
    assert by_counts == by_rounds


def test_a_strategy_that_delays_a_bid_is_stopped_by_name():
    with pytest.raises(dynvcg.StrategyError, match=r"Late of bidder 'steel' delayed a bid"):
        run_local(two_bidders({"strategy": Late}, sampling="counts"))
