"""Budgets, and the strategy that paces one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynvcg
from helpers import run_local, sealed, two_bidders


def spent(result, name):
    own = result.bidders[result.bidders["bidder"] == name]
    return (own["payment"].to_numpy() * result.episodes["rounds"].to_numpy()).sum()


def test_a_budget_binds_under_every_mechanism(any_kind):
    free = spent(run_local(any_kind), "high")
    result = run_local(any_kind, overrides={"bidders.high.budget": free / 3})
    own = result.summary["budgets"]["high"]
    assert free / 3 - 2 < own["spent"] <= own["budget"] == free / 3
    assert spent(result, "high") == pytest.approx(own["spent"], rel=1e-12)


@given(
    st.sampled_from(["ihmdp-vcg", "fast-vcg", "pay-as-bid", "first-price", "second-price"]),
    st.lists(st.floats(0, 300), min_size=2, max_size=2),
    st.sampled_from(["truthful", "pacer", "overbid", "exp3"]),
    st.integers(0, 300),
    st.integers(0, 1000),
)
def test_no_budget_is_ever_exceeded(mechanism, budgets, strategy, delay, joins):
    steel = {"budget": budgets[0], "strategy": strategy, "joins": joins}
    power = {"budget": budgets[1], "network": {"delay": delay}}
    scale = 3 if mechanism.endswith(("price", "st-vcg")) else 0.005
    result = run_local(
        two_bidders(steel, power, mechanism={"name": mechanism, "episode_scale": scale})
    )
    for name, budget in zip(("steel", "power"), budgets, strict=True):
        assert result.summary["budgets"][name]["spent"] <= budget
        assert result.summary["payments"][name] * result.summary["rounds"] <= budget
        assert spent(result, name) <= budget * (1 + 1e-12)


def test_she_is_out_when_she_cannot_pay_for_the_next_round():
    me = {"values": {"lot": 0.75}, "budget": 50.2}
    summary = run_local(sealed("offline-vcg", me, 0.5, 0.25)).summary
    assert summary["events"] == [{"round": 100, "kind": "out of budget", "bidders": ["b0"]}]
    assert summary["budgets"] == {"b0": {"budget": 50.2, "spent": 50}}
    assert summary["revenue"] == pytest.approx((100 * 0.5 + 200 * 0.25) / 300)
    assert summary["liquid_welfare"] == pytest.approx((50.2 + 200 * 0.5) / 300)
    assert summary["offline"]["welfare"] == 0.75


def test_a_sealed_bid_is_capped_at_what_is_left():
    me = {"marginal_values": {"lot": [0.5, 0.5]}, "budget": 10.75}
    result = run_local(sealed("first-price", me, {"marginal_values": {"lot": [0.125]}}, units=2))
    assert result.summary["budgets"]["b0"]["spent"] == 10.75
    assert result.summary["utilities"]["b0"] * 300 == pytest.approx(
        0.25
    )  # the last unit's discount


@pytest.mark.parametrize("mechanism", ["second-price", "fast-vcg"])
def test_pacing_spreads_the_budget(mechanism):
    def play(strategy):
        changes = {"bidders.steel.strategy": strategy, "mechanism": mechanism}
        changes |= {"bidders.steel.budget": 4000, "rounds": 50_000, "bidders.coal.leaves": 1}
        if mechanism == "second-price":
            changes |= {"value_known": "before", "noise": "uniform"}
        else:
            changes["mechanism.memory"] = 2000
        return run_local("carbon", overrides=changes)

    paced, plain = play("pacer"), play("truthful")
    assert paced.summary["budgets"]["steel"]["spent"] > 0.9 * 4000
    assert paced.summary["events"][-1]["round"] in (1, *range(45_000, 50_001))
    assert plain.summary["events"][-1]["round"] < 35_000
    if mechanism == "second-price":  # she keeps the rounds with the widest margins
        assert paced.summary["utilities"]["steel"] > plain.summary["utilities"]["steel"]


def test_the_audit_shows_that_a_budget_breaks_truthfulness():
    """She would spend much of it where the item is dear, and does better to wait."""
    scenario = two_bidders(
        {"budget": 60, "rewards": [[0, 0.9, 0], [0, 0.9, 0]]}, mechanism="offline-vcg"
    )
    options = {"effort": 0.1, "backend": "local", "workers": 1}
    result = dynvcg.audit(scenario, "steel", rivals=["truthful"], **options)
    assert result.summary["promises"]["truthfulness"]["verdict"] == "broken"
    assert any("don't cover budgets" in text for text in result.findings)


@pytest.mark.parametrize("mechanism", ["first-price", "fast-vcg"])
def test_a_huge_budget_changes_no_payment(make, mechanism):
    free = run_local(make(mechanism)).summary
    rich = run_local(make(mechanism), overrides={"bidders.high.budget": 1e18}).summary
    assert rich["payments"] == free["payments"]
    assert rich["budgets"]["high"]["spent"] == pytest.approx(4000 * free["payments"]["high"])


def test_a_sealed_bidder_with_no_budget_is_out_when_she_joins(make):
    keys = {"bidders.high.budget": 0, "bidders.high.joins": 7}
    events = run_local(make("first-price"), overrides=keys).summary["events"]
    assert events[-1] == {"round": 7, "kind": "out of budget", "bidders": ["high"]}


def test_a_spent_budget_is_not_blamed_on_the_sellers_memory(make):
    change = {"at": 20_000, "set": {"bidders.low.marginal_values.lot": [0.1]}}
    keys = {"rounds": 40_000, "bidders.high.budget": 11_000, "changes": [change]}
    text = " ".join(run_local(make(), overrides=keys).findings)
    assert "did not recover before the run ended, with high out of budget" in text
    assert "memory" not in text


def test_the_pacer_passes_its_check_beside_other_bidders():
    assert "pacer passes" in str(dynvcg.check("pacer", "carbon-entrant"))


@pytest.mark.filterwarnings("error")
def test_units_are_drawn_when_nothing_is_sold_at_the_end(make):
    scenario = make("second-price", unlisted=True)
    scenario["bidders"] = [{**own, "leaves": 100} for own in scenario["bidders"]]
    assert run_local(scenario).plot("policy").axes[0].get_xlim()[1] > 1
