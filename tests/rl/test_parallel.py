import copy
import subprocess
import sys

import numpy as np
import pytest

import dynvcg
from helpers import run_local, sealed, two_bidders

pettingzoo = pytest.importorskip("pettingzoo")


def market(rule="first-price", strategies=("truthful",) * 3, units=1, feedback="own", **keys):
    """Two states, which sales move. The last bidder loses bids, and the second wants two units."""
    bidders = [
        {"values": {"lot": [0.45 - seat / 100, 0.2 + seat / 100]}, "strategy": strategy}
        | {"demand": min(1 + seat % 2, units)}
        for seat, strategy in enumerate(strategies)
    ]
    bidders[-1]["network"] = {"loss": 0.2}
    mechanism = {"name": rule, "feedback": feedback} if "price" in rule else rule
    scenario = sealed(mechanism, *bidders, **{"noise": "uniform", "rounds": 150, **keys})
    moves = {"unsold": [[0.8, 0.2], [0.6, 0.4]], "sold": [[0.5, 0.5], [0.3, 0.7]]}
    moves["sold_to"] = {"b0": [[0.3, 0.7], [0.1, 0.9]]}
    scenario["market"] = {"states": 2, "items": {"lot": units}, "transitions": moves}
    scenario["value_range"] = [0, 1]
    return scenario


CROWD = ("truthful",) * 24
MARKETS = {
    "sealed, listed": market(units=3, feedback="bid-to-win"),
    "sealed, unlisted": market("uniform-price", CROWD, units=12),
    "sealed, drawn values": market("second-price", value_known="before"),
    "poster, listed": two_bidders(mechanism="fast-vcg", rounds=300),
    "poster, unlisted": market("fast-vcg", CROWD, units=12, rounds=300),
}


def play(env, policy, seed=1):
    """Each step's observations, rewards and information."""
    observations, _ = env.reset(seed=seed)
    steps = []
    while env.agents:
        actions = {name: policy(env, name, observations[name]) for name in env.agents}
        observations, rewards, _, _, infos = env.step(actions)
        assert all(seen in env.observation_space(name) for name, seen in observations.items())
        steps.append((observations, rewards, infos))
    return steps


def shading(factor):
    return lambda env, name, seen: factor * seen[: env.action_space(name).shape[0]]


def mean_reward(steps, name):
    return np.mean([rewards[name] for _, rewards, _ in steps])


@pytest.mark.filterwarnings("error:(?!.*deprecated)")
@pytest.mark.parametrize("name", MARKETS)
def test_the_checks_of_pettingzoo_and_gymnasium_pass(name):
    from gymnasium.utils.env_checker import check_env
    from pettingzoo.test import parallel_api_test, parallel_seed_test

    scenario = dynvcg.load(MARKETS[name])
    assert hasattr(scenario.model.auction, "items") == ("unlisted" in name)
    parallel_api_test(dynvcg.AuctionEnv(scenario))
    parallel_seed_test(lambda: dynvcg.AuctionEnv(scenario), num_cycles=5)
    check_env(dynvcg.BidderEnv(scenario))


@pytest.mark.parametrize(
    ("rivals", "keys"),
    [
        ((), {"rule": "second-price", "value_known": "before"}),
        (("q-learner", "noisy"), {"units": 3}),
        (("hedge", "sandbagger"), {"feedback": "bid-to-win"}),
        (("exp3", *["shade"] * 24), {"rule": "uniform-price", "units": 12}),
    ],
)
def test_agents_who_shade_their_sealed_bids_fare_as_the_strategy_shade(rivals, keys):
    scenario = market(strategies=("shade", "shade", *rivals), **keys)
    steps = play(dynvcg.AuctionEnv(scenario, ["b1", "b0"]), shading(0.8), seed=5)
    summary = run_local(scenario, seed=5).summary
    assert len(steps) == 150
    for name in ("b0", "b1"):
        paid = np.mean([infos[name]["price"] for _, _, infos in steps])
        assert paid == pytest.approx(summary["payments"][name], abs=1e-12)
        assert mean_reward(steps, name) == pytest.approx(summary["utilities"][name], abs=1e-12)
        assert paid > 0


@pytest.mark.parametrize("name", ["poster, listed", "poster, unlisted"])
def test_agents_with_no_markup_fare_as_truthful_bidders(name):
    steps = play(dynvcg.AuctionEnv(MARKETS[name]), lambda *_: 0, seed=5)
    totals = {bidder: len(steps) * mean_reward(steps, bidder) for bidder in steps[0][1]}
    assert totals == pytest.approx(run_local(MARKETS[name], seed=5).summary["utilities"], abs=1e-12)


def reactive(seen):
    return None if seen[-3] == 2 else seen[0] * (0.9 + np.sin(9 * seen.sum()) / 5)


class Reactive(dynvcg.SealedAgent):
    def act(self, observation):
        return reactive(observation)


class Midpoint(dynvcg.SealedBid):
    def price(self, rank, sale):
        return (sale.bids[rank] + sale.highest_losing) / 2


