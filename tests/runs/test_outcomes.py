"""What runs arrive at, against closed forms and offline VCG."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynvcg
from helpers import run_local, two_bidders

pytestmark = pytest.mark.usefixtures("quick_folders")
LONG = {"rounds": 2 * 10**7, "mechanism": {"epsilon": 0.02}}
ONE_STATE = {
    "market": {"states": ["only"], "items": {"lot": 1}, "transitions": [[1.0]]},
    "value_range": [0, 100],
    "bidders": [{"name": n, "values": {"lot": [v]}} for n, v in (("high", 80), ("low", 50))],
}


def test_one_state_becomes_a_second_price_auction():
    last = run_local({**ONE_STATE, "rounds": 2 * 10**7}).bidders.tail(2)
    assert last["price"].tolist() == pytest.approx([50, 0], abs=3)
    assert last["utility"].tolist() == pytest.approx([30, 0], abs=3)


@pytest.mark.parametrize("noise", ["none", "bernoulli", "uniform"])
def test_truthful_runs_approach_offline_vcg(noise):
    result = run_local(two_bidders(noise=noise, **LONG))
    best = dynvcg.solve(two_bidders())
    assert result.summary["welfare"] == pytest.approx(best.welfare, abs=0.015)
    assert result.bidders.tail(2)["price"].tolist() == pytest.approx(best.prices, abs=0.04)
    prices = result.bidders.pivot(index="episode", columns="bidder", values="price")
    error = (prices[["steel", "power"]] - best.prices).abs().sum(axis=1)
    assert error.iloc[-1] < error[2] / 2


@pytest.mark.parametrize(
    ("mechanism", "tolerance"), [(LONG["mechanism"], 0.04), ("offline-vcg", 1e-9)]
)
@pytest.mark.parametrize(
    ("strategy", "reported"),
    [
        ({"name": "shade", "factor": 0.25}, [[0, 0.15, 0], [0, 0.125, 0]]),
        ({"name": "overbid", "factor": 2}, [[0, 1, 0], [0, 1, 0]]),
    ],
)
def test_misreports_lead_to_offline_vcg_on_the_reported_means(
    strategy, reported, mechanism, tolerance
):
    result = run_local(two_bidders({"strategy": strategy}, **{**LONG, "mechanism": mechanism}))
    expected = dynvcg.solve(two_bidders({"rewards": reported}))
    assert (expected.policy != dynvcg.solve(two_bidders()).policy).any()
    assert result.policy["learned"].tolist() == pytest.approx(
        expected.policy.ravel(), abs=tolerance
    )
    assert result.bidders.tail(2)["price"].tolist() == pytest.approx(expected.prices, abs=tolerance)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    mechanism=st.sampled_from(["ihmdp-vcg", "pay-as-bid"]),
    strategy=st.sampled_from(["truthful", "noisy", "withholder"]),
)
def test_money_balances_and_regrets_add_up(tmp_path_factory, seed, mechanism, strategy):
    scenario = two_bidders({"strategy": strategy}, noise="none", seed=seed)
    scenario["mechanism"]["name"] = mechanism
    out = tmp_path_factory.mktemp("run")
    summary = run_local(scenario, out=out, trace=range(2000)).summary
    trace = pd.read_parquet(out / "trace.parquet")
    by_bidder = trace.groupby("bidder", observed=True)[["value", "price"]].mean()
    kept = trace[(trace["bidder"] == "steel") & (trace["allocation"] == "keep")]
    own = np.where(kept["state"] == "slack", 0.1, 0.2).sum() / 2000
    assert summary["payments"] == pytest.approx(by_bidder["price"].to_dict())
    assert summary["utilities"] == pytest.approx(
        (by_bidder["value"] - by_bidder["price"]).to_dict()
    )
    assert summary["seller_utility"] == pytest.approx(own + by_bidder["price"].sum())
    assert summary["welfare"] == pytest.approx(own + by_bidder["value"].sum())
    regret = summary["regret"]
    assert regret["welfare"] == pytest.approx(dynvcg.solve(scenario).welfare - summary["welfare"])
    assert regret["welfare"] == pytest.approx(regret["seller"] + regret["bidders"])


def test_the_mixing_phase_is_free_and_the_stationary_phase_priced(tmp_path):
    result = run_local(two_bidders(), out=tmp_path, trace=range(2000))
    trace = pd.read_parquet(tmp_path / "trace.parquet")
    episodes, prices = result.episodes, result.bidders.query("bidder == 'power'")["price"]
    assert episodes["mixing"].tolist()[:3] == [0, 2, 3]  # ln k / (0.2 * 2), rounded up
    expected = [
        [0.0] * mixing + [price] * (rounds - mixing)
        for mixing, rounds, price in zip(
            episodes["mixing"], episodes["rounds"], prices, strict=True
        )
    ]
    assert trace.query("bidder == 'power'")["price"].tolist() == np.concatenate(expected).tolist()
    assert prices.iloc[0] == 0 < prices.iloc[1]


def test_results_scale_with_the_users_units():
    scaled = two_bidders(value_range=[0, 64])
    for role in (scaled["seller"], *scaled["bidders"]):
        role["rewards"] = 64 * np.array(role["rewards"])
    plain, large = run_local(two_bidders()).summary, run_local(scaled).summary
    for key in ("utilities", "payments", "regret"):
        assert large[key] == pytest.approx({k: 64 * v for k, v in plain[key].items()})


def test_a_horizon_too_short_to_learn_is_announced(caplog):
    first = run_local(two_bidders()).episodes["end"].iloc[0]
    assert not caplog.text
    assert run_local(two_bidders(), rounds=first).summary["episodes"] == 1
    assert f"at least {first + 1:,}" in caplog.text
    assert run_local(two_bidders(), rounds=first + 1).summary["episodes"] == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"rounds": 10**9}, "over 20,000 episodes"), ({"seller": {"deadline": 10**6}}, "spans")],
)
def test_episodes_that_would_not_fit_in_memory_are_refused(keys, message):
    crowd = {
        "market": {"random": {"states": 10, "actions": 10}},
        "bidders": [{"name": "b", "count": 1000}],
        "mechanism": {"episode_scale": 1e-6},
        "rounds": 10**5,
    }
    with pytest.raises(dynvcg.InputError, match=message):
        run_local({**crowd, **keys})
