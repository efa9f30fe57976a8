import numpy as np
import pytest

import dynvcg
from dynvcg.study.common.matches import Plan
from helpers import run_local, two_bidders


def audit(scenario, bidder=None, **options):
    return dynvcg.audit(
        scenario, bidder, **{"replicates": 6, "effort": 0, "backend": "local", **options}
    )


def verdicts(result):
    return {name: promise["verdict"] for name, promise in result.summary["promises"].items()}


def test_shading_pays_under_pay_as_bid():
    scenario = two_bidders(rounds=30_000, mechanism={"name": "pay-as-bid", "episode_scale": 0.03})
    result = audit(scenario, "power", rivals=["truthful"])
    best = result.summary["deviations"][0]
    assert best["strategy"].startswith("shade")
    assert 0.02 < best["ci"][0] < best["gain"] < best["ci"][1]
    assert verdicts(result)["truthfulness"] == "broken"
    assert result.findings[2].startswith("Truthfulness is broken")
    assert result.deviations["gain"].is_monotonic_decreasing
    assert result.search["family"].nunique() == 7
    assert "shade(factor=0.7)" in set(result.search["strategy"])  # between two points of the grid

    seeds = result.matches.groupby("stage")["seed"].agg(set)
    assert seeds["fresh"].isdisjoint(seeds["search"])
    assert best["gain"] != best["search_gain"]


def test_offline_vcg_keeps_its_promises_against_real_misreports():
    result = audit(
        two_bidders(rounds=10**7, sampling="counts", mechanism="offline-vcg"), replicates=4
    )
    assert set(verdicts(result).values()) == {"holds"}
    real = result.deviations.query("changes_allocation == 1")
    assert len(real.groupby(["bidder", "rivals"])) == 6
    assert real["low"].max() <= 0
    assert real["gain"].min() < -0.05
    assert result.rationality["rivals"].nunique() == 3


def test_sandbagging_is_rediscovered_under_ihmdp_vcg():
    scenario = {"market": {"random": {"seed": 2}}, "bidders": [{"name": "b", "count": 3}]}
    overrides = {"audit.search_replicates": 1, "mechanism.pool": False, "sampling": "counts"}
    result = audit(
        scenario, "b-2", rounds=1e7, rivals=["truthful"], replicates=10, overrides=overrides
    )
    assert result.deviations.set_index("family").loc["sandbagger", "low"] > 0.003
    assert verdicts(result)["truthfulness"] == "broken"


def test_early_overcharging_and_waste_are_found():
    overrides = {"mechanism.epsilon": 0.01, "mechanism.episode_scale": 0.001}
    result = audit(two_bidders(), strategies=["withholder"], overrides=overrides)
    assert verdicts(result)["efficiency"] == verdicts(result)["rationality"] == "broken"
    first = result.efficiency.iloc[0]
    alone = run_local(two_bidders(), seed=first["seed"], overrides=overrides).summary
    assert first["regret"] == alone["regret"]["welfare"]


def test_a_harmful_externality_breaks_rationality_and_the_audit_says_why():
    bidders = [{"name": "a", "rewards": [[0, 0.9]]}, {"name": "b", "rewards": [[0, -0.3]]}]
    market = {"states": 1, "actions": 2}
    scenario = {"market": market, "bidders": bidders, "value_range": [-1, 1], "rounds": 10}
    result = audit({**scenario, "mechanism": "offline-vcg"}, rivals=["truthful"], replicates=2)
    assert result.summary["promises"]["rationality"]["value"] == pytest.approx(-0.3)
    assert "only where no value is negative" in result.findings[3]


def test_own_families_and_the_scenarios_rivals_are_tried():
    class Capped(dynvcg.Strategy):
        def __init__(self, cap: float):
            self.cap = cap

        def bid_many(self, outcomes):
            return outcomes.value.clip(max=self.cap)

    scenario = two_bidders(steel={"strategy": "noisy"})
    result = audit(scenario, "power", strategies=[{"name": Capped, "cap": [0.2, 0.6]}])
    assert set(result.search["strategy"]) == {f"Capped(cap={cap})" for cap in (0.2, 0.4, 0.6)}
    assert "as in the scenario" in set(result.deviations["rivals"])


def test_noise_gives_no_verdict():
    result = audit(two_bidders(rounds=300, mechanism="offline-vcg"), "steel", replicates=3)
    assert verdicts(result)["efficiency"] == "unclear"
    assert "more replicates" in result.findings[0]


def test_an_unknown_bidder_is_named():
    with pytest.raises(dynvcg.InputError, match="no bidder 'steal': did you mean 'steel'"):
        audit(two_bidders(), "steal")


