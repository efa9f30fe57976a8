"""A stored scenario repeats its run or study, whatever the defaults are by then."""

import tomllib

import numpy as np
import pytest

import dynvcg
from helpers import run_local, two_bidders

QUICK = {"replicates": 2, "backend": "local"}
RANDOM = {
    "rounds": 500,
    "mechanism": "fast-vcg",
    "market": {"random": {"states": 2, "actions": 5, "family": "contested", "alpha": 0.01}},
    "bidders": [{"name": "firm", "count": 2}],
    "audit": {"effort": 0, "most_replicates": 2, "rivals": ["truthful"]},
}


def repeats(study, result, tmp_path):
    result.save(tmp_path / "saved")
    again = study(tmp_path / "saved" / "scenario.toml", backend="local")
    assert again.summary == result.summary
    assert tomllib.loads(again.scenario) == tomllib.loads(result.scenario)


@pytest.mark.parametrize("study", [dynvcg.tournament, dynvcg.audit])
def test_a_study_on_random_markets(study, tmp_path):
    repeats(study, study(RANDOM, markets="random", **QUICK), tmp_path)


@pytest.mark.parametrize(
    ("scenario", "grid"),
    [
        (RANDOM, {"bidders.firm.count": [2, 3], "market.random.states": [2, 3]}),
        (two_bidders(), {"noise": ["none", "uniform"], "market.smoothing": [0, 0.5]}),
        (two_bidders(), {"mechanism.name": ["ihmdp-vcg", "fast-vcg"]}),
        ("carbon", {"bidders.coal.values.permit": [0.1, 0.9], "rounds": [10, 200_000]}),
    ],
)
def test_a_sweep_of_keys_that_tables_would_lose(scenario, grid, tmp_path):
    repeats(dynvcg.sweep, dynvcg.sweep(scenario, grid, **QUICK), tmp_path)


def test_a_study_needs_none_of_its_data_files(tmp_path):
    scenario = two_bidders({"rewards": str(tmp_path / "steel.csv"), "count": 1})
    np.save(tmp_path / "kernel.npy", np.swapaxes(scenario["market"]["transitions"], 0, 1))
    scenario["market"] |= {"transitions": str(tmp_path / "kernel.npy"), "layout": "pymdptoolbox"}
    (tmp_path / "steel.csv").write_text("state,action,value\nslack,to-steel,0.6\n")
    result = dynvcg.sweep(scenario, {"market.smoothing": [0, 0.5]}, **QUICK)
    for name in ("kernel.npy", "steel.csv"):
        (tmp_path / name).unlink()
    repeats(dynvcg.sweep, result, tmp_path)


@pytest.mark.parametrize(
    ("kind", "name", "key", "value", "by_setting"),
    [
        ("mechanism", "ihmdp-vcg", "zeta", 0.5, "mechanism.zeta"),
        ("schedule", "poster", "least", 9.0, "mechanism.schedule"),
        ("strategy", "shade", "factor", 0.1, "bidders.steel.strategy.factor"),
    ],
)
def test_stored_defaults_outrank_todays(kind, name, key, value, by_setting):
    scenario = two_bidders({"strategy": "shade"})
    result = run_local(scenario)
    stored = tomllib.loads(result.scenario)
    assert stored["format"] == 2
    assert stored["defaults"][kind][name][key] != value
    stored["defaults"][kind][name][key] = value
    setting = {"name": name, key: value} if kind == "schedule" else value
    expected = run_local(scenario, overrides={by_setting: setting})
    assert run_local(stored).bidders.equals(expected.bidders)
    assert not result.bidders.equals(expected.bidders)


def test_format_1_gets_the_defaults_of_its_release(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from dynvcg.mechanisms.builtin import IhmdpVcg\n"
        "class Inherits(IhmdpVcg): pass\n"
        "class Insists(IhmdpVcg): pool = True\n"
    )
    inherits, insists = ({"name": f"{tmp_path}/mine.py:{c}"} for c in ("Inherits", "Insists"))

    def revenue(mechanism, **keys):
        scenario = two_bidders(mechanism={"episode_scale": 0.05, **mechanism}, rounds=1e5, **keys)
        return run_local(scenario).summary["revenue"]

    bare, pooled = revenue({"pool": False}), revenue({"pool": True})
    assert bare != pooled == revenue({})
    assert revenue({}, format=1) == revenue(inherits, format=1) == bare
    assert revenue({"pool": True}, format=1) == revenue(insists, format=1) == pooled
