"""Reports, checks and studies of sealed-bid auctions."""

import numpy as np
import pytest

import dynvcg
from helpers import run_local, sealed, two_bidders

LOCAL = {"backend": "local", "workers": 1}


def learner(value, name="q-learner"):
    return {"values": {"lot": value}, "strategy": name}


def test_a_report_shows_the_learners_bids():
    shading = {"values": {"lot": 0.5}, "strategy": {"name": "shade", "factor": 0.5}}
    told = {"name": "first-price", "feedback": "bid-to-win"}
    result = run_local(sealed(told, learner(1, "hedge"), shading, rounds=20_000))
    learned, fixed = (line.get_ydata() for line in result.plot("mean-bids").axes[0].lines)
    assert learned[-1] == pytest.approx(0.3, abs=0.01)  # the lowest share that beats 0.25
    assert fixed == pytest.approx(0.25)
    assert result.summary["learners"] == ["b0"]
    assert any("bidders who learn was" in text and "0.3" in text for text in result.findings)


def test_learners_bids_are_recorded_against_dynamic_vcg():
    result = run_local(two_bidders({"strategy": "exp3"}, noise="none", mechanism="fast-vcg"))
    bids = result.bidders.pivot(index="episode", columns="bidder", values="mean_bid")
    assert bids["power"].dropna().between(0.3 - 1e-9, 0.8 + 1e-9).all()
    assert 0 < bids["steel"].min() < bids["steel"].max() <= 0.95 * 0.6 + 1e-9
    assert "mean_bid" not in run_local(two_bidders()).bidders


def test_findings_say_why_nothing_was_sold():
    for reserve, unsold in ((50, True), (0.5, False)):
        result = run_local(sealed({"name": "first-price", "reserve": reserve}, 0.5, rounds=200))
        assert ("Nothing was sold" in " ".join(result.findings)) == unsold


def test_findings_say_when_the_best_allocation_is_only_the_most_common():
    keys = {"value_known": "before", "noise": "uniform", "rounds": 20_000}
    findings = " ".join(run_local(sealed("second-price", 0.5, 0.45, 0.45, **keys)).findings)
    share = findings.split("chooses a best one in only ")[1].split("%")[0]
    assert float(share) == pytest.approx(100 * (0.1 + 0.9 / 3), abs=3)
    assert "offline VCG's allocation in every state" not in findings


def test_findings_explain_welfare_above_offline_vcg():
    keys = {"value_known": "before", "noise": "uniform", "rounds": 5000}
    findings = " ".join(run_local(sealed("second-price", 0.5, 0.5, **keys)).findings)
    assert "can exceed its welfare" in findings
    assert "By chance" not in findings


class Rising(dynvcg.Strategy):
    def bid(self, outcome):
        return outcome.value * outcome.round / self.horizon

    def observe(self, result):
        pass


def test_the_first_finding_says_if_bids_have_not_settled():
    rising = run_local(sealed("first-price", learner(1, Rising), 0.1, rounds=3000))
    assert rising.findings[0].startswith("The bids have not settled")
    flat = run_local(sealed("second-price", learner(1, Rising), 0.1, rounds=3000))
    assert flat.findings[0].startswith("Welfare was")


def test_an_audit_finds_the_lie_under_first_price_and_none_under_second():
    def audit(name):
        scenario = sealed(name, 0.8, 0.4, rounds=50)
        return dynvcg.audit(scenario, "b0", rivals=["truthful"], effort=0.05, **LOCAL).summary

    assert 0.35 < audit("first-price")["promises"]["truthfulness"]["value"] <= 0.4 + 1e-9
    assert audit("second-price")["promises"]["truthfulness"]["verdict"] == "holds"


def test_an_audit_finds_that_asking_for_fewer_units_lowers_the_price():
    me = {"marginal_values": {"lot": [0.9, 0.6]}}
    rival = {"marginal_values": {"lot": [0.5]}}
    scenario = sealed("second-price", me, rival, units=2, rounds=50)
    summary = dynvcg.audit(scenario, "b0", rivals=["truthful"], effort=0.05, **LOCAL).summary
    assert summary["promises"]["truthfulness"]["value"] == pytest.approx(0.9 - (1.5 - 1.0))


def test_a_tournament_and_a_sweep():
    scenario = sealed("first-price", 1.0, 0.5)
    standings = dynvcg.tournament(scenario, replicates=2, **LOCAL).tables["standings"]
    assert set(standings["strategy"]) == {"truthful", "shade", "q-learner"}
    vary = {"mechanism.reserve": [0.0, 0.7]}
    swept = dynvcg.sweep(sealed("second-price", 1.0, 0.5), vary, replicates=2, **LOCAL)
    assert swept.tables["runs"].groupby("mechanism.reserve")[
        "revenue"
    ].mean().tolist() == pytest.approx([0.5, 0.7])


class Forgetful(Rising):
    def observe(self, result):
        self.noise = np.random.random()  # noqa: NPY002


class AtReserve(dynvcg.Strategy):
    stationary = True

    def bid(self, outcome):
        return float(self.sale_terms.reserve[outcome.state])


@pytest.mark.parametrize("name", ["q-learner", "hedge", "exp3", "pacer"])
def test_the_learners_keep_the_contract(name):
    assert dynvcg.check(name, sealed("fast-vcg", 0.5, 0.7))


def test_check_plays_sealed_bids_where_they_are_needed():
    assert dynvcg.check(AtReserve, overrides={"mechanism": "first-price"})
    assert "global generator" in str(dynvcg.check(Forgetful))