def test_a_promise_with_missing_matches_does_not_hold():
    class Crashes(dynvcg.Strategy):
        def bid_many(self, outcomes):
            raise ValueError("oops")

    scenario = two_bidders(rounds=10_000, mechanism={"name": "fast-vcg", "price": "own-bid"})
    options = {"rivals": ["truthful"], "replicates": 4}
    overbid = {"name": "overbid", "factor": 1.5}
    whole = audit(scenario, "power", strategies=[overbid], **options)
    gapped = audit(scenario, "power", strategies=[Crashes, overbid], **options)
    assert verdicts(whole)["truthfulness"] == "holds"
    assert verdicts(gapped) == {**verdicts(whole), "truthfulness": "unclear"}
    assert "2 of the matches that test it failed" in gapped.findings[2]


def test_rivals_who_search_can_harm_a_bidder_whom_named_rivals_do_not():
    scenario = two_bidders(rounds=3000, mechanism={"name": "optimistic-vcg", "price": "poster"})
    result = audit(scenario, "power", rivals=["truthful"], effort=0.04)
    worst, usual = result.summary["rationality"]
    assert (worst["rivals"], usual["rivals"]) == ("searching to harm her", "truthful")
    assert worst["ci"][1] < usual["ci"][0]
    assert set(worst["spec"]) == {"steel"}


@pytest.mark.parametrize("named_in_scenario", [True, False])
def test_a_coalition_gains_all_that_it_would_pay_and_breaks_no_promise(named_in_scenario):
    team = {"coalition": "ring"} if named_in_scenario else {}
    bidders = [
        {"name": name, "values": {"lot": value}, **(team if name != "c" else {})}
        for name, value in zip("abc", (0.9, 0.7, 0.2), strict=True)
    ]
    scenario = {"market": {"states": 1, "items": {"lot": 1}}, "bidders": bidders, "rounds": 20}
    asked = None if named_in_scenario else [["a", "b"]]
    options = {"rivals": ["truthful"], "coalitions": asked, "effort": 0.04}
    result = audit({**scenario, "mechanism": "offline-vcg"}, "c", **options)
    best = result.summary["coalitions"][0]
    assert best["gain"] == pytest.approx(0.7)  # b claims to value that a wins, so a pays nothing
    assert set(verdicts(result).values()) == {"holds"}
    assert "VCG does not promise" in result.findings[-1]


def test_a_coalition_of_one_is_refused():
    with pytest.raises(dynvcg.InputError, match=r"audit\.coalitions: a coalition needs two"):
        audit(two_bidders(), coalitions=[["steel"]])


def test_the_search_finds_the_same_on_workers(ray_session):
    scenario = two_bidders(rounds=300, mechanism={"name": "pay-as-bid", "episode_scale": 0.001})
    options = {"rivals": ["truthful"], "effort": 0.02}
    on_ray = audit(scenario, "power", **options, backend="ray")
    assert "lie" in set(on_ray.deviations["family"])
    assert on_ray.summary == audit(scenario, "power", **options).summary


def test_a_long_search_uses_counts_except_for_delays(monkeypatch):
    played, setup = set(), Plan.setup

    def noting(plan, match):
        found = setup(plan, match)
        rules = [rule for seat in found.players for rule in seat.strategy.settings.get("rules", ())]
        played.add((found.order.sampling, any(rule.delay for rule in rules), bool(rules)))
        return found

    monkeypatch.setattr(Plan, "setup", noting)
    scenario = two_bidders(rounds=100_000, mechanism={"episode_scale": 1})
    audit(scenario, "power", rivals=["truthful"], effort=0.002, replicates=2)
    assert {(way, delays) for way, delays, lies in played if lies} == {
        ("counts", False),
        ("rounds", True),
    }


def test_the_constant_grid_spans_the_values_and_not_their_range():
    scenario = two_bidders(value_range=[0, 100], mechanism="offline-vcg")
    result = audit(scenario, "steel", strategies=["constant"], replicates=2)
    assert {f"constant(amount={x})" for x in (0.2, 0.6)} <= set(result.search["strategy"])


def test_a_setting_that_is_a_list_is_no_grid():
    class ByState(dynvcg.Strategy):
        def __init__(self, factors: list[float], cap: float, shifts=(0, 0)):
            self.factors, self.cap, self.shifts = np.array(factors), cap, np.array(shifts)

        def bid_many(self, outcomes):
            bids = self.factors[outcomes.state] * outcomes.value + self.shifts[outcomes.state]
            return bids.clip(max=self.cap)

    family = {"name": ByState, "factors": [0.5, 0.9], "cap": [0.2, 0.6], "shifts": [0, 0.1]}
    result = audit(two_bidders(), "steel", strategies=[family], rivals=["truthful"], replicates=2)
    assert set(result.search["strategy"]) == {
        f"ByState(factors=[0.5, 0.9], cap={cap}, shifts=[0, 0.1])" for cap in (0.2, 0.4, 0.6)
    }
