"""fast-vcg: its posterior, its accounts, what it learns and which lies it resists."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dynvcg
from dynvcg.engine.prepare import prepare
from dynvcg.mechanisms.base import Evidence
from dynvcg.mechanisms.builtin import FastPosteriorVcg, FastVcg, MyopicPosteriorVcg, MyopicVcg
from dynvcg.mechanisms.posterior.beliefs import (
    PRIOR_BIDS,
    Arms,
    KernelPosterior,
    ValuePosterior,
    borrowed_transitions,
)
from dynvcg.mechanisms.posterior.prices import Accounts
from dynvcg.model.market import Auction
from helpers import run_local, two_bidders

ONE_ARM = Arms(Auction(("s",), ("a",), ("b",), receives=np.ones((1, 1), int)), pool=True)


def posterior(bids, value_range=(0, 1)):
    tables = (np.full((1, 1, 1), x) for x in (len(bids), sum(bids), sum(np.square(bids))))
    found = ValuePosterior.of(Evidence(1, len(bids), None, *tables), ONE_ARM, value_range)
    return found.mean.item(), found.deviation.item()


def random_market(seed, bidders=3, **keys):
    market = {"random": {"seed": seed, **keys.pop("random", {})}}
    entries = [{"name": "b", "count": bidders}]
    return {"market": market, "bidders": entries, "mechanism": "fast-vcg", "seed": seed, **keys}


@given(st.integers(0, 50), st.integers(0, 50))
def test_bids_of_0_or_1_give_the_beta_posterior(ones, zeros):
    beta = stats.beta(ones + PRIOR_BIDS, zeros + PRIOR_BIDS)
    assert posterior([1.0] * ones + [0.0] * zeros) == pytest.approx((beta.mean(), beta.std()))


def test_quiet_bids_are_learned_sooner_whatever_the_range():
    quiet, wide = posterior([5.0] * 400, (0, 10)), posterior([5.0] * 400, (0, 1e6))
    assert quiet == wide
    assert quiet[1] < posterior([0.0, 10.0] * 200, (0, 10))[1] / 5


def test_the_kernels_noise_is_that_of_dirichlet_draws():
    counts, bias = np.array([30, 5, 12]), np.array([0.0, 2.0, -1.0])
    found = KernelPosterior.of(np.tile(counts, (3, 1, 1)), 0.0)
    draws = np.random.default_rng(0).dirichlet(counts + 2 / 3, 200_000) @ bias
    assert (found.variance(bias) * found.variance_share)[0, 0] == pytest.approx(
        draws.var(), rel=0.02
    )


@given(st.integers(0, 10**6))
def test_rows_are_shared_only_while_they_look_alike(seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(300, rng.dirichlet(np.full(3, 30), (3, 4)))
    tests = [stats.chi2_contingency(table, lambda_="log-likelihood") for table in counts]
    g, freedom = sum(test.statistic for test in tests), sum(test.dof for test in tests)
    assert (borrowed_transitions(counts) is not None) == (g <= freedom + 3 * np.sqrt(2 * freedom))
    alike = np.repeat(counts[:, :1], 4, axis=1)
    assert (borrowed_transitions(alike) == 3 * alike).all()


def test_an_early_error_in_prices_is_made_good():
    accounts, paid, rounds = Accounts(1), 0.0, 100
    for episode in range(60):
        accounts.costs, length = np.full((1, 1, 1), 0.1 if episode < 20 else 0.5), rounds // 10
        paid += accounts.prices(rounds, 1, paid, length).item() * length
        rounds += length
    assert paid / rounds == pytest.approx(0.5, abs=1e-6)


def two_states(mine=(0.9, 0.3), third=(0.3, 0.2), **keys):
    values = {"me": mine, "rival": (0.6, 0.4), "third": third}
    return {
        "market": {"states": 2, "items": "lot", "transitions": np.full((2, 2), 0.5)},
        "bidders": [{"name": name, "values": {"lot": row}} for name, row in values.items()],
        "mechanism": "fast-vcg",
        "rounds": 10**5,
        **keys,
    }


@pytest.mark.parametrize(
    ("mine", "start", "amount"),
    [((0.9, 0.3), 0.5, 1), ((0.9, 0.42), 0.7, 0), ((0.9, 0.42), 0.8, 0)],
)
def test_a_late_lie_does_not_make_earlier_rounds_cheaper(mine, start, amount):
    class Late(dynvcg.Strategy):
        def bid_many(self, outcomes):
            lying = (outcomes.state == 1) & (outcomes.round >= start * self.horizon)
            return np.where(lying, amount, outcomes.value)

    def utility(strategy, seed):
        keys = {"bidders.me.strategy": strategy, "seed": seed}
        return run_local(two_states(mine), overrides=keys).summary["utilities"]["me"]

    assert np.mean([utility(Late, k) - utility("truthful", k) for k in range(8)]) < 0.002


@pytest.mark.parametrize("reserve", [0.7, 0.95])
def test_a_reserve_that_few_or_none_can_meet(reserve):
    summary = run_local(two_states(seller={"reserve": {"lot": reserve}})).summary
    assert summary["revenue"] == pytest.approx(summary["offline"]["revenue"], abs=0.02)


def test_one_large_bidder_does_not_raise_the_others_prices():
    keys = {"value_range": [0, 1000], "noise": {"relative": 0.2}, "rounds": 10**4}
    summary = run_local(two_states(third=(0.3, 100), **keys)).summary
    assert summary["revenue"] == pytest.approx(summary["offline"]["revenue"], rel=0.1)


@given(
    st.integers(0, 10**6),
    st.booleans(),
    st.sampled_from(["none", "bernoulli", "uniform", {"relative": 0.2}]),
    st.sampled_from([[0, 1], [-3, 2]]),
)
def test_it_nears_offline_vcg_and_never_pays_a_bidder(seed, receives, noise, value_range):
    keys = {"noise": noise, "value_range": value_range, "rounds": 10**6}
    result = run_local(random_market(seed, random={"receives": receives}, **keys))
    assert result.bidders["price"].min() >= 0
    assert max(map(abs, result.summary["regret"].values())) < 0.06
    assert result.summary["regret"]["welfare"] < 0.02


def test_three_bidders_need_ten_thousand_rounds():
    regrets = [run_local(random_market(k, rounds=10**4)).summary["regret"] for k in range(30)]
    assert np.mean([regret["welfare"] for regret in regrets]) < 0.016


def test_a_crowd_pays_about_what_vcg_charges():
    regrets = [run_local(random_market(k, 50, rounds=10**5)).summary["regret"] for k in range(4)]
    assert np.mean([max(map(abs, regret.values())) for regret in regrets]) < 0.04


def test_revenue_is_right_where_states_change_rarely():
    bidders = [
        {"name": f"b{k}", "values": {"lot": [0.1 + k / 100, 0.7 - k / 20]}} for k in range(3)
    ]
    market = {"states": 2, "items": "lot", "transitions": [[0.998, 0.002], [0.002, 0.998]]}
    scenario = {"market": market, "bidders": bidders, "mechanism": "fast-vcg", "noise": "uniform"}
    for seed in range(3):
        summary = run_local(scenario, rounds=5e6, seed=seed).summary
        assert summary["revenue"] == pytest.approx(summary["offline"]["revenue"], rel=0.03)


def test_a_loser_gains_nothing_by_backing_the_leader():
    class Backs(dynvcg.Strategy):
        def bid_many(self, outcomes):
            return np.where(
                (outcomes.allocation == 0) & (outcomes.round > 2000), 0.3, outcomes.value
            )

    tables = np.diag([0.6, 0.57, 0.56, 0.1])[:, None]
    bidders = [{"name": f"b{k}", "rewards": table} for k, table in enumerate(tables)]
    bidders[3]["strategy"] = Backs
    scenario = {"market": {"states": 1, "actions": 4}, "bidders": bidders, "rounds": 1e5}

    def utility(name):
        runs = (run_local(scenario | {"mechanism": name}, seed=seed) for seed in range(10))
        return np.mean([result.summary["utilities"]["b3"] for result in runs])

    assert utility("fast-vcg") < 0.001 < 0.005 < utility("optimistic-vcg")


@given(st.floats(1e-9, 0.01), st.integers(1, 100))
def test_tiny_claims_do_not_narrow_the_prior_of_a_rival_whose_first_bid_is_0(claim, times):
    arms = Arms(Auction(("s",), tuple("wxyz"), ("liar", "unlucky", "third")), pool=True)
    counts = np.full((3, 1, 4), times)

    def unlucky(claim):
        bids = np.array([[1, claim, claim, claim], [0, 0, 0, 0], [0, 0, 1, 0]])[:, None]
        evidence = Evidence(1, 4 * times, None, counts, counts * bids, counts * bids**2)
        return arms.tables(ValuePosterior.of(evidence, arms, (0, 1)).mean)[1]

    assert unlucky(claim) == pytest.approx(unlucky(0.0))


def test_a_winner_gains_nothing_by_tiny_claims_for_other_allocations():
    tables = np.diag([0.5, 0.2, 0.1, 0])[:3, None]
    bidders = [{"name": f"b{k}", "rewards": table} for k, table in enumerate(tables)]
    market = {"states": 1, "actions": list("wxyz")}
    scenario = {"market": market, "bidders": bidders, "mechanism": "fast-vcg", "rounds": 3000}
    claims = {"name": "lie", "rules": [{"allocations": list("xyz"), "bid": 0.001}]}

    def utility(strategy, seed):
        keys = {"bidders.b0.strategy": strategy, "seed": seed}
        return run_local(scenario, overrides=keys).summary["utilities"]["b0"]

    assert np.mean([utility(claims, k) - utility("truthful", k) for k in range(20)]) < 0.005


@pytest.mark.parametrize(
    ("name", "new", "old"),
    [("fast-vcg", FastPosteriorVcg, FastVcg), ("myopic-vcg", MyopicPosteriorVcg, MyopicVcg)],
)
def test_naming_a_part_chooses_the_optimistic_learner(name, new, old):
    def built(keys=None, **settings):
        scenario = two_bidders(mechanism={"name": name, **settings}, **keys or {})
        stored = tomllib.loads(run_local(scenario, rounds=10).scenario)
        kinds = {type(prepare(dynvcg.load(s)).mechanism.build()) for s in (scenario, stored)}
        return kinds.pop() if len(kinds) == 1 else None

    assert built() is built(epsilon=0.1, pool=False, schedule="geometric") is new
    parts = {"bounds": "kl", "floor": "per-state", "price": "shrunk", "optimism": 0.3}
    assert {built(**{key: value}) for key, value in parts.items()} == {old}
    assert built({"format": 1}) is old
    stored = tomllib.loads(run_local(two_bidders(mechanism=name)).scenario)
    changed = run_local(stored, overrides={"mechanism.optimism": 0.3})
    assert changed.bidders.equals(run_local(two_bidders(mechanism=old)).bidders)


def test_relative_noise_is_uniform_around_the_mean_and_inside_the_range(tmp_path):
    scenario = two_bidders(noise={"relative": 0.2}, mechanism="offline-vcg", rounds=20_000)
    scenario["bidders"][1]["rewards"] = [[0, 0, 0.3], [0, 0, 0.9]]
    result = run_local(scenario, trace=range(20_000), out=tmp_path)
    trace = pd.read_parquet(tmp_path / "trace.parquet").query("value > 0")
    for bidder, low, high in (("steel", 0.48, 0.72), ("power", 0.8, 1.0)):
        values = trace["value"][trace["bidder"] == bidder]
        assert stats.kstest(values, stats.uniform(low, high - low).cdf).pvalue > 0.01
    assert dynvcg.load(tmp_path / "scenario.toml").seats == dynvcg.load(scenario).seats
    assert result.summary == run_local(scenario, window=7).summary


@pytest.mark.parametrize(
    "noise", ["loud", {"relative": 2}, {"relative": "x"}, {"absolute": 1}, [1]]
)
def test_a_wrong_noise_is_refused(noise):
    with pytest.raises(dynvcg.InputError, match=r"noise: .*relative"):
        dynvcg.load(two_bidders(noise=noise))
