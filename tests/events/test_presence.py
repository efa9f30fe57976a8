"""Bidders who join and leave."""

import numpy as np
import pandas as pd
import pytest

import dynvcg
from helpers import run_local, sealed, two_bidders

pytestmark = pytest.mark.usefixtures("quick_folders")
STAY = {"bidders.high.joins": 1001, "bidders.high.leaves": 2999}


def test_an_absent_bidder_gets_pays_and_sends_nothing(any_kind):
    result, usual = run_local(any_kind, overrides=STAY), run_local(any_kind)
    assert result.episodes["end"].tolist() == usual.episodes["end"].tolist()
    own = result.bidders.query("bidder == 'high'")
    starts = own["end"].to_numpy() - result.episodes["rounds"].to_numpy()
    away = own[(own["end"] <= 1001) | (starts >= 2999)]
    assert len(away) and not away[["payment", "utility", "on_time", "lost"]].any(axis=None)
    assert result.summary["bids"]["high"] == {"on_time": 1998, "late": 0, "lost": 0, "clipped": 0}
    assert result.summary["utilities"]["high"] + result.summary["payments"]["high"] > 0
    regret = result.summary["regret"]
    assert regret["welfare"] == pytest.approx(regret["seller"] + regret["bidders"])


def test_a_run_goes_on_while_nobody_is_there(any_kind):
    result = run_local(any_kind, overrides={"bidders.*.joins": 1500, "bidders.*.leaves": 2500})
    assert [s["offline_welfare"] > 0 for s in result.summary["stretches"]] == [False, True, False]
    assert result.episodes["welfare"].iloc[[0, -1]].tolist() == [0, 0]


@pytest.mark.parametrize("mechanism", ["fast-vcg", "ihmdp-vcg", "second-price"])
def test_an_event_takes_effect_in_its_own_round_and_not_before(make, mechanism, tmp_path):
    def trace(name, **changes):
        run_local(make(mechanism), overrides=changes, out=tmp_path / name, trace=range(4000))
        return pd.read_parquet(tmp_path / name / "trace.parquet").sort_values(["round", "bidder"])

    usual, left = trace("usual"), trace("left", **{"bidders.high.leaves": 2345})
    before = [table[table["round"] < 2345].reset_index(drop=True) for table in (usual, left)]
    assert before[0].equals(before[1])
    after = left[left["round"] >= 2345]
    assert "high" not in {*after["bidder"]}
    assert not after["allocation"].astype(str).str.contains("high").any()


@pytest.mark.parametrize("mechanism", ["offline-vcg", "second-price"])
def test_the_figures_of_a_static_auction(mechanism):
    late = {"values": {"lot": 0.9}, "joins": 100, "leaves": 250}
    summary = run_local(sealed(mechanism, 0.6, 0.2, late, rounds=400)).summary
    for side in (summary, summary["offline"]):
        assert side["welfare"] == pytest.approx((250 * 0.6 + 150 * 0.9) / 400)
        assert side["revenue"] == pytest.approx((250 * 0.2 + 150 * 0.6) / 400)
        assert side["utilities"]["b2"] == pytest.approx(150 * 0.3 / 400)
    assert [(e["round"], e["kind"]) for e in summary["events"]] == [(100, "joins"), (250, "leaves")]


def test_offline_vcg_follows_the_market_without_those_absent(make):
    scenario = make()
    others = {**scenario, "bidders": scenario["bidders"][1:]}
    full, without = dynvcg.solve(scenario), dynvcg.solve(others)
    offline = run_local(scenario, overrides={"bidders.high.leaves": 1000}).summary["offline"]
    assert offline["welfare"] == pytest.approx(0.25 * full.welfare + 0.75 * without.welfare)
    expected = 0.25 * full.utilities + 0.75 * np.append(0, without.utilities)
    assert list(offline["utilities"].values()) == pytest.approx(expected)


def test_a_newcomer_soon_gets_her_due(make):
    changes = {"bidders.high.joins": 100_000, "rounds": 200_000, "mechanism": "fast-vcg"}
    summary = run_local(make(), overrides=changes).summary
    assert summary["utilities"]["high"] > 0.85 * summary["offline"]["utilities"]["high"]


class Lottery(dynvcg.Mechanism):
    """It knows nothing of events."""

    def phases(self, episode, start):
        return dynvcg.Phases(0, 1000)

    def first_terms(self, disclosure):
        return dynvcg.Terms(np.tile([0, 0.5, 0.5], (2, 1)), np.array([0.1, 0.1]))

    def update(self, evidence):
        return self.first_terms(None)


def test_a_users_mechanism_needs_no_change():
    result = run_local(two_bidders({"leaves": 500}, mechanism=Lottery))
    assert result.summary["payments"] == pytest.approx({"steel": 0.025, "power": 0.1})
    assert result.policy.query("allocation == 'keep'")["learned"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("key", ["joins", "leaves", "budget"])
def test_they_need_a_public_receives(key):
    with pytest.raises(dynvcg.InputError, match=f"bidders.steel.{key}: .*receives"):
        run_local(two_bidders({key: 100}), overrides={"market.receives": None})


def test_she_must_join_before_she_leaves():
    with pytest.raises(dynvcg.InputError, match=r"bidders.steel: `leaves` .* after `joins`"):
        dynvcg.load(two_bidders({"joins": 100, "leaves": 100}))


def test_an_event_after_the_end_is_pointed_out(caplog):
    assert run_local(two_bidders({"joins": 5000})).summary["payments"]["steel"] == 0
    assert "round 5,000 or later doesn't happen" in caplog.text


class Counting(dynvcg.Strategy):
    def bid(self, outcome):
        return self.bidders_present.sum() / 4


def test_rivals_are_told_who_is_present():
    me, rival = {"values": {"lot": 1}, "strategy": Counting}, {"values": {"lot": 0.1}, "joins": 100}
    summary = run_local(sealed("first-price", me, rival)).summary
    assert summary["revenue"] == pytest.approx((100 * 0.25 + 200 * 0.5) / 300)
