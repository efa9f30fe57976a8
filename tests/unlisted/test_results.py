"""Runs, results and studies in markets with too many allocations to list."""

import math
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import dynvcg
from dynvcg.cli.display import show_solution
from dynvcg.engine.job import new_job
from dynvcg.engine.options import Options
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.plugins.catalogue import built_ins
from dynvcg.protocol.messages import Rounds
from dynvcg.reports.run_tables import summary_tables
from dynvcg.roles.bidder import Bidder
from dynvcg.study.common import runner
from helpers import run_local

OFFLINE = {"mechanism": "offline-vcg"}


def crowd(small=38, **keys):
    """Five lots. `big` values three of them most, and `mid` two, but only in the second state."""
    return {
        "rounds": 3000,
        "seed": 1,
        "value_range": [0, 3],
        "mechanism": "fast-vcg",
        "market": {
            "states": ["low", "high"],
            "items": {"lot": 5},
            "transitions": [[0.7, 0.3], [0.4, 0.6]],
        },
        "bidders": [
            {"name": "small", "count": small, "spread": 0.5, "marginal_values": {"lot": [0.3]}},
            {"name": "big", "marginal_values": {"lot": [0.9, 0.8, 0.7]}},
            {"name": "mid", "marginal_values": {"lot": [[0.1, 0.6], [0.1, 0.5]]}},
        ],
        **keys,
    }


def test_tables_give_units_and_open_again(tmp_path):
    run_local(crowd(**OFFLINE), out=tmp_path / "out", trace=range(50))
    result = dynvcg.load_result(tmp_path / "out")
    expected = [
        ["low", "small-1", "lot", 1, 1, 1],
        ["low", "small-2", "lot", 1, 1, 1],
        ["low", "big", "lot", 3, 3, 3],
        ["high", "big", "lot", 3, 3, 3],
        ["high", "mid", "lot", 2, 2, 2],
    ]
    assert result.policy.to_numpy().tolist() == expected
    assert result.estimates["mean_value"].tolist()[2:] == pytest.approx([2.4, 2.4, 1.1])
    assert "gives offline VCG's allocation in every state" in " ".join(result.findings)
    assert "Units by bidder and state" in (tmp_path / "out/report.html").read_text()
    trace = pd.read_parquet(tmp_path / "out/trace.parquet").query("bidder == 'mid'")
    seen = set(zip(trace["state"], trace["allocation"], strict=True))
    assert seen == {("low", "nothing"), ("high", result.estimates["allocation"].iloc[-1])}


def test_a_crowd_is_shown_as_its_largest_and_a_total(capsys):
    summary = run_local(crowd(**OFFLINE), overrides={"bidders.small-38.strategy": "shade"}).summary
    table = list(summary_tables(summary))[1].frame
    assert table["bidder"].tolist()[:3] == ["small-38", "big", "mid"]
    assert table["bidder"].iloc[-1] == "(25 others)"
    show_solution(dynvcg.solve(crowd()))
    assert "units in high" in capsys.readouterr().out
    everyone_wins = {"market.items.lot": 50, "seller.reserve.lot": 0.05, **OFFLINE}
    summary = run_local(crowd(), overrides=everyone_wins).summary
    table = list(summary_tables(summary))[1].frame
    assert table["utility"].sum() == pytest.approx(sum(summary["utilities"].values()))


def test_a_bidders_frames_hold_only_her_own_bundle(monkeypatch):
    """Two markets differ in which rival wins. The rounds that `big` is sent are the same."""
    handle, runs = Bidder.handle, []

    def record(bidder, message):
        if isinstance(message, Rounds) and bidder.setup.seat == 38:
            runs[-1].append(message)
        return handle(bidder, message)

    monkeypatch.setattr(Bidder, "handle", record)
    winners = []
    for values in ([0.1, 0.1], [0.6, 0.5]):
        runs.append([])
        keen = {"bidders.mid.marginal_values.lot": values, "bidders.*.coalition": "all"}
        winners.append(set(run_local(crowd(**OFFLINE), overrides=keen).policy["bidder"]))
    assert winners[0] != winners[1]
    pairs = [np.concatenate([frame.pairs for frame in frames]) for frames in runs]
    assert np.array_equal(*pairs)
    assert set(pairs[0].tolist()) == {3, 7}  # three lots in each state, of her four bundles
    assert runs[0][-1].receipt.visits.shape == (2, 4)


