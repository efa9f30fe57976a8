"""`dynvcg compare`, against closed forms."""

import json

import numpy as np
import pytest

import dynvcg
from dynvcg.study.common.runner import MatchRunner
from helpers import cli

QUICK = {"rounds": 20_000, "replicates": 3, "backend": "local"}


def market(*values, units=1, **keys):
    """One state. Each bidder has a list of marginal values."""
    bidders = [{"name": f"b{i}", "marginal_values": {"x": own}} for i, own in enumerate(values)]
    items = {"states": ["only"], "items": {"x": units}, "transitions": [[1.0]]}
    return {"mechanism": "fast-vcg", "market": items, "bidders": bidders, "noise": "none", **keys}


PAIR = market([0.8], [0.5])


def rows(result):
    return result.mechanisms.set_index("mechanism")


class HalfPrice(dynvcg.SealedBid):
    def price(self, rank, sale):
        return sale.bids[rank] / 2


class Posted(dynvcg.SealedBid):
    def price(self, rank, sale):
        return sale.reserve

    def promises(self):
        return dynvcg.Promises(truthful=True)


class Rising(dynvcg.Strategy):
    def bid_many(self, outcomes):
        return outcomes.value * outcomes.round / 20_000


def test_suited_bidders_bring_every_auction_near_the_second_value():
    result = dynvcg.compare(PAIR, **QUICK)
    table = rows(result)
    assert list(table.index) == [
        *("fast-vcg", "first-price", "second-price", "uniform-price", "offline VCG")
    ]
    assert [who[:5] for who in table["bidders"]] == ["truth", "hedge", "truth", "hedge", "truth"]
    assert table.loc["first-price", "feedback"] == "bid-to-win"
    assert table["welfare"].tolist() == pytest.approx([0.8] * 5, abs=0.02)
    assert table["revenue"].tolist() == pytest.approx([0.5] * 5, abs=0.04)  # a step of the grid
    exact = result.utilities.query("mechanism in ['second-price', 'offline VCG']")
    assert exact["utility"].tolist() == pytest.approx([0.3, 0, 0.3, 0])
    assert table.loc["second-price", "settled"] == "yes"


def test_an_auction_that_does_not_look_ahead_spoils_the_market():
    """A sale to the higher bidder leads to the state without value 90% of the time, not 10%."""
    good, bad = [[0.9, 0.1]] * 2, [[0.1, 0.9], [0.9, 0.1]]
    moves = {"unsold": good, "sold": good, "sold_to": {"high": bad}}
    scenario = {
        "market": {"states": ["good", "bad"], "items": {"x": 1}, "transitions": moves},
        "bidders": [
            {"name": "high", "values": {"x": [0.8, 0]}},
            {"name": "low", "values": {"x": [0.6, 0]}},
        ],
    }
    table = rows(dynvcg.compare(scenario, ["offline-vcg", "second-price"], **QUICK))
    assert table["welfare"].tolist() == pytest.approx([0.54, 0.4, 0.54], abs=0.01)
    assert table.loc["second-price", "revenue"] == pytest.approx(0.3, abs=0.01)
    assert table.loc["second-price", "welfare_gap"] == pytest.approx(-0.14, abs=0.01)


def test_bidders_follow_what_a_mechanism_declares():
    mechanisms = [
        "second-price",
        {"name": "first-price", "feedback": "own"},
        HalfPrice,
        {"name": Posted, "reserve": 0.6},
    ]
    result = dynvcg.compare(market([0.5, 0.4], [0.7], units=2), mechanisms, **QUICK)
    played = [name.partition("(")[0] for name in result.utilities["strategy"]]
    assert played[:8] == ["hedge", "truthful", *["exp3"] * 4, "truthful", "truthful"]
    assert result.mechanisms["revenue"][3] == pytest.approx(0.6)


class OwnBid(dynvcg.Mechanism):
    """A first-price auction on the reported tables, in the poster's order of a round."""

    offline = True

    def phases(self, episode, start):
        return dynvcg.Phases(0, 10_000)

    def first_terms(self, disclosure):
        (reports,) = disclosure.reports.swapaxes(0, 1)
        best = reports.sum(axis=0).argmax()
        self.terms = dynvcg.Terms(np.eye(reports.shape[1])[[best]], reports[:, best])
        return self.terms

    def update(self, evidence):
        return self.terms


def test_the_search_stops_where_a_lower_bid_would_lose():
    """At a common share s, the winner gains by a step down while (s - 0.1) × 0.8 > s × 0.62."""
    table = rows(dynvcg.compare(market([0.8], [0.62]), [OwnBid], **QUICK))
    assert table.loc["OwnBid", "bidders"] == "shade(factor=0.4)"
    assert table.loc["OwnBid", "revenue"] == pytest.approx(0.32)


def test_users_choose_the_bidders():
    scenario = dynvcg.load(PAIR, {"bidders.b0.strategy": {"name": "shade", "factor": 0.75}})
    mechanisms = ["first-price", {"name": "first-price", "strategy": "truthful"}]
    table = rows(dynvcg.compare(scenario, mechanisms, strategy="own", **QUICK))
    assert list(table.index)[:2] == ["first-price", "first-price with truthful"]
    assert table["revenue"].tolist() == pytest.approx([0.6, 0.8, 0.5])


def test_figures_are_from_the_last_half_and_a_drift_is_reported():
    result = dynvcg.compare(PAIR, ["first-price"], strategy=Rising, **QUICK)
    row = rows(result).loc["first-price"]
    figures = row[["revenue", "whole_run_revenue", "revenue_change"]].tolist()
    assert figures == pytest.approx([0.8 * 3 / 4, 0.8 / 2, 0.8 * 3 / 8], abs=0.002)
    assert row["settled"] == "no"
    assert any("not settled under first-price" in finding for finding in result.findings)


def test_refusals_are_left_out_and_mistakes_are_errors():
    scenario = market([0.8], [0.5], value_known="before")
    result = dynvcg.compare(scenario, ["fast-vcg", "second-price"], **QUICK)
    ((label, cause),) = result.left_out.to_numpy()
    assert label == "fast-vcg" and "needs sealed bids" in cause
    with pytest.raises(dynvcg.InputError, match=r"(?s)none of the mechanisms.*needs sealed bids"):
        dynvcg.compare(scenario, ["fast-vcg"], **QUICK)
    with pytest.raises(dynvcg.InputError, match="first-price"):
        dynvcg.compare(PAIR, ["fast-vcg", "frist-price"], **QUICK)
    with pytest.raises(dynvcg.InputError, match="hedge"):
        dynvcg.compare(PAIR, strategy="hegde", **QUICK)


def test_a_stopped_comparison_resumes_and_its_scenario_repeats_it(tmp_path, monkeypatch):
    mechanisms = [{"name": "second-price", "reserve": 0.6}, "first-price"]
    options = QUICK | {"rounds": 2000, "markets": "random"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MatchRunner, "scores", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        dynvcg.compare(PAIR, mechanisms, out=tmp_path / "a", **options)
    resumed = dynvcg.resume(tmp_path / "a")
    assert resumed.timings["from_match"] == resumed.summary["matches"]
    stored = tmp_path / "a/scenario.toml"
    done = cli("compare", str(stored), "--backend", "local", "--json", cwd=tmp_path)
    assert json.loads(done.stdout) == resumed.summary == dynvcg.load_result(tmp_path / "a").summary
    assert "Utility by bidder" in (tmp_path / "a/report.html").read_text()
