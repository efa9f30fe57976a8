"""The compiled loop, messages and Ray's actors all give the same bytes."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynvcg
from dynvcg.engine.options import Options
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.strategies.builtin import Truthful
from helpers import assert_same_results, run_local, sealed

pytestmark = pytest.mark.usefixtures("quick_folders")


class Follower(dynvcg.Strategy):
    factor = 0.5

    def bid(self, outcome):
        return None if outcome.round % 7 == 0 else self.factor * outcome.value

    def observe(self, result):
        self.factor += (self.rng.random() - result.won) / 50 + (result.bid_to_win or 0) / 99
        self.factor += (result.value - result.price + (result.bid or 0) + result.next_state) / 500


class Waves(dynvcg.Strategy):
    def bid_many(self, outcomes):
        return dynvcg.Bid(outcomes.value + outcomes.round % 3 / 9, outcomes.round % 5 == 0)


class Average(dynvcg.SealedBid):
    def price(self, rank, sale):
        return (sale.bids[rank] + sale.highest_losing) / 2


STRATEGIES = ["truthful", "noisy", "sandbagger", "withholder", "ring", "q-learner", "exp3"]
STRATEGIES += [{"name": "q-learner", "levels": 5, "explore": 0.5}, Follower, Waves]
NETWORKS = [None, None, {"loss": 0.2}, {"jitter": 1}]


def market(rule, strategies, units=1, moved=True, feedback="own", networks=(), **keys):
    bidders = [
        {"values": {"lot": [0.45 - seat / 30, 0.2 + seat / 30]}, "strategy": strategy}
        | {
            "demand": 1 + seat % 2,
            "coalition": "all",
            "network": dict(enumerate(networks)).get(seat),
        }
        for seat, strategy in enumerate(strategies)
    ]
    scenario = sealed({"name": rule, "feedback": feedback}, *bidders, noise="uniform", **keys)
    unsold, sold = [[0.8, 0.2], [0.6, 0.4]], [[0.3, 0.7], [0.1, 0.9]]
    transitions = {"unsold": unsold, "sold": unsold, "sold_to": {"b0": sold}} if moved else unsold
    scenario["market"] = {"states": 2, "items": {"lot": units}, "transitions": transitions}
    return scenario


@st.composite
def markets(draw):
    units = draw(st.sampled_from([1, 1, 3]))
    return market(
        draw(st.sampled_from(["first-price", "second-price", "uniform-price", Average])),
        draw(st.lists(st.sampled_from(STRATEGIES), min_size=2, max_size=4)),
        units,
        draw(st.booleans()),
        draw(st.sampled_from(["own", "bid-to-win"])),
        draw(st.lists(st.sampled_from(NETWORKS), max_size=2)),
        value_known=draw(st.sampled_from(["after", "before"])) if units == 1 else "after",
        rounds=160,
    )


def scores(run):
    card = run.finish()
    return card.summary(), card.values.tolist(), card.visits.tolist()


@settings(max_examples=40)
@given(markets(), st.integers(1, 159))
def test_messages_and_checkpoints_change_nothing(scenario, cut):
    setup = prepare(dynvcg.load(scenario))
    traced = Run(setup, Options("local", window=7, trace=range(cut // 2, 140)))
    while traced.round < cut:
        traced.step(cut)
    expected = scores(Run(setup))
    assert scores(Run(setup, start=traced.checkpoint())) == expected
    assert scores(traced) == expected


@pytest.mark.parametrize(
    "scenario",
    [
        market("first-price", ["hedge", Follower, "noisy"], 3, feedback="bid-to-win"),
        market(Average, ["noisy", Waves], moved=False, value_known="before", rounds=40_000),
    ],
    ids=["lockstep", "frames"],
)
def test_ray_gives_the_same_bytes(scenario, ray_session):
    on_ray = dynvcg.run(scenario, backend="ray", bidders_per_actor=2)
    assert_same_results(on_ray, run_local(scenario))


def test_a_long_run_in_lockstep_is_played_locally_and_says_so(caplog):
    result = dynvcg.run(market("first-price", ["q-learner"] * 2, rounds=100_000))
    assert result.timings["backend"] == "local"
    assert "Playing in this process" in caplog.text


def test_the_stored_scenario_repeats_the_run(tmp_path):
    first = run_local(market("uniform-price", ["exp3", "noisy"], 3), out=tmp_path / "run")
    assert_same_results(first, run_local(tmp_path / "run" / "scenario.toml"))


class Sleepy(Truthful):
    def bid_many(self, outcomes):
        time.sleep(0.3 * (outcomes.round[0] == 10))
        return outcomes.value


def test_in_real_time_a_slow_bid_misses_its_sale_and_the_replay_agrees(tmp_path, ray_session):
    scenario = market("second-price", ["q-learner", Sleepy], 3, rounds=60)
    live = dynvcg.run(scenario, realtime=40, out=tmp_path / "live")
    assert 1 <= live.summary["bids"]["b1"]["lost"] < 60
    assert_same_results(live, dynvcg.replay(tmp_path / "live"))


class Breaks(Follower):
    def observe(self, result):
        assert result.round < 5


class BidsText(Follower):
    def bid(self, outcome):
        return "high" if outcome.round == 5 else 1


@pytest.mark.parametrize("trace", [range(0), range(100)], ids=["compiled", "messages"])
@pytest.mark.parametrize(("strategy", "cause"), [(Breaks, "failed"), (BidsText, "returned 'high'")])
def test_a_failing_strategy_is_named_with_its_round(strategy, cause, trace, tmp_path):
    message = f"In round 5, the strategy {strategy.__name__} of bidder 'b1' {cause}"
    with pytest.raises(dynvcg.StrategyError, match=message):
        run_local(market("first-price", [Follower, strategy], 3), trace=trace, out=tmp_path / "run")


def test_each_bidder_has_her_own_copy_of_a_module_that_she_imports_late(tmp_path):
    (tmp_path / "tally.py").write_text("calls = 0\n")
    (tmp_path / "mine.py").write_text(
        "import dynvcg\n"
        "class Mine(dynvcg.Strategy):\n"
        "    def bid(self, outcome):\n"
        "        import tally\n"
        "        tally.calls += 1\n"
        "        assert tally.calls == outcome.round + 1\n"
        "        return 0.1\n"
    )
    scenario = market("first-price", [f"{tmp_path}/mine.py:Mine"] * 2)
    assert run_local(scenario).summary["revenue"] == pytest.approx(0.1)
