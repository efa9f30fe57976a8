import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dynvcg
from helpers import run_local, two_bidders

gymnasium = pytest.importorskip("gymnasium")
EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "examples" / "learn_to_shade.py")


def reactive(observation):
    """A policy that depends on all that it sees."""
    return np.sin([9 * observation.sum(), 5 * observation[2] - observation[3]]) / 2


class Reactive(dynvcg.Agent):
    def act(self, observation):
        return reactive(observation)


def rollout(env, policy, seed=None):
    observation, _ = env.reset(seed=seed)
    steps, over = [], False
    while not over:
        observation, reward, over, truncated, info = env.step(policy(observation))
        assert observation in env.observation_space
        assert not truncated
        steps.append((reward, info["utility"], info["rounds"]))
    return np.array(steps).T


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes():
    from gymnasium.utils.env_checker import check_env

    check_env(dynvcg.BidderEnv(two_bidders()))


@pytest.mark.parametrize("mechanism", ["ihmdp-vcg", "fast-vcg", "pay-as-bid"])
def test_a_policy_fares_in_a_run_exactly_as_in_the_environment(mechanism):
    scenario = two_bidders(
        steel={"strategy": "adaptive"},
        power={"strategy": Reactive, "network": {"delay": 40, "loss": 0.1}},
        mechanism={"name": mechanism, "episode_scale": 0.005},
        rounds=5000,
    )
    rewards, utilities, rounds = rollout(dynvcg.BidderEnv(scenario, "power"), reactive, seed=7)
    result = run_local(scenario, seed=7, window=64)
    assert len(rewards) > 5
    assert rounds.tolist() == result.episodes["rounds"].tolist()
    own = result.bidders.query("bidder == 'power'")
    assert utilities == pytest.approx(own["utility"].to_numpy(), abs=1e-12)
    assert rewards.sum() == pytest.approx(result.summary["utilities"]["power"], abs=1e-12)


@pytest.mark.parametrize("noise", ["none", "bernoulli", "uniform"])
def test_a_markup_of_zero_is_the_truthful_run(noise):
    class Zero(dynvcg.Agent):
        def act(self, observation):
            return 0

    truthful = run_local(two_bidders({"noise": noise}))
    scenario = two_bidders({"noise": noise, "strategy": Zero})
    assert run_local(scenario).estimates.equals(truthful.estimates)
    utilities = rollout(dynvcg.BidderEnv(scenario), lambda _: 0, seed=1)[1]
    expected = truthful.bidders.query("bidder == 'steel'")["utility"].to_numpy()
    assert utilities == pytest.approx(expected, abs=1e-12)


def test_an_action_moves_the_sellers_all_history_mean():
    class Turncoat(dynvcg.Agent):
        def act(self, observation):
            return [0, 0] if observation[0] < 0.5 else [-0.3, 0.2]

    def held(noise):
        scenario = two_bidders({"strategy": Turncoat, "noise": noise}, rounds=40_000)
        result = run_local(scenario, overrides={"mechanism.pool": False})
        own = result.estimates.query("bidder == 'steel' and allocation == 'to-steel'")
        return own["mean_bid"].tolist()

    assert held("none") == pytest.approx([0.6 * 0.7, 0.5 * 1.2], abs=0.02)
    assert held("bernoulli")[0] == pytest.approx(0.6 * 0.7, abs=0.002)  # where she wins often


def test_unseeded_runs_start_from_the_scenarios_seed_and_then_differ():
    def seeds():
        env = dynvcg.BidderEnv(two_bidders(seed=11))
        return [env.reset()[1]["seed"] for _ in range(3)]

    assert seeds() == seeds()
    assert seeds()[0] == 11
    assert len(set(seeds())) == 3


def test_it_can_be_pickled_and_vectorised():
    env = pickle.loads(pickle.dumps(dynvcg.BidderEnv(two_bidders())))
    envs = gymnasium.vector.SyncVectorEnv([lambda: gymnasium.make(env.spec)] * 2)
    envs.reset(seed=3)
    rewards = envs.step(np.zeros((2, 2), np.float32))[1]
    assert rewards.tolist() == [rollout(env, lambda _: 0, seed)[0][0] for seed in (3, 4)]


def test_a_learner_discovers_that_shading_pays_under_pay_as_bid_and_not_under_vcg():
    def gain(env, markups):
        utility = EXAMPLE["utility"]
        return np.mean([utility(env, markups, s) - utility(env, 0, s) for s in range(100, 104)])

    env = dynvcg.BidderEnv("carbon", "steel", overrides=EXAMPLE["SETTINGS"])
    markups = EXAMPLE["learn"](env, generations=4)
    assert markups[0] < -0.1  # in the state where she wins
    assert gain(env, markups) > 0.04
    vcg = {"mechanism.name": "fast-vcg", "rounds": 1_000_000}
    assert gain(dynvcg.BidderEnv("carbon", "steel", overrides=vcg), markups) < 0.005


@pytest.mark.parametrize(
    ("keys", "bidder", "message"),
    [
        ({}, "stel", "did you mean 'steel'"),
        ({"rounds": 10}, None, "first updates after"),
        ({"mechanism": {"name": "offline-vcg"}}, None, "no action could change anything"),
    ],
)
def test_useless_environments_are_refused(keys, bidder, message):
    with pytest.raises(dynvcg.InputError, match=message):
        dynvcg.BidderEnv(two_bidders(**keys), bidder)


def test_bad_steps_are_refused_and_leave_the_run_as_it_was():
    env = dynvcg.BidderEnv(two_bidders())
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    expected = rollout(env, lambda _: 0, seed=1)[0]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset(seed=1)
    for reward in expected:
        for action in ([0, 0, 0], np.nan, None):
            with pytest.raises(ValueError, match="an action is one number or 2"):
                env.step(action)
        assert env.step(0)[1] == reward


def test_without_gymnasium_only_the_environment_is_missing():
    code = (
        "import sys; sys.modules['gymnasium'] = None\n"
        "from dynvcg import *; print(Agent.__name__)\n"
        "import dynvcg; dynvcg.BidderEnv"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "Agent\n"
    assert "install dynvcg with its `rl` extra" in done.stderr


def test_a_policy_bids_in_a_tournament_as_in_the_environment():
    scenario = two_bidders(mechanism={"name": "pay-as-bid", "episode_scale": 0.005})
    result = dynvcg.tournament(scenario, ["truthful", Reactive], replicates=2, backend="local")
    alone = result.matches.groupby("match").filter(lambda m: m["strategy"].nunique() == 2)
    played = alone.query("strategy == 'Reactive'")
    assert len(played) == 4  # in each seat and replicate
    for match in played.itertuples():
        rewards = rollout(dynvcg.BidderEnv(scenario, match.bidder), reactive, int(match.seed))[0]
        assert rewards.sum() == pytest.approx(match.utility, abs=1e-12)


def test_the_examples_policy_wins_its_tournament(capsys, monkeypatch):
    for key, value in {"rounds": 200_000, "mechanism.episode_scale": 0.2}.items():
        monkeypatch.setitem(EXAMPLE["SETTINGS"], key, value)
    EXAMPLE["main"]()
    assert re.search(r" 1 +Learned", capsys.readouterr().out)