def every_strategy():
    """Each built-in strategy in a seat of its own, with delay, loss and a coalition."""
    names = sorted(built_ins(dynvcg.Strategy).keys() - {"misreport", "hedge"})
    changes = {f"bidders.small-{seat}.strategy": name for seat, name in enumerate(names, 1)}
    changes["bidders.mid.strategy"] = {"name": "misreport", "table": [[0, 1, 2], [0, 1, 1]]}
    changes |= {"bidders.big.strategy": "ring", "bidders.big.network": {"delay": 9, "loss": 0.1}}
    for name in ("big", f"small-{names.index('ring') + 1}"):
        changes[f"bidders.{name}.coalition"] = "ring"
    return dynvcg.load(crowd(), changes)


def test_packed_actors_and_checkpoints_give_the_same_bytes(ray_session, monkeypatch, caplog):
    monkeypatch.setattr("dynvcg_actors.packing.ACTORS_PER_CPU", 0.1)
    scenario = every_strategy()
    expected = run_local(scenario)
    with closing(Run(prepare(scenario), Options("local", window=77))) as run:
        run.step(1234, math.inf)
        job = new_job(scenario, Options())
        found = type(job)(**{**vars(job), "checkpoint": run.checkpoint()}).carry_out(None, False)
    assert len(expected.episodes) > 3
    assert sum("40 bidders share" in line for line in caplog.messages) == 1
    assert found.summary == expected.summary
    for name, table in expected.tables.items():
        assert found.tables[name].to_parquet() == table.to_parquet()


@pytest.mark.parametrize("name", ["spiteful", "myopic-vcg"])
def test_check(name):
    moved = {"market.transitions": {"unsold": [[0.5, 0.5]] * 2, "sold": [[0.2, 0.8]] * 2}}
    assert dynvcg.check(name, crowd(), overrides=moved)


def test_a_tournament_varies_the_largest_winners(caplog):
    shade = {"name": "shade", "factor": 0.1}
    result = dynvcg.tournament(crowd(**OFFLINE), [shade], replicates=2, backend="local")
    assert result.summary["bidders"] == ["small-1", "big", "mid"]
    assert "about 16 matches" in caplog.text
    assert result.summary["matches"] == 16
    assert set(result.matches.query("strategy != 'truthful'")["bidder"]) == {
        "small-1",
        "big",
        "mid",
    }
    alone = dynvcg.tournament(
        crowd(**OFFLINE), [shade], bidder="big", backend="local", replicates=2
    )
    due = dynvcg.solve(crowd()).as_dict()["utilities"]["big"]
    assert alone.standings["gain"].tolist() == pytest.approx([0, -due])
    assert "Of 40 bidders, this tournament covers big." in alone.findings[-1]


def test_an_audit_a_sweep_and_the_forecast(monkeypatch, caplog):
    quick = {"replicates": 2, "backend": "local"}
    shade = {"name": "shade", "factor": 0.1}
    brief = {**crowd(**OFFLINE), "audit": {"most_replicates": 2}}
    audit = dynvcg.audit(brief, strategies=[shade], rivals=["truthful"], **quick)
    assert audit.summary["bidders"] == ["small-1", "big", "mid"]
    assert (audit.deviations["gain"] < 0).all()
    assert "At this speed" not in caplog.text
    monkeypatch.setattr(runner._Forecast, "MEASURED", 0)
    monkeypatch.setattr(runner._Forecast, "LONG", 0)
    sweep = dynvcg.sweep(crowd(**OFFLINE), {"market.items.lot": [4, 5]}, **quick)
    fewer, more = sweep.means.query("measure == 'welfare'")["mean"]
    assert fewer < more
    assert caplog.text.count("At this speed") == 1


def test_a_truthful_agent_earns_the_runs_utility():
    from dynvcg.rl.environment import BidderEnv

    env, total, done = BidderEnv(crowd(), "big"), 0.0, False
    env.reset()
    while not done:
        _, reward, done, _, _ = env.step(0)
        total += reward
    assert total == pytest.approx(run_local(crowd()).summary["utilities"]["big"])
