"""Strategies under sealed bids: what they are told, and what they learn."""

from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynvcg
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.strategies.learners import Exp3
from helpers import run_local, sealed

TOLD = {"feedback": "bid-to-win"}


def played(scenario):
    """The bidders' strategies after a run."""
    run = Run(prepare(dynvcg.load(scenario)))
    run.finish()
    return [bidder.strategy for bidder in run.backend.bidders]


class Recorder(dynvcg.Strategy):
    def start(self):
        self.outcomes, self.results = [], []

    def bid(self, outcome):
        self.outcomes.append(outcome)
        return outcome.value

    def observe(self, result):
        self.results.append(result)


def test_she_is_asked_for_each_unit_and_told_the_result():
    me = {"marginal_values": {"lot": [0.6, 0.3]}, "strategy": Recorder}
    rival = {"marginal_values": {"lot": [0.5, 0.4]}}
    her, _ = played(sealed({"name": "second-price", **TOLD}, me, rival, units=2, rounds=3))
    asked = [(outcome.round, outcome.value, outcome.price) for outcome in her.outcomes]
    assert asked == [(t, value, 0) for t in range(3) for value in (0.6, 0.3)]
    assert [her.auction.receives[0, o.allocation] for o in her.outcomes[:2]] == [1, 2]
    assert [astuple(r)[:-1] for r in her.results] == [
        (t, 0, 0.6, 1, 0.6, 0.4, 0, 0.4) for t in range(3)
    ]


@pytest.mark.parametrize("known", ["after", "before"])
def test_she_sees_her_draw_before_or_after_the_sale(known):
    me = {"values": {"lot": 0.5}, "strategy": Recorder}
    (her,) = played(sealed("first-price", me, noise="uniform", value_known=known))
    before, after = ([one.value for one in seen] for seen in (her.outcomes, her.results))
    assert before == (after if known == "before" else [0.5] * 300)
    assert np.std(after) == pytest.approx(12**-0.5, abs=0.03)
    assert {result.bid_to_win for result in her.results} == {None}


class Imaginer(dynvcg.Learner):
    """Keeps what she thinks that each level would earn."""

    def choose(self, state):
        return 0

    def learn(self, state, next_state):
        self.seen = self.payoffs * self.scale


@given(
    st.sampled_from(["first-price", "second-price", "uniform-price"]),
    st.integers(0, 10**6),
    st.integers(2, 6),
)
def test_an_imagined_bid_earns_what_it_really_would(rule, seed, units):
    rng = np.random.default_rng(seed)
    me, *rivals = ({"marginal_values": {"lot": -np.sort(-rng.random(2)) / 2}} for _ in range(3))
    mechanism = {"name": rule, "reserve": rng.random() / 4, **TOLD}

    def market(strategy):
        return sealed(mechanism, me | {"strategy": strategy}, *rivals, units=units, rounds=1)

    imagined = played(market({"name": Imaginer, "levels": 3}))[0].seen
    for share, utility in zip((0.05, 0.5, 0.95), imagined, strict=True):
        real = Run(prepare(dynvcg.load(market({"name": "shade", "factor": share})))).finish()
        assert utility == pytest.approx(real.running()["utilities"][-1, 0])


@pytest.mark.parametrize(("learner", "keys"), [("q-learner", {}), ("hedge", TOLD), ("exp3", {})])
def test_a_learner_finds_the_best_reply_in_each_state(learner, keys):
    me = {"values": {"lot": 1.0}, "strategy": learner}
    scenario = sealed({"name": "first-price", **keys}, me, [0.22, 0.61], rounds=600_000)
    scenario["market"] |= {"states": 2, "transitions": [[0.5, 0.5]] * 2}
    her, _ = played(scenario)
    assert her.shares[her.scores.argmax(axis=1)].tolist() == [0.25, 0.65]


def test_q_learners_collude_under_first_price_only():
    def revenue(mechanism):
        pair = {"values": {"lot": 1.0}, "strategy": "q-learner", "count": 2}
        runs = (run_local(sealed(mechanism, pair, rounds=10**6, seed=seed)) for seed in range(3))
        return np.mean([run.episodes["revenue"].iloc[-1] for run in runs])

    assert revenue("first-price") < 0.45
    assert revenue({"name": "first-price", **TOLD}) > 0.8
    assert revenue("second-price") > 0.9


@pytest.mark.parametrize("sampling", ["rounds", "counts"])
def test_against_a_learning_seller_she_keeps_one_share_for_an_episode(sampling):
    me = {"values": {"lot": 1.0}, "strategy": "exp3"}
    run = Run(prepare(dynvcg.load(sealed("fast-vcg", me, 0.3, sampling=sampling, rounds=2000))))
    episodes = len(run.finish().lengths)
    assert run.backend.bidders[0].strategy.steps.tolist() == [episodes + 1]


def test_counts_ask_a_learner_only_a_few_times_in_an_episode():
    class Counted(Exp3):
        stationary, calls = True, 0

        def bid(self, outcome):
            self.calls += 1
            return super().bid(outcome)

    me = {"values": {"lot": 1.0}, "strategy": Counted}
    her, _ = played(sealed("fast-vcg", me, 0.3, sampling="counts", rounds=10**5))
    assert 0 < her.calls < 1000