@pytest.mark.parametrize("keys", [{"units": 3}, {"value_known": "before"}])
def test_a_policy_fares_alike_in_both_environments_and_in_a_run(keys):
    scenario = market(strategies=[Reactive] * 3, **keys)
    scenario["mechanism"] = {"name": Midpoint, "feedback": "bid-to-win"}
    steps = play(dynvcg.AuctionEnv(scenario), lambda env, name, seen: reactive(seen))
    utilities = {name: mean_reward(steps, name) for name in steps[0][1]}
    assert utilities == pytest.approx(run_local(scenario, seed=1).summary["utilities"], abs=1e-12)
    alone = dynvcg.BidderEnv(scenario, "b1")
    seen, _ = alone.reset(seed=1)
    for observations, rewards, _ in steps:
        seen, reward, *_ = alone.step(reactive(seen))
        assert (seen.tolist(), reward) == (observations["b1"].tolist(), rewards["b1"])


def test_one_round_worked_by_hand():
    mechanism = {"name": "second-price", "feedback": "bid-to-win"}
    wide = {"marginal_values": {"lot": [0.75, 0.5]}}
    narrow = {"values": {"lot": 0.625}, "demand": 1}
    env = dynvcg.AuctionEnv(sealed(mechanism, wide, narrow, narrow, units=2, rounds=4))
    observations, _ = env.reset()
    assert observations["b0"].tolist() == [0.75, 0.5, 1, 0, 0, 0, 0, 0]
    observations, rewards, *_ = env.step({"b0": [0.5, 0.375], "b1": 0.125, "b2": None})
    assert rewards == {"b0": 1.25 - 2 * 0.125, "b1": 0, "b2": 0}
    assert observations["b0"].tolist() == [0.75, 0.5, 1, 0.25, 0.5, 2, 0.25, 0]
    assert observations["b1"].tolist()[-4:] == [0.125, 0, 0, 0.375]


def test_an_agent_sees_nothing_of_her_rivals_values_and_bids_unless_the_seller_tells_her():
    def view(feedback, rival, bid):
        env = dynvcg.AuctionEnv(sealed({"name": "first-price", "feedback": feedback}, 0.9, rival))
        steps = play(env, lambda env, name, seen: 0.5 if name == "b0" else bid)
        return repr([[part["b0"] for part in step] for step in steps])

    assert view("own", 0.1, 0.2) == view("own", 0.8, 0.4)
    assert view("own", 0.1, 0.6) == view("own", 0.8, 0.9)
    assert view("bid-to-win", 0.1, 0.2) == view("bid-to-win", 0.8, 0.2)
    assert view("bid-to-win", 0.1, 0.2) != view("bid-to-win", 0.1, 0.4)


def test_in_the_posters_order_she_sees_a_rival_only_through_the_sellers_later_terms():
    def view(rewards, markup):
        env = dynvcg.AuctionEnv(two_bidders(power={"rewards": rewards}))
        steps = play(env, lambda env, name, seen: markup * (name == "power"))
        return [repr([part["steel"] for part in step]) for step in steps]

    one, other = view([[0, 0, 0.3], [0, 0, 0.8]], 0), view([[0, 0, 0.9], [0, 0, 0.1]], 0.5)
    assert one[0] == other[0]
    assert one[-1] != other[-1]


@pytest.mark.parametrize("name", ["sealed, drawn values", "poster, listed"])
def test_wrong_steps_and_copies_leave_the_run_as_it_was(name):
    env = dynvcg.AuctionEnv(MARKETS[name])
    expected = play(env, lambda *_: 0.25)
    env.reset(seed=1)
    actions, last = dict.fromkeys(env.agents, 0.25), env.agents[-1]
    for number, (_, rewards, _) in enumerate(expected):
        for wrong in (np.nan, [0.1] * 5, "high", {}):
            with pytest.raises(ValueError, match=f"bidder '{last}': "):
                env.step(dict.fromkeys(actions, 0.5) | {last: wrong})
        for wrong in ({last: 0}, actions | {"nobody": 0}, [0, 0]):
            with pytest.raises(ValueError, match="an action for each of"):
                env.step(wrong)
        env = copy.deepcopy(env) if number in (0, 3) else env
        assert env.step(actions)[1] == rewards


def test_wrong_seats_and_a_sealed_agent_in_the_posters_order_are_refused():
    assert dynvcg.AuctionEnv(two_bidders(), "power").possible_agents == ["power"]
    with pytest.raises(dynvcg.InputError, match="did you mean 'power'"):
        dynvcg.AuctionEnv(two_bidders(), ["steel", "powr"])
    with pytest.raises(dynvcg.InputError, match="at least one bidder"):
        dynvcg.AuctionEnv(two_bidders(), [])
    with pytest.raises(dynvcg.StrategyError, match="bids before each sale"):
        run_local(two_bidders({"strategy": Reactive}))


def test_without_pettingzoo_only_the_parallel_environment_is_missing():
    code = (
        "import sys; sys.modules['pettingzoo'] = None\n"
        "from dynvcg import *; import dynvcg; print(dynvcg.BidderEnv.__name__)\n"
        "dynvcg.AuctionEnv"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "BidderEnv\n"
    assert "needs PettingZoo: install dynvcg with its `rl` extra" in done.stderr
